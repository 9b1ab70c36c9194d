"""Tables whose entries expire, and that hold no more than so many."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from footfall.models.time import DAY, HOUR
from footfall.streams.state.store import Store, Table
from footfall.streams.state.timers import CHUNK_ITEMS, TimerQueue

# When a whole day's or a crowd's entries must go, the rest wait for the next call, which bounds
# memory.
MOST_DUE_CHUNKS = 100


class Perishable(Protocol):
    until: int


K = TypeVar("K")
V = TypeVar("V")
P = TypeVar("P", bound=Perishable)


class TtlTable(Generic[K, V]):
    """An entry's expiry may move, as it is used. When the table is full, the soonest go first."""

    def __init__(
        self,
        store: Store,
        name: str,
        key_type: Any,
        value_type: type[V],
        expiry: Callable[[K, V], int],
        version: int = 1,
    ) -> None:
        """Each `version` of the values has a table of its own, which a migration fills."""
        stored = name if version == 1 else f"{name}.v{version}"
        self.table: Table[K, V] = store.table(stored, key_type, value_type)
        self.occupancy = store.occupancy(name)
        self._expiry = expiry
        self._due: TimerQueue[K] = TimerQueue(store, f"{name}.due", list[key_type])

    def add(self, key: K, value: V, expiry: int = 0) -> None:
        """Add a key that is not in the table. Only `expire` may take it out."""
        self.table[key] = value
        self.occupancy.size += 1
        self._due.add(-(-(expiry or self._expiry(key, value)) // HOUR) * HOUR, [key])

    def expire(self, now: int, most: int) -> list[tuple[K, V]]:
        """Remove what is due or has no room, and give it."""
        removed: list[tuple[K, V]] = []
        occupancy, chunks = self.occupancy, 0
        if occupancy.size > most:
            most -= min(most // 10, CHUNK_ITEMS)  # so that the next entry finds room
        while (slot := self._due.first()) is not None and chunks < MOST_DUE_CHUNKS:
            if slot > now and occupancy.size <= most:
                break
            chunks += 1
            found = ((key, self.table.peek(key)) for key in self._due.pop_chunk())
            entries = [(key, value) for key, value in found if value]
            for key, value in sorted(entries, key=lambda entry: self._expiry(*entry)):
                later = self._slot(key, value)
                if later > slot or (slot > now and occupancy.size <= most):
                    self._due.add(later, [key])
                    continue
                self.table[key] = None
                occupancy.size -= 1
                occupancy.evicted += slot > now
                removed.append((key, value))
        return removed

    def _slot(self, key: K, value: V) -> int:
        """When to look at it again."""
        return -(-self._expiry(key, value) // HOUR) * HOUR


class IdleTable(TtlTable[str, P]):
    """Entries last for some days after their last use. One past its time is never seen."""

    def __init__(self, store: Store, name: str, value_type: type[P], days: int) -> None:
        super().__init__(store, name, str, value_type, lambda _, value: value.until)
        self._new: Callable[[], P] = value_type
        self._days, self._blank = days, value_type()

    def use(self, key: str, time: int) -> P:
        """The entry, or a new one, to be changed in place."""
        value = known = self.table[key]
        if value is not None and time + self._days * DAY < value.until:
            return value
        if value is None or value.until <= time:
            value = self.table[key] = self._new()
        value.until = (time // DAY + 1 + self._days) * DAY
        if known is None:
            self.add(key, value, value.until)
        return value

    def read(self, key: str, time: int) -> P:
        """The entry, or a blank one, for reading only. That is no use of it."""
        value = self.table.peek(key)
        return value if value is not None and value.until > time else self._blank
