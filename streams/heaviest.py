"""The heaviest of endless names, in a table of fixed size."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, Generic, Protocol, Self, TypeVar
from zlib import crc32

from footfall.models.census.costs import Cost
from footfall.streams.store import Store

# A commit rewrites only the shards that changed. A full shard keeps its better half.
SHARDS = 128
SHARD_NAMES = 32


class Costly(Protocol):
    cost: Cost

    def add(self, other: Self) -> None: ...


V = TypeVar("V", bound=Costly)


class Heaviest(Generic[V]):
    """A name that was dropped starts again from nothing, so small counts are lower bounds."""

    def __init__(self, store: Store, name: str, value_type: Any) -> None:
        self._shards = store.table(name, int, dict[str, value_type])
        self._occupancy = store.occupancy(name)
        self._new: Callable[[], V] = value_type

    def use(self, name: str) -> V:
        number = crc32(name.encode(errors="replace")) % SHARDS
        shard: dict[str, V] = self._shards[number] or self._shards.ensure(number, dict)
        if known := shard.get(name):
            return known
        if len(shard) >= SHARD_NAMES:
            busiest = _largest(shard, "requests", 3 * SHARD_NAMES // 8)
            shard = self._shards[number] = busiest | _largest(shard, "size", SHARD_NAMES // 8)
            self._occupancy.evicted += SHARD_NAMES - len(shard)
        return shard.setdefault(name, self._new())

    def scan(self) -> Iterator[tuple[str, V]]:
        for _, shard in self._shards.scan():
            yield from shard.items()


def joined(tops: Iterable[Heaviest[V]]) -> dict[str, V]:
    """As committed."""
    whole: dict[str, V] = {}
    for name, value in (entry for top in tops for entry in top.scan()):
        if (known := whole.setdefault(name, value)) is not value:
            known.add(value)
    return whole


def _largest(shard: dict[str, V], measure: str, count: int) -> dict[str, V]:
    weights = zip(map(attrgetter(f"cost.{measure}"), shard.values()), shard, strict=True)
    return {name: shard[name] for _, name in sorted(weights)[-count:]}
