"""What a blocklist would have done to a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from footfall.models.census.costs import Cost
from footfall.models.clock import Clock, Run, Tolerance
from footfall.models.exports.blocklist import ALWAYS_SERVED, Blocklist, Listed
from footfall.models.requests import Request
from footfall.models.robots.agents import Claim, claim_of
from footfall.streams.embedded.replay import BATCH, Replay
from footfall.streams.settings import Settings
from footfall.streams.view import View
from footfall.tools.evaluation.labels import evident_humans, is_browser, shows_a_page
from footfall.tools.evaluation.tables import Row, Tables, percent
from footfall.tools.evaluation.terms import Entry, Session, entries_from, sessions_of

TOP = 20
TOO_MANY_REQUESTS = 429


class DryRun:
    """People are told by the scorer's rules, on the log as it was, whatever footfall made of it."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._hit_kinds: dict[int, str] = {}  # by line
        self._all = Cost()
        self._by_agent: Counter[str] = Counter()
        self._hits_by_agent: Counter[str] = Counter()
        self._hits: defaultdict[tuple[str, str, str], Cost] = defaultdict(Cost)
        self._agents: defaultdict[str, set[str]] = defaultdict(set)  # that are listed, by actor
        self._mail_proxies: set[str] = set()

    def against(self, view: View, requests: Iterable[Request]) -> None:
        blocklist, self._mail_proxies = view.blocklist(), view.mail_proxies()
        for request in requests:
            self._try(blocklist, request)

    def forward(self, requests: Iterable[Request], settings: Settings, refresh: int) -> None:
        """Learn from the log while it is served, and export every `refresh` seconds of its time."""
        tolerance = Tolerance(refresh, settings.sessions.lateness)
        with Replay(settings) as replay:
            for batch in _periods(_runs(iter(requests), tolerance)):
                replay.feed(self._served(replay.view.blocklist(), batch))
                self._mail_proxies |= replay.view.mail_proxies()

    def tables(self) -> Tables:
        return {
            "actions": [self._action(action) for action in ("block", "limit")],
            "bystanders": list(self._bystanders()),
            "actors": [
                self._actor(*key, cost)
                for key, cost in sorted(self._hits.items(), key=lambda hit: -hit[1].requests)[:TOP]
            ],
        }

    def _served(self, blocklist: Blocklist, requests: Iterable[Request]) -> Iterator[Request]:
        """As nginx would have logged them."""
        for request in requests:
            listed = self._try(blocklist, request)
            if listed and listed.action == "block":
                refusal = {"status": TOO_MANY_REQUESTS, "page": "", "gone": "", "size": 0}
                request = replace(request, **refusal)
            yield request

    def _try(self, blocklist: Blocklist, request: Request) -> Listed | None:
        agent, cost = request.user_agent or "", Cost(1, request.size)
        self._entries += entries_from([request])
        self._all.add(cost)
        self._by_agent[agent] += 1
        if ALWAYS_SERVED.match(request.path):
            return None
        if listed := blocklist.find(request.client, agent):
            actor = f"{listed.kind} addresses" if listed.scope == "address" else listed.actor
            self._hits[listed.action, actor, listed.scope].add(cost)
            self._hit_kinds[request.line] = listed.kind
            self._hits_by_agent[agent] += 1
            if listed.scope == "agent":
                self._agents[actor].add(agent)
        return listed

    def _action(self, action: str) -> Row:
        costs = [cost for key, cost in self._hits.items() if key[0] == action]
        requests, size = sum(c.requests for c in costs), sum(c.size for c in costs)
        return {
            "action": action,
            "requests": requests,
            "of_all_percent": percent(requests, self._all.requests),
            "bytes": size,
            "of_all_bytes_percent": percent(size, self._all.size),
        }

    def _actor(self, action: str, actor: str, scope: str, cost: Cost) -> Row:
        agents = self._agents[actor]
        hits, whole = (sum(c[a] for a in agents) for c in (self._hits_by_agent, self._by_agent))
        return {
            "actor": actor,
            "action": action,
            "by": scope,
            "requests": cost.requests,
            "bytes": cost.size,
            "of_its_agent_percent": percent(hits, whole),
            "agent": min(agents, default=None),
        }

    def _is_mail_proxy(self, session: Session) -> bool:
        agent = session.visitor.user_agent
        is_named = agent in self._mail_proxies or claim_of(agent) is Claim.MAIL_PROXY
        return is_named and all(entry.asset for entry in session.entries)

    def _bystanders(self) -> Iterator[Row]:
        sessions = sessions_of(self._entries)
        humans = evident_humans(sessions)
        groups = {
            "evident humans": [s for s in sessions if s.visitor in humans],
            "other browsers that showed a page": [
                s
                for s in sessions
                if s.visitor not in humans and is_browser(s.visitor.user_agent)
                if s.views and shows_a_page(s)
            ],
            "mail proxies": [s for s in sessions if self._is_mail_proxy(s)],
        }
        for name, group in groups.items():
            kinds = [{self._hit_kinds.get(e.line) for e in s.entries} - {None} for s in group]
            hit = sum(map(bool, kinds))
            yield {
                "group": name,
                "sessions": len(group),
                "hit": hit,
                "hit_percent": round(100 * hit / len(group), 2) if group else None,
                "hit_as_a_scanner": sum("scanner" in each for each in kinds),
            }


def _runs(requests: Iterator[Request], tolerance: Tolerance) -> Iterator[Run]:
    """Cut by the log's clock, which a wrong date does not move."""
    clock = Clock()
    held: list[Request] = []
    while batch := list(islice(requests, BATCH)):
        *runs, (held, _) = clock.cut(held, batch, tolerance, time.time())
        yield from runs
    yield from clock.guess(held, tolerance, time.time(), is_end=True)


def _periods(runs: Iterable[Run]) -> Iterator[list[Request]]:
    """The requests from one step of the clock to the next."""
    period: list[Request] = []
    for run, now in runs:
        period += run
        if now is not None:
            yield period
            period = []
    yield period
