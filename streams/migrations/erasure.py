"""Erasing a client from what format 1 has left in a state."""

from collections.abc import Iterator
from typing import Any

from msgspec import json, msgpack

from footfall.models.erasure import Trace
from footfall.models.robots.context import Address
from footfall.streams.migrations.census import CELL
from footfall.streams.state.store import Changes, Saved

OLD_QUOTES = CELL  # of rejected lines
# Whatever is in these has yet to be migrated.
_TABLES = "visitors visitors.deadlines visitors.pending held shares roster.clients roster.reputes"
_CELLS = b"minutes", b"queue"
# The places of two fields in a census's entry.
_CLIENT, _ADDRESSES = 3, 6


def awaits_migration(saved: Saved) -> bool:
    """The FORMAT file cannot tell, since it is raised before the work."""
    tables = (f"{name}/".encode() for name in [*_TABLES.split(), "roster.reputes.due"])
    return any(map(saved.get, _CELLS)) or any(any(saved.scan(name)) for name in tables)


def old_session_ids(saved: Saved, trace: Trace) -> Iterator[str]:
    for key, data in saved.scan(prefix := b"addresses/"):
        if trace.is_named(json.decode(key[len(prefix) :])):
            verdicts = msgpack.decode(data, type=Address).old_verdicts
            yield from (each[0] for each in msgpack.decode(verdicts))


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
