"""State that falls due: a timer queue, and the TTL tables built on it."""

from collections.abc import Callable
from functools import cached_property
from heapq import heappop, heappush
from typing import Any, Generic, Protocol, TypeVar

from footfall.models.time import DAY, HOUR
from footfall.streams.state.store import Store, Table

# One call expires at most this many chunks of keys, which bounds memory.
MOST_DUE_CHUNKS = 100
# A commit rewrites only a slot's last chunk, so its cost follows what is new.
CHUNK_ITEMS = 500
# A chunk weighs as much as hundreds of a table's usual entries.
CACHED_CHUNKS = 100


class Perishable(Protocol):
    """A value that knows when it expires."""

    until: int


K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T")
P = TypeVar("P", bound=Perishable)


class TimerQueue(Generic[T]):
    """A stored queue of items in slots of time. Only the slots' numbers stay in memory."""

    def __init__(self, store: Store, name: str, chunk_type: type[list[T]]) -> None:
        self._chunks = store.table(name, tuple[int, int], chunk_type)
        self._chunks.most_cached = CACHED_CHUNKS
        # The places of each slot's first item, and after its last.
        self._spans = store.table(f"{name}.spans", int, tuple[int, int])

    @cached_property
    def _slots(self) -> list[int]:
        """The slots, as a heap. It is loaded on first use, which mere readers never make."""
        return sorted(slot for slot, _ in self._spans.scan())

    def __bool__(self) -> bool:
        return bool(self._slots)

    def first(self) -> int | None:
        return self._slots[0] if self._slots else None

    def add(self, slot: int, items: list[T]) -> None:
        start, size = self._spans[slot] or (0, 0)
        chunk, used = divmod(size, CHUNK_ITEMS)
        # Most calls add one item to a chunk that has room.
        if used and used + len(items) <= CHUNK_ITEMS and (last := self._chunks[slot, chunk]):
            last += items
            self._spans[slot] = start, size + len(items)
            return
        if not size:
            heappush(self._slots, slot)
        while items:
            chunk, used = divmod(size, CHUNK_ITEMS)
            fitting, items = items[: CHUNK_ITEMS - used], items[CHUNK_ITEMS - used :]
            if used:
                self._chunks.ensure((slot, chunk), list).extend(fitting)
            else:
                self._chunks[slot, chunk] = fitting
            size += len(fitting)
        self._spans[slot] = start, size

    def pop(self) -> list[T]:
        """Remove the first slot, if any, and give its items in the order they were added."""
        slot, items = self.first(), list[T]()
        while self._slots and self._slots[0] == slot:
            items += self.pop_chunk()
        return items

    def pop_chunk(self) -> list[T]:
        """Remove and give the first slot's oldest few hundred items."""
        slot = self._slots[0]
        start, end = self._spans[slot] or (0, 0)
        key = slot, start // CHUNK_ITEMS
        items, self._chunks[key] = self._chunks[key] or [], None
        if (start := start + CHUNK_ITEMS) < end:
            self._spans[slot] = start, end
        else:
            self._spans[heappop(self._slots)] = None
        return items


class TtlTable(Generic[K, V]):
    """A capped table whose entries expire. When it is full, the soonest to expire go first.

    Use may put an expiry off. Each `version` of the values has its own table, filled by migration.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        key_type: Any,
        value_type: type[V],
        expiry: Callable[[K, V], int],
        version: int = 1,
    ) -> None:
        stored = name if version == 1 else f"{name}.v{version}"
        self.table: Table[K, V] = store.table(stored, key_type, value_type)
        self.occupancy = store.occupancy(name)
        self._expiry = expiry
        self._due: TimerQueue[K] = TimerQueue(store, f"{name}.due", list[key_type])

    def add(self, key: K, value: V, expiry: int = 0) -> None:
        """Add a key that is not in the table. Only `expire` may take it out."""
        self.table[key] = value
        self.occupancy.size += 1
        self._due.add(_whole_hour(expiry or self._expiry(key, value)), [key])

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
                later = _whole_hour(self._expiry(key, value))
                if later > slot or (slot > now and occupancy.size <= most):
                    self._due.add(later, [key])
                    continue
                self.table[key] = None
                occupancy.size -= 1
                occupancy.evicted += slot > now
                removed.append((key, value))
        return removed


class IdleTable(TtlTable[str, P]):
    """A TTL table whose entries last some days after their last use, and are never seen later."""

    def __init__(self, store: Store, name: str, value_type: type[P], days: int) -> None:
        super().__init__(store, name, str, value_type, lambda _, value: value.until)
        self._new: Callable[[], P] = value_type
        self._days, self._blank = days, value_type()

    def use(self, key: str, time: int) -> P:
        """Give the entry or a new one, to be changed in place, and renew it."""
        value = known = self.table[key]
        if value is not None and time + self._days * DAY < value.until:
            return value
        if value is None or value.until <= time:
            value = self.table[key] = self._new()
        value.until = (time // DAY + 1 + self._days) * DAY
        if known is None:
            self.add(key, value)
        return value

    def read(self, key: str, time: int) -> P:
        """Give the entry or a blank one, for reading only. It is not renewed."""
        value = self.table.peek(key)
        return value if value is not None and value.until > time else self._blank


def _whole_hour(time: int) -> int:
    return time + -time % HOUR
