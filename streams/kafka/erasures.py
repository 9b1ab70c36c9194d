"""Erasures on Kafka: entries of the topic `decisions`, which stay there.

Each task and each archive carries out those that its own state has no mark of, and answers with a
receipt. Only some of them can tell which visitors were the client's. They add an erasure of those
visitors, under an id that starts with the first one's.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from msgspec import Struct

from footfall.models.erasure import Erasure, Trace
from footfall.streams.erasure.sieve import Sieve
from footfall.streams.state.database import Snapshot, StateError, discard
from footfall.streams.state.store import Changes, Saved, Table, encoded

ERASURES, RECEIPTS = "erasures.v1", "receipts.v1"
# The table of marks. A replica that gets one rewrites its files, and meanwhile has the flag.
MARKS, UNPURGED = "erased", b"~unpurged"
# In one entry, which then fits in a message.
MOST_VISITORS = 10_000


class Receipt(Struct):
    """A task's or an archive's answer to an erasure."""

    erased: dict[str, int]
    has_other_key: bool  # the erasure was made with another privacy.key than the workers'


class Erasures:
    """A worker's replica of the erasures."""

    def __init__(self, saved: Saved, fingerprint: str) -> None:
        self._table = Table[str, Erasure](saved, ERASURES, str, Erasure)
        self._fingerprint = fingerprint
        self.by_id: dict[str, Erasure] = {}  # a new dict after each change
        self.sieve, self.changed = Sieve({}), asyncio.Event()

    def refresh(self) -> None:
        if (by_id := dict(self._table.scan())) != self.by_id:
            self.by_id, self.sieve = by_id, Sieve(by_id)
            self.changed.set()

    def due(self, saved: Saved) -> dict[str, Erasure]:
        """Give those that a state has no mark of."""
        marks = dict(Table[str, bool](saved, MARKS, str, bool).scan())
        return {id: each for id, each in self.by_id.items() if id not in marks}

    def unlisted_visitors(self, id: str, trace: Trace) -> Changes:
        """Make erasures for the visitors that a sweep has found, and that none lists yet."""
        known = (each for each in self.by_id.values() if each.time >= trace.erasure.time)
        new = trace.visitors.difference(*(each.visitors for each in known))
        return more_visitors(id, trace.erasure.time, new)

    def receipt(self, id: str, name: str, trace: Trace) -> Changes:
        has_other_key = trace.erasure.key not in (None, self._fingerprint)
        return encoded(RECEIPTS, [((id, name), Receipt(trace.erased, has_other_key))])

    def discard_if_stale(self, shelved: Path) -> None:
        """Delete the folder of a task that has moved away, if it has missed an erasure."""
        with suppress(StateError):
            if not (self.due(saved := Snapshot(shelved)) or saved.get(UNPURGED)):
                return
        discard(shelved)


def mark_of(id: str) -> Changes:
    """Make the entry that marks an erasure as done in a state."""
    return encoded(MARKS, [(id, True)])


def more_visitors(id: str, time: int, visitors: Iterable[str]) -> Changes:
    """Make the entries that add visitors to an erasure."""
    keys = sorted(visitors)
    chunks = (keys[start : start + MOST_VISITORS] for start in range(0, len(keys), MOST_VISITORS))
    entries = ((f"{id}.{token_hex(4)}", Erasure(time, visitors=frozenset(c))) for c in chunks)
    return encoded(ERASURES, entries)
