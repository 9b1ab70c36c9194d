"""The alert benchmark: a log's alerts, and how soon planted bursts fire."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from operator import attrgetter
from typing import NamedTuple

from footfall.models.errors import FootfallError
from footfall.models.records import Alert
from footfall.models.request import Request
from footfall.models.sessions.closed import ClosedSession
from footfall.models.time import DAY, HOUR
from footfall.models.traffic.spikes import opens_incident
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import load_settings
from footfall.streams.stages.base import Stream
from footfall.tools.benchmarks.workloads import Workload, firefox, planted
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.result_tables import Row
from footfall.tools.terminal import printable

BURST_SECONDS = 600
BURST_FACTOR = 10
LEAST_RATE = 100
NAME_WIDTH = 70

_BROWSER = firefox(139)
# The client and user agent of each one's nth request. 198.18.0.0/15 is reserved for benchmarks.
BURSTS: dict[str, Callable[[int], tuple[str, str]]] = {
    "declared crawler": lambda _: ("192.0.2.1", "PlantedBot/1.0 (+https://example.org/bot)"),
    "disguised scraper": lambda _: ("192.0.2.2", _BROWSER),
    "swarm": lambda n: (f"198.{18 + n // 256 % 2}.{n % 256}.{n // 512 % 256}", f"{_BROWSER}.1"),
}


class _Observed(NamedTuple):
    alerts: list[Alert]  # those that fired
    robots: Counter[int]  # requests, by hour; a session's are spread evenly over its hours


class AlertTest:
    """Runs a log as it is, and again with three bursts planted in it."""

    def __init__(self, log: Workload) -> None:
        self._name, self._files = log.name, log.files
        self._settings = load_settings(None, {}, log.settings)

    def measure(self) -> list[Row]:
        times = [request.time for request in self._requests()]
        if len(set(times)) < 2:
            raise FootfallError(f"{self._name} covers no time; pass a longer log")
        first, last = min(times), max(times)
        untouched = self._replay(self._requests())
        days = (last - first) / DAY
        total: Row = {"log": self._name, "days": round(days, 1), "alerts": len(untouched.alerts)}
        return [
            total | {"alerts_a_day": round(len(untouched.alerts) / days, 2)},
            *map(self._alert, untouched.alerts),
            *self._with_bursts(first, last, untouched),
        ]

    def _with_bursts(self, first: int, last: int, untouched: _Observed) -> Iterator[Row]:
        """Plant the bursts evenly over the log, and so at no particular second of a minute."""
        starts = [
            first + (last - first) * n // (len(BURSTS) + 1) for n in range(1, len(BURSTS) + 1)
        ]
        rates = [max(LEAST_RATE, BURST_FACTOR * untouched.robots[s // HOUR] // 60) for s in starts]
        bursts = list(zip(BURSTS, starts, rates, strict=True))
        added = [request for burst in bursts for request in self._burst(*burst)]
        alerts = self._replay(merge(self._requests(), added, key=attrgetter("time"))).alerts
        for kind, start, rate in bursts:
            delays = [int(alert.time.timestamp()) - start for alert in alerts]
            delay = next((delay for delay in delays if 0 < delay <= BURST_SECONDS), None)
            yield {"log": self._name, "burst": kind, "a_minute": rate, "fired_after_seconds": delay}

    def _burst(self, kind: str, start: int, rate: int) -> list[Request]:
        numbers = range(rate * BURST_SECONDS // 60)
        visits = ((start + n * 60 // rate, *BURSTS[kind](n), f"/planted/{n}") for n in numbers)
        return planted(visits, self._settings)

    def _requests(self) -> Iterator[Request]:
        return requests_in(self._files, self._settings)

    def _replay(self, requests: Iterable[Request]) -> _Observed:
        seen = _Observed([], Counter())

        def keep(alerts: list[Alert]) -> None:
            seen.alerts.extend(filter(opens_incident, alerts))

        def count(sessions: list[ClosedSession]) -> None:
            for session in sessions:
                if session.verdict == "robot":
                    hours = range(session.start // HOUR, session.end // HOUR + 1)
                    seen.robots.update(dict.fromkeys(hours, session.requests // len(hours)))

        with Replay(self._settings) as run:
            run.observe(Stream.ALERTS, keep)
            run.observe(Stream.SESSIONS, count)
            run.feed(requests)
            run.finish()
        return seen

    def _alert(self, alert: Alert) -> Row:
        return {
            "log": self._name,
            "fired": f"{alert.time:%Y-%m-%d %H:%M}",
            "unit": alert.unit,
            "a_minute": round(alert.value),
            "baseline": round(alert.baseline),
            "top_agent": printable(alert.top.agents[0].name, NAME_WIDTH),
            "top_path": printable(alert.top.paths[0].name, NAME_WIDTH),
        }
