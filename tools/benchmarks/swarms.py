"""The swarm benchmark: how much of a planted swarm is stopped, and how many readers with it.

A request is "met" if the export would refuse it, and then goes back into the log as a 429. No
member passes a challenge.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Iterator
from heapq import merge
from ipaddress import IPv4Address
from itertools import product
from operator import attrgetter
from random import Random

from footfall.models.defence.blocklist import Blocklist
from footfall.models.request import Request
from footfall.models.time import HOUR, MINUTE
from footfall.models.traffic.campaigns import folder_of
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import load_settings
from footfall.tools.benchmarks.workloads import Workload, firefox, planted
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.result_tables import Row, percent_of
from footfall.tools.evaluation.rule_labels import evident_humans
from footfall.tools.evaluation.terms import entries_from, sessions_of
from footfall.tools.exports.dry_run import refused

RATE = 3  # requests a second
MOMENTS = 3
# The log that is read before each, and the minutes of the swarm that are scored.
HISTORY_SECONDS = 12 * HOUR
FIRST_MINUTE, LAST_MINUTE = 1, 45
# nginx has the export of one step earlier: a checkpoint, a poll and a reload take about as long.
STEP_SECONDS, LATER_STEP_SECONDS = 5, 60

_time = attrgetter("time")
_PUBLIC = int(IPv4Address("11.0.0.0")), int(IPv4Address("99.255.255.255"))

Member = Callable[[int], tuple[str, str, str]]  # the client, user agent and path of its nth request


class SwarmTest:
    """Plants each kind of swarm at several moments of a log, and reports the worst."""

    def __init__(self, log: Workload, not_pages: Container[str]) -> None:
        self._name, self._dice = log.name, Random(0)
        assignments = "challenge.secret=for-the-swarm-test", *log.settings
        self._settings = load_settings(None, {}, assignments)
        self._log = sorted(requests_in(log.files, self._settings), key=_time)
        sessions = sessions_of(entries_from(self._log, not_pages=not_pages))
        humans = evident_humans(sessions)
        self._readers = [each for each in sessions if each.visitor in humans and each.views]

    def measure(self) -> Iterator[Row]:
        if not self._readers:
            yield {"log": self._name, "skipped": "it has no evident humans"}
            return
        favourites = Counter(each.visitor.user_agent for each in self._readers).most_common(3)
        agents = {
            "one": [firefox(60)],
            "64": [firefox(60 + n) for n in range(64)],
            "the readers' three": [agent for agent, _ in favourites],
        }
        folders = {
            "its own": ["/planted/"],
            "the readers'": [folder_of(view.page) for each in self._readers for view in each.views],
        }
        for who, where in product(agents, folders):
            head: Row = {"log": self._name, "agents": who, "folders": where}
            yield head | self._swarm(agents[who], folders[where])
        alone = [self._run(start, 2, 1, _scraper)[0] for start in self._starts()]
        yield {"log": self._name, "lone_scraper_met_after_seconds": max(map(_delay, alone))}

    def _swarm(self, agents: list[str], folders: list[str]) -> Row:
        def member(n: int) -> tuple[str, str, str]:
            client, choose = str(IPv4Address(self._dice.randint(*_PUBLIC))), self._dice.choice
            return client, choose(agents), f"{choose(folders)}deep-{n}"

        runs = [self._run(start, LAST_MINUTE + 1, RATE, member) for start in self._starts()]
        actions = Counter(action for _, blocklist in runs for action in self._as_readers(blocklist))
        shares = {
            f"least_met_in_minute_{minute}_percent": min(
                percent_of(sum(own), len(own)) or 0
                for met, _ in runs
                for own in [[is_met for second, is_met in met if second // MINUTE == minute]]
            )
            for minute in (FIRST_MINUTE, LAST_MINUTE)
        }
        return {
            "met_after_seconds": max(_delay(met) for met, _ in runs),
            **shares,
            "readers_blocked": actions["block"] + actions["limit"],
            "readers_challenged_percent": percent_of(actions["challenge"], actions.total()),
        }

    def _starts(self) -> list[int]:
        """Pick moments evenly over the log's lines, so that none falls in a gap."""
        places = (len(self._log) * n // (MOMENTS + 1) for n in range(1, MOMENTS + 1))
        return [self._log[place].time for place in places]

    def _run(
        self, start: int, minutes: int, rate: int, member: Member
    ) -> tuple[list[tuple[int, bool]], Blocklist]:
        """Give each planted request's second and whether it was met, and the last export."""
        met, second = [], 0
        with Replay(self._settings) as replay:
            replay.feed(self._between(start - HISTORY_SECONDS, start))
            loaded = made = replay.view.blocklist()
            while second < minutes * MINUTE:
                end = second + (STEP_SECONDS if second < 2 * MINUTE else LATER_STEP_SECONDS)
                numbers = range(second * rate, end * rate)
                swarm = planted(((start + n // rate, *member(n)) for n in numbers), self._settings)
                for place, each in enumerate(swarm):
                    who = each.client, each.user_agent or ""
                    is_met = bool(loaded.find(*who) or loaded.challenge(*who, each.path))
                    met.append((each.time - start, is_met))
                    swarm[place] = refused(each) if is_met else each
                own = self._between(start + second, start + end)
                replay.feed(merge(own, swarm, key=_time))
                loaded, made, second = made, replay.view.blocklist(), end
        return met, loaded

    def _between(self, start: int, end: int) -> list[Request]:
        first, last = (bisect_left(self._log, time, key=_time) for time in (start, end))
        return self._log[first:last]

    def _as_readers(self, blocklist: Blocklist) -> Iterator[str]:
        """Ask for the pages of every evident human's session, from a new address."""
        for session in self._readers:
            who = "198.51.100.1", session.visitor.user_agent
            found = [
                blocklist.find(*who),
                *(blocklist.challenge(*who, v.page) for v in session.views),
            ]
            yield next((each.action for each in found if each), "allow")


def _scraper(n: int) -> tuple[str, str, str]:
    return "192.0.2.2", firefox(139), f"/planted/{n}"


def _delay(met: list[tuple[int, bool]]) -> int:
    """Give the second of the first request that was met, or else of the last."""
    return next((second for second, is_met in met if is_met), met[-1][0])
