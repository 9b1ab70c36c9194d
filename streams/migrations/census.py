"""The census of state format 1, which counted the traffic before there was an archive.

Its keys stay in the site stage's stores, and are only read.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from footfall.models.traffic.distinct import DistinctCounter
from footfall.streams.archive.statistics import ALL, Example, Group, Statistics, add_group
from footfall.streams.migrations.format1 import Opinion
from footfall.streams.stages.site import Totals
from footfall.streams.state.store import Saved, Store

# It also has the log's time, clicks, prefetches, rejected lines and the format's lacks.
CELL = "census"


class _Cost(Struct, array_like=True):
    requests: int
    size: int
    errors: int
    upstream_seconds: float

    def group(self, sessions: int = 0, time: int = 0) -> Group:
        return Group(self.requests, self.size, self.errors, self.upstream_seconds, sessions, time)


class _Totals(Struct):
    costs: list[_Cost] = []  # by traffic class, and then of all
    sessions: list[int] = []
    kinds: dict[str, _Cost] = {}


class _Day(Struct, array_like=True):
    number: int
    slots: dict[int, list[int]]


class _Robots(Struct, array_like=True):
    cost: _Cost
    sessions: int
    time: int
    client: str
    user_agent: str
    opinion: Opinion
    addresses: DistinctCounter | None


class _Path(Struct, array_like=True):
    cost: _Cost


def old_totals(store: Store) -> Totals:
    return store.read_cell(CELL, Totals) or Totals()


def old_statistics(sites: Sequence[Saved], *, has_archive: bool) -> Statistics:
    """Read the census. An archive has the requests that it had not yet given to any class."""
    statistics, stores = Statistics(), list(map(Store, sites))
    for store in stores:
        totals = store.cell(CELL, _Totals)
        for number, (cost, sessions) in enumerate(zip(totals.costs, totals.sessions, strict=True)):
            if not (has_archive and number == ALL):
                add_group(statistics.classes, number, cost.group(sessions))
            if has_archive and number != ALL:
                add_group(statistics.classes, ALL, cost.group())
        for kind, cost in totals.kinds.items():
            add_group(statistics.kinds, kind, cost.group())
        for _, day in store.table("census.days", int, _Day).scan():
            for slot, counts in day.slots.items():
                if has_archive:
                    counts[-2:] = sum(counts[:-2:2]), sum(counts[1:-2:2])
                statistics.count(slot, counts)
    for name, path in _entries(stores, "paths", _Path):
        add_group(statistics.paths, name, path.cost.group())
    for table in "actors", "networks", "clients":
        shares: dict[str, list[_Robots]] = {}
        for name, robots in _entries(stores, table, _Robots):
            shares.setdefault(name, []).append(robots)
        getattr(statistics, table).update((name, _joined(each)) for name, each in shares.items())
    return statistics


def _entries(stores: Iterable[Store], table: str, value_type: Any) -> Iterator[tuple[str, Any]]:
    for store in stores:
        for _, shard in store.table(f"census.{table}", int, dict[str, value_type]).scan():
            yield from shard.items()


def _joined(shares: list[_Robots]) -> Group:
    """Add up the partitions' shares of a group. Its last session describes it."""
    group = sum((each.cost.group(each.sessions, each.time) for each in shares), Group())
    last = max(shares, key=lambda each: each.time)
    opinion = last.opinion
    verdict = opinion.kind, opinion.actor, opinion.identity, opinion.score, opinion.reasons
    group.example = Example(last.client, last.user_agent, *verdict, opinion.campaign)
    if counters := [each.addresses for each in shares if each.addresses]:
        addresses = DistinctCounter()
        for counter in counters:
            addresses.join(counter)
        group.addresses = min(addresses.size, max(group.sessions, len(addresses.seen)))
    return group
