"""A stored queue of items that fall due at a time."""

from functools import cached_property
from heapq import heappop, heappush
from typing import Generic, TypeVar

from footfall.streams.state.store import Store

# A commit rewrites only a slot's last chunk, so its cost follows what is new.
CHUNK_ITEMS = 500
# A chunk weighs as much as hundreds of a table's usual entries.
CACHED_CHUNKS = 100

T = TypeVar("T")


class TimerQueue(Generic[T]):
    """Items in slots of time. Only the slots' numbers have to be in memory."""

    def __init__(self, store: Store, name: str, chunk_type: type[list[T]]) -> None:
        self._chunks = store.table(name, tuple[int, int], chunk_type)
        self._chunks.most_cached = CACHED_CHUNKS
        # The places of each slot's first item, and after its last.
        self._spans = store.table(f"{name}.spans", int, tuple[int, int])

    @cached_property
    def _slots(self) -> list[int]:
        """A heap. It is read on first use, which one who only looks at the state never makes."""
        return sorted(slot for slot, _ in self._spans.scan())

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
        """Remove the first slot, and give its items in the order they were added."""
        slot, items = self._slots[0], self.pop_chunk()
        while self._slots and self._slots[0] == slot:
            items += self.pop_chunk()
        return items

    def pop_chunk(self) -> list[T]:
        """Likewise, but only the slot's oldest few hundred items."""
        slot = self._slots[0]
        start, end = self._spans[slot] or (0, 0)
        key = slot, start // CHUNK_ITEMS
        items, self._chunks[key] = self._chunks[key] or [], None
        if (start := start + CHUNK_ITEMS) < end:
            self._spans[slot] = start, end
        else:
            self._spans[heappop(self._slots)] = None
        return items
