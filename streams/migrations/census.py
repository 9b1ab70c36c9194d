"""The census of state format 1, which counted the traffic before there was an archive.

Its keys stay in the site stage's stores, and are only read.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import asdict, astuple

from footfall.models.erasure import Trace
from footfall.models.robots.verdict import TrafficClass
from footfall.models.traffic.sketches import DistinctCounter
from footfall.streams.archive.groups import Group, Majority
from footfall.streams.archive.selection import ROBOTS, UNJUDGED, WHO, Selection
from footfall.streams.archive.statistics import ClassTotal
from footfall.streams.migrations.format1 import SLOT, OldVerdict
from footfall.streams.stages.site import Totals
from footfall.streams.state.store import Changes, Saved, Store

# It also has the log's time, clicks, prefetches, rejected lines and the format's lacks.
CELL = "census"
# The places of `client` and `addresses` in a stored `_Robots`.
_CLIENT, _ADDRESSES = 3, 6


class _Cost(Struct, array_like=True):
    requests: int
    size: int
    errors: int
    upstream_seconds: float

    def group(self, name: str, time: int = 0) -> Group:
        return Group(name, robots=self.requests, time=time, **asdict(self))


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
    verdict: OldVerdict
    addresses: DistinctCounter | None


class _Path(Struct, array_like=True):
    cost: _Cost


def old_totals(store: Store) -> Totals:
    """Read the totals that the census kept."""
    return store.read_cell(CELL, Totals) or Totals()


class Census(Struct):
    """The census's counts for a selection. Its groups are robots', and cannot be taken apart."""

    classes: dict[int, ClassTotal] = {}
    slots: list[tuple[int, int, int, int]] = []  # a start, a traffic class, requests and bytes
    groups: dict[str, dict[str, Group]] = {}  # by dimension and name

    def added_to(self, totals: list[ClassTotal]) -> list[ClassTotal]:
        return [each.plus(self.classes.get(n, ClassTotal())) for n, each in enumerate(totals)]


def census_of(sites: Sequence[Saved], selection: Selection, *, has_archive: bool) -> Census:
    """Read the census. An archive has the requests that it had not yet given to any class."""
    census, stores = Census(), list(map(Store, sites))
    classes = set(WHO.get(selection.who) or range(UNJUDGED + 1))
    classes -= {UNJUDGED} if has_archive else set()
    slots = [
        (slot * SLOT, number, requests, size)
        for store in stores
        for _, day in store.table("census.days", int, _Day).scan()
        for slot, counts in day.slots.items()
        for number, (requests, size) in _by_class(zip(counts[::2], counts[1::2], strict=True))
        if number in classes and requests
    ]
    within = [each for each in slots if selection.start <= each[0] < selection.end]
    is_whole = len(within) == len(slots)
    if is_whole and classes.issuperset(ROBOTS):
        for dimension, groups in _groups(stores).items():
            if not selection.filters:
                census.groups[dimension] = groups
            elif selection.filters.keys() == {dimension}:
                name = selection.filters[dimension]
                census.groups[dimension] = {name: groups[name]} if name in groups else {}
    if not selection.filters:
        census.slots = within
        parts = [(n, ClassTotal(requests=requests, size=size)) for _, n, requests, size in within]
        for number, part in _class_totals(stores) if is_whole else parts:
            if number in classes:
                census.classes[number] = census.classes.get(number, ClassTotal()).plus(part)
    return census


def _by_class(counts: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Number each class's counts. The last are of all, and become what the others lack of it."""
    *judged, whole = counts
    rest = (max(0, total - sum(parts)) for total, *parts in zip(whole, *judged, strict=True))
    return enumerate([*judged, tuple(rest)])


def _class_totals(stores: Iterable[Store]) -> Iterator[tuple[int, ClassTotal]]:
    for totals in (store.cell(CELL, _Totals) for store in stores):
        for number, cost in _by_class(map(astuple, totals.costs)) if totals.costs else ():
            yield number, ClassTotal(totals.sessions[number], **asdict(_Cost(*cost)))


def _groups(stores: Sequence[Store]) -> dict[str, dict[str, Group]]:
    kinds = (each for store in stores for each in store.cell(CELL, _Totals).kinds.items())
    paths = ((name, path.cost) for name, path in _entries(stores, "paths", _Path))
    found: dict[str, dict[str, Group]] = {"kind": {}, "path": {}}
    for groups, costs in (found["kind"], kinds), (found["path"], paths):
        for name, cost in costs:
            groups[name] = cost.group(name).joined(groups.get(name, Group(name)))
    for dimension in "actor", "network", "client":
        shares: dict[str, list[_Robots]] = {}
        for name, robots in _entries(stores, f"{dimension}s", _Robots):
            shares.setdefault(name.rstrip(), []).append(robots)
        found[dimension] = {name: _joined(name, each) for name, each in shares.items()}
    return found


def _entries(stores: Iterable[Store], table: str, value_type: Any) -> Iterator[tuple[str, Any]]:
    for store in stores:
        for _, shard in store.table(f"census.{table}", int, dict[str, value_type]).scan():
            yield from shard.items()


def _joined(name: str, shares: list[_Robots]) -> Group:
    """Add up the partitions' shares of a group. Only its last session is left to describe it."""
    group = reduce(Group.joined, (each.cost.group(name, each.time) for each in shares))
    last = max(shares, key=lambda each: each.time)
    verdict = last.verdict
    kind = "impostor" if verdict.identity == "impostor" else verdict.kind or "other"
    is_declared = verdict.identity in ("verified", "unverified") and kind != "scanner"
    group.main = Majority(
        group.requests,
        TrafficClass.DECLARED if is_declared else TrafficClass.DISGUISED,
        kind,
        f"{kind} {verdict.actor}" if verdict.actor and kind != "scanner" else kind,
        verdict.identity,
        verdict.reasons,
        verdict.campaign,
        last.user_agent,
    )
    if counters := [each.addresses for each in shares if each.addresses]:
        addresses, sessions = DistinctCounter(), sum(each.sessions for each in shares)
        for counter in counters:
            addresses.join(counter)
        group.addresses = min(addresses.size, max(sessions, len(addresses.seen)))
    return group


def erase_census(saved: Saved, trace: Trace, what: str) -> Changes:
    """Drop the client's own entry, and its mention as the last or as one of a group's clients."""
    changes: Changes = {}
    for table in "actors", "networks", "clients":
        for key, data in saved.scan(f"census.{table}/".encode()):
            old: dict[str, list[Any]] = msgpack.decode(data)
            shard = {
                name: entry
                for name, entry in msgpack.decode(data).items()
                if table == "actors" or not trace.is_named(name.rstrip())
            }
            for entry in shard.values():
                if trace.is_named(entry[_CLIENT]):
                    entry[_CLIENT] = ""
                for checksum in trace.checksums if entry[_ADDRESSES] else ():
                    entry[_ADDRESSES][0].pop(checksum, None)
            if shard != old:
                changes[key] = msgpack.encode(shard)
                trace.count(what)
    return changes
