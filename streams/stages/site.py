"""The site stage: reputations, the site map, and totals of outcomes and of bad input."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from footfall.models.addresses import network_of
from footfall.models.defence.settings import ExportSettings
from footfall.models.parsing.advice import Advice
from footfall.models.records import Reject
from footfall.models.robots.reputation import (
    LONGEST_AGENT,
    REPUTATION_SECONDS,
    SUSPECT_SECONDS,
    AddressReputation,
    BlockEntry,
    RecentReader,
    Target,
    declared_entry,
    is_innocent,
)
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.models.time import HOUR
from footfall.streams.archive.rows import OutcomeRow
from footfall.streams.export_policy import store_policy, stored_policy
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stage, partition_of
from footfall.streams.stages.sitemap import SiteMap
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import TtlTable

# Enough of a rejected line to recognise it.
QUOTED_CHARACTERS = 300
# Enough names to tell which logs a page is about. A folder may hold thousands.
MOST_SOURCES = 5

EntryKey = tuple[Target, str]
VisitorKey = tuple[str, str]  # a client and its user agent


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
    """Count the rejects by reason."""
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

    def add_quality(self, quality: InputQuality) -> None:
        self.add(Totals(rejected=quality.rejected))
        self.lacks = self.lacks if quality.lacks is None else quality.lacks
        for advice in quality.advice:
            self.advice = advice.after(self.advice)
        for name in quality.sources:
            if name not in self.sources:
                self.sources = (*self.sources, name)[-MOST_SOURCES:]


def totals_in(store: Store) -> Totals:
    """Give the store's totals."""
    return store.cell("site.totals", Totals)


def share_out(events: list[SiteEvent], count: int) -> list[list[SiteEvent]]:
    """Give each of `count` partitions the events that concern it."""
    shares: list[list[SiteEvent]] = [[] for _ in range(count)]
    for each in events:
        number = partition_of(network_of(each.client), count) if type(each) is Verdict else 0
        shares[number].append(each)
    return shares


class Reputations:
    """Each address's reputation, the blocklist's entries, and the proven readers."""

    def __init__(self, store: Store, settings: ExportSettings) -> None:
        self.settings = settings
        self.clients = TtlTable[str, AddressReputation](
            store, "roster.clients", str, AddressReputation, _expiry, version=2
        )
        self.entries = TtlTable[EntryKey, BlockEntry](
            store, "roster.entries", EntryKey, BlockEntry, lambda _, entry: entry.until
        )
        self._readers = TtlTable[VisitorKey, RecentReader](
            store, "readers", VisitorKey, RecentReader, lambda _, reader: reader.until
        )

    def add(self, verdict: Verdict) -> None:
        """Update the reputation of the session's address."""
        if verdict.final and verdict.identity == "unverified" and verdict.is_declared:
            return  # most sessions; the verdict on its first request said the same
        if not (innocent := is_innocent(verdict)) and verdict.is_repeat:
            return
        reputation = self.clients.table[verdict.client] or AddressReputation()
        if innocent or reputation.is_retracted_by(verdict):
            self._withdraw(("address", verdict.client))
        is_new = not reputation.time
        self._enter(reputation.add(verdict, self.settings.hours * HOUR))
        if is_new:
            self.clients.add(verdict.client, reputation)
        self._enter(declared_entry(verdict))
        # Whoever has passed a challenge has a cookie, which is the better proof.
        if innocent and verdict.pages and verdict.verdict != "robot" and not verdict.has_passed:
            self._add_reader(verdict)

    def readers(self) -> Iterator[RecentReader]:
        """Give the readers of the last commit."""
        return (reader for _, reader in self._readers.table.scan())

    def expire(self, now: int) -> None:
        self.clients.expire(now, self.settings.most_clients)
        self.entries.expire(now, self.settings.most_clients)
        self._readers.expire(now, self.settings.most_entries)

    def _add_reader(self, verdict: Verdict) -> None:
        key = verdict.client, (verdict.user_agent or "")[:LONGEST_AGENT]
        until = verdict.time + REPUTATION_SECONDS
        if reader := self._readers.table[key]:
            reader.until = max(reader.until, until)
        else:
            self._readers.add(key, RecentReader(*key, max(verdict.time, verdict.decided), until))

    def _enter(self, entry: BlockEntry | None) -> None:
        if entry is None:
            return
        old = self.entries.table.peek(key := (entry.scope, entry.value))
        if old is None:
            self.entries.add(key, entry)
        elif old.is_suspect or not entry.is_suspect or old.until < entry.until - SUSPECT_SECONDS:
            self.entries.table[key] = entry

    def _withdraw(self, key: EntryKey) -> None:
        if (entry := self.entries.table.peek(key)) and entry.until:
            self.entries.table[key] = replace(entry, until=0)


def _expiry(_: str, reputation: AddressReputation) -> int:
    return reputation.time + REPUTATION_SECONDS


class SiteStage(Stage):
    """The site stage. Each partition has some networks' reputations, and the first the rest."""

    def __init__(self, store: Store, settings: Settings, number: int = 0, count: int = 1) -> None:
        self._number, self._count, self._policy = number, count, stored_policy(store)
        self.totals = totals_in(store)
        self.map = SiteMap(store, settings.links)
        self.reputations = Reputations(store, settings.export)
        self.reconfigure(settings)

    def reconfigure(self, settings: Settings) -> None:
        self.reputations.settings = settings.export
        store_policy(self._policy, settings)

    def process(self, batch: list[SiteEvent]) -> Iterator[Output]:
        totals, count = self.totals, self._count
        for each in batch:
            if isinstance(each, Verdict):
                # An older release also sent a verdict to the partition of its user agent.
                if count == 1 or partition_of(network_of(each.client), count) == self._number:
                    self.reputations.add(each)
            elif isinstance(each, ClosedSession):
                self.map.learn(each, totals.now)
            elif isinstance(each, Outcomes):
                totals.clicks.add(each.clicks)
                totals.prefetches.add(each.prefetches)
            else:
                totals.add_quality(each)
        yield from ()

    def on_watermark(self, time: int) -> Iterator[Output]:
        self.totals.now = max(self.totals.now, time)
        self.reputations.expire(self.totals.now)
        yield from ()
