"""A table whose entries expire, and that holds no more than so many."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

from footfall.streams.store import Store, Table
from footfall.streams.timeline import Timeline

# Entries are looked at again in slots of this many seconds.
SLOT = 3600
# A full table frees this part of itself, so that making room is rare.
SPARE_PART = 10

K = TypeVar("K")
V = TypeVar("V")


class Census(Struct):
    size: int = 0
    evicted: int = 0  # before their time, to make room


class Fading(Generic[K, V]):
    """An entry's expiry may move, as it is used. When the table is full, the soonest go first."""

    def __init__(
        self,
        store: Store,
        name: str,
        key_type: Any,
        value_type: type[V],
        expiry: Callable[[K, V], int],
    ) -> None:
        self.table: Table[K, V] = store.table(name, key_type, value_type)
        self.census = store.cell(f"{name}.census", Census)
        self._expiry = expiry
        self._due: Timeline[K] = Timeline(store, f"{name}.due", list[key_type])

    def add(self, key: K, value: V) -> None:
        """For a key that is not in the table. Only `expire` may take it out."""
        self.table[key] = value
        self.census.size += 1
        self._due.add(self._slot(key, value), [key])

    def expire(self, now: int, most: int) -> list[tuple[K, V]]:
        """Remove what is due, and give it."""
        removed = []
        if self.census.size > most:
            most -= most // SPARE_PART
        while (slot := self._due.first()) is not None and (slot <= now or self.census.size > most):
            entries = [(key, value) for key in self._due.pop() if (value := self.table.peek(key))]
            for key, value in sorted(entries, key=lambda entry: self._expiry(*entry)):
                later = self._slot(key, value)
                if later > slot or (slot > now and self.census.size <= most):
                    self._due.add(later, [key])
                    continue
                self.table[key] = None
                self.census.size -= 1
                self.census.evicted += slot > now
                removed.append((key, value))
        return removed

    def _slot(self, key: K, value: V) -> int:
        return -(-self._expiry(key, value) // SLOT) * SLOT
