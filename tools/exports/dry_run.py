"""What a blocklist would have done to a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import groupby, islice, zip_longest
from operator import itemgetter

from footfall.models.addresses import network_of
from footfall.models.defence.blocklist import ALWAYS_SERVED, Blocklist, Listed
from footfall.models.request import Request
from footfall.models.resources import ASSETS, Resource
from footfall.models.robots.agents import Claim, claim_of
from footfall.models.time import Clock, Tolerance
from footfall.models.traffic.minutes import Load
from footfall.streams.embedded.replay import BATCH, Replay
from footfall.streams.settings import Settings
from footfall.streams.view import StateView
from footfall.tools.evaluation.result_tables import Row, Tables, percent_of
from footfall.tools.evaluation.rule_labels import evident_humans, is_browser, loads_assets
from footfall.tools.evaluation.terms import ScorerEntry, ScorerSession, entries_from, sessions_of

TOP = 20
# An export costs as much as some hundred requests. So in a long log, quiet periods share one.
EXACT_PERIODS, LEAST_REQUESTS = 500, 50
TOO_MANY_REQUESTS = 429
ACTIONS = "block", "limit", "challenge"
_PAGES = Resource.PAGE, Resource.PREFETCH


class DryRun:
    """Replays requests against a blocklist, and counts what it would stop.

    People are identified by the evaluation's labelling rules, not by footfall's verdicts.
    """

    def __init__(self, not_pages: Container[str] = ()) -> None:
        self._not_pages = not_pages
        self._entries: list[ScorerEntry] = []
        self._hit_kinds: dict[int, str] = {}  # by line
        self._challenged: set[int] = set()  # lines
        self._passes: dict[tuple[str, str], int] = {}  # when each ends, by network and user agent
        self._all = Load()
        self._by_agent: Counter[str] = Counter()
        self._hits_by_agent: Counter[str] = Counter()
        self._hits: defaultdict[tuple[str, str, str], Load] = defaultdict(Load)
        self._agents: defaultdict[str, set[str]] = defaultdict(set)  # listed ones, by actor
        self._mail_proxies: set[str] = set()

    def against(self, view: StateView, requests: Iterator[Request]) -> None:
        """Serve the requests with a state's blocklist, unchanged throughout."""
        blocklist, self._mail_proxies = view.blocklist(), view.mail_proxies()
        while batch := list(islice(requests, BATCH)):
            self._served(blocklist, batch)

    def forward(self, requests: Iterator[Request], settings: Settings, refresh: int) -> None:
        """Learn from the log while it is served, and export every `refresh` seconds of its time."""
        tolerance = Tolerance(refresh, settings.sessions.lateness)
        with Replay(settings) as replay:
            for batch in _periods(_clocked(requests, tolerance)):
                replay.feed(self._served(replay.view.blocklist(), batch))
                self._mail_proxies |= replay.view.mail_proxies()

    def tables(self) -> Tables:
        """Give the results by action, by group of people affected, and by actor."""
        return {
            "actions": [self._action(action) for action in ACTIONS],
            "bystanders": list(self._bystanders()),
            "actors": [
                self._actor(*key, cost)
                for key, cost in sorted(self._hits.items(), key=lambda hit: -hit[1].requests)[:TOP]
            ],
        }

    def _served(self, blocklist: Blocklist, requests: list[Request]) -> list[Request]:
        """Give requests as nginx would log them. Visitors that load assets pass challenges."""
        browsers = {each.visitor for each in requests if each.resource in ASSETS and each.referer}
        served = []
        for request in requests:
            action = (listed := self._try(blocklist, request)) and listed.action
            if action == "challenge" and request.visitor in browsers:
                lasts = blocklist.policy.challenge.pass_seconds
                self._passes[_holder(request)] = request.time + lasts
            elif action in ("block", "challenge"):
                request = refused(request)
            served.append(request)
        return served

    def _try(self, blocklist: Blocklist, request: Request) -> Listed | None:
        agent, size = request.user_agent or "", request.size
        self._entries += entries_from([request], line := self._all.requests, self._not_pages)
        self._all.add(1, size)
        self._by_agent[agent] += 1
        if ALWAYS_SERVED.match(request.path):
            return None
        listed = blocklist.find(request.client, agent)
        if listed is None or listed.action == "challenge":
            is_page = request.method == "GET" and request.resource in _PAGES
            if not is_page or self._passes.get(_holder(request), 0) > request.time:
                return None
            listed = blocklist.challenge(request.client, agent, f"{request.path}?{request.query}")
        if listed:
            actor = f"{listed.kind} addresses" if listed.scope == "address" else listed.actor
            self._hits[listed.action, actor, listed.scope].add(1, size)
            if listed.action == "challenge":
                self._challenged.add(line)
            else:
                self._hit_kinds[line] = listed.kind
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
            "of_all_percent": percent_of(requests, self._all.requests),
            "bytes": size,
            "of_all_bytes_percent": percent_of(size, self._all.size),
        }

    def _actor(self, action: str, actor: str, scope: str, cost: Load) -> Row:
        agents = self._agents[actor]
        hits, whole = (sum(c[a] for a in agents) for c in (self._hits_by_agent, self._by_agent))
        return {
            "actor": actor,
            "action": action,
            "by": scope,
            "requests": cost.requests,
            "bytes": cost.size,
            "of_its_agent_percent": percent_of(hits, whole),
            "agent": min(agents, default=None),
        }

    def _is_mail_proxy(self, session: ScorerSession) -> bool:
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
                if s.views and loads_assets(s)
            ],
            "mail proxies": [s for s in sessions if self._is_mail_proxy(s)],
        }
        for name, group in groups.items():
            kinds = [{self._hit_kinds.get(e.line) for e in s.entries} - {None} for s in group]
            hit = sum(map(bool, kinds))
            challenged = sum(any(e.line in self._challenged for e in s.entries) for s in group)
            yield {
                "group": name,
                "sessions": len(group),
                "hit": hit,
                "hit_percent": round(100 * hit / len(group), 2) if group else None,
                "hit_as_a_scanner": sum("scanner" in each for each in kinds),
                "challenged": challenged,
                "challenged_percent": round(100 * challenged / len(group), 2) if group else None,
            }


def refused(request: Request) -> Request:
    """Give a request as nginx would log it after turning it away."""
    return request._replace(status=TOO_MANY_REQUESTS, page="", gone="", size=0)


def _holder(request: Request) -> tuple[str, str]:
    return network_of(request.client), request.user_agent or ""


def _periods(clocked: Iterable[tuple[int, Request]]) -> Iterator[list[Request]]:
    """Give the requests between two exports."""
    batch: list[Request] = []
    for number, (_, period) in enumerate(groupby(clocked, itemgetter(0))):
        batch += (request for _, request in period)
        if number < EXACT_PERIODS or len(batch) >= LEAST_REQUESTS:
            yield batch
            batch = []
    yield batch


def _clocked(requests: Iterator[Request], tolerance: Tolerance) -> Iterator[tuple[int, Request]]:
    """Pair each request with its step of the log's clock, which a wrong date does not move."""
    clock, waiting = Clock(), list[Request]()
    while batch := list(islice(requests, BATCH)):
        waiting += batch
        clocks = clock.advance([request.time for request in batch], tolerance, time.time())
        yield from zip((now // tolerance.step for now in clocks), waiting, strict=False)
        del waiting[: len(clocks)]
    guessed = clock.guess(tolerance, time.time(), is_end=True)
    for request, now in zip_longest(waiting, guessed):
        yield (now or max(guessed, default=clock.now)) // tolerance.step, request
