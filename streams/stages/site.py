"""The site stage: reputations, the site map and counts of the input.

It may be spread over partitions. Each has the reputations of some networks' clients. The first
also has the site map.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import astuple

from footfall.models.addresses import network_of
from footfall.models.parsing.sample import Advice
from footfall.models.records import Reject
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.streams.archive.rows import OutcomeRow
from footfall.streams.partitions import partition_of
from footfall.streams.policy import keep_policy, policy_in
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output
from footfall.streams.stages.reputation import Reputations
from footfall.streams.stages.sitemap import SiteMap
from footfall.streams.state.store import Store

# Enough of a rejected line to recognise it.
QUOTED_CHARACTERS = 300
# Enough names to tell which logs a page is about. A folder may hold thousands.
MOST_SOURCES = 5


class Outcomes(Struct, array_like=True, gc=False, tag=6):
    """How some predictions and prefetches fared."""

    clicks: Clicks = field(default_factory=Clicks)
    prefetches: Prefetches = field(default_factory=Prefetches)

    def row(self, time: int, host: str) -> OutcomeRow:
        return OutcomeRow(time, host, *astuple(self.clicks), *astuple(self.prefetches))


class Rejected(Struct, array_like=True, gc=False):
    """The lines rejected for one reason, with the first as an example."""

    count: int
    source: str
    line: int
    text: str


def by_reason(rejects: list[Reject]) -> dict[str, Rejected]:
    counts = Counter(reject.reason for reject in rejects)
    return {
        r.reason: Rejected(counts[r.reason], r.source, r.line, r.text[:QUOTED_CHARACTERS])
        for r in reversed(rejects)
    }


class InputQuality(Struct, array_like=True, gc=False, tag=15):
    """Where some lines came from, and what was wrong with them or missing from them."""

    rejected: dict[str, Rejected]  # by reason
    lacks: tuple[str, ...] | None = None  # fields of the log's format; None if no line tells
    advice: list[Advice] = []  # in the order in which it was found
    sources: list[str] = []


SiteEvent = Verdict | ClosedSession | Outcomes | InputQuality


class Totals(Struct):
    """What the report needs besides the archive. Partitions' totals are added up when read."""

    now: int = 0  # the log's time
    clicks: Clicks = field(default_factory=Clicks)
    prefetches: Prefetches = field(default_factory=Prefetches)
    rejected: dict[str, Rejected] = {}
    lacks: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()  # on trouble with the input
    sources: tuple[str, ...] = ()  # the names of some logs that were read

    def add(self, other: "Totals") -> None:
        self.now, self.lacks = max(self.now, other.now), other.lacks or self.lacks
        self.advice, self.sources = other.advice or self.advice, other.sources or self.sources
        self.clicks.add(other.clicks)
        self.prefetches.add(other.prefetches)
        for reason, rejected in other.rejected.items():
            if (known := self.rejected.setdefault(reason, rejected)) is not rejected:
                known.count += rejected.count

    def note(self, quality: InputQuality) -> None:
        self.add(Totals(rejected=quality.rejected))
        self.lacks = self.lacks if quality.lacks is None else quality.lacks
        for advice in quality.advice:
            self.advice = advice.after(self.advice)
        for name in quality.sources:
            if name not in self.sources:
                self.sources = (*self.sources, name)[-MOST_SOURCES:]


def totals_in(store: Store) -> Totals:
    return store.cell("site.totals", Totals)


def share_out(events: list[SiteEvent], count: int) -> list[list[SiteEvent]]:
    """Give each of `count` partitions the events that concern it."""
    shares: list[list[SiteEvent]] = [[] for _ in range(count)]
    for each in events:
        number = partition_of(network_of(each.client), count) if type(each) is Verdict else 0
        shares[number].append(each)
    return shares


class Site:
    def __init__(self, store: Store, settings: Settings, number: int = 0, count: int = 1) -> None:
        self._number, self._count, self._policy = number, count, policy_in(store)
        self.totals = totals_in(store)
        self.map = SiteMap(store, settings.links)
        self.reputations = Reputations(store, settings.export)
        self.reconfigure(settings)

    def reconfigure(self, settings: Settings) -> None:
        self.reputations.settings = settings.export
        keep_policy(self._policy, settings)

    def process(self, batch: list[SiteEvent]) -> Iterator[Output]:
        totals, is_whole = self.totals, self._count == 1
        for each in batch:
            if isinstance(each, Verdict):
                # An older release also sent a verdict to the partition of its user agent.
                if is_whole or self._has(network_of(each.client)):
                    self.reputations.add(each)
            elif isinstance(each, ClosedSession):
                self.map.learn(each, totals.now)
            elif isinstance(each, Outcomes):
                totals.add(Totals(clicks=each.clicks, prefetches=each.prefetches))
            else:
                totals.note(each)
        yield from ()

    def on_watermark(self, time: int) -> Iterator[Output]:
        self.totals.now = max(self.totals.now, time)
        self.reputations.expire(self.totals.now)
        yield from ()

    def _has(self, name: str) -> bool:
        return partition_of(name, self._count) == self._number
