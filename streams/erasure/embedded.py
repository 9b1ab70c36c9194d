"""Erasing a client from a run's state directory, whether or not the run is going on.

The command leaves a request in the directory, and whoever holds the directory carries it out:

1. The archive's files that hold the client are written anew, under other names.
2. One commit takes the changes to the state, and the new list of files.
3. The old files are deleted, and RocksDB rewrites its own.
4. An answer takes the request's place.

A crash leaves the request, so the next `run` or `forget` goes through the steps again.
"""

import time
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from msgspec import DecodeError, json

from footfall.models.erasure import Erasure, Trace
from footfall.models.errors import FootfallError
from footfall.models.time import HOUR
from footfall.streams.archive.writer import Archive
from footfall.streams.erasure.sweep import Sweep
from footfall.streams.files import write_atomically
from footfall.streams.state.database import Database
from footfall.streams.state.store import Store

# Starts the names of requests and answers, and has their format's version.
_PREFIX = "erasure-v1-"
# The directory guards them. A file that root wrote must stay readable for the service.
_MODE = 0o644


class ErasureRequest:
    """The command's side: it leaves a request, and collects the answer."""

    def __init__(self, directory: Path, erasure: Erasure) -> None:
        for answer in directory.glob(f"{_PREFIX}*.done"):
            with suppress(FileNotFoundError):
                if time.time() - answer.stat().st_mtime > HOUR:  # its command was stopped
                    answer.unlink()
        self._path = directory / f"{_PREFIX}{token_hex(4)}.json"
        write_atomically(self._path, json.encode(erasure), _MODE)

    def answer(self) -> dict[str, int] | None:
        """Take the counts of what was erased, once it is."""
        if self._path.exists():
            return None
        answer = self._path.with_suffix(".done")
        counts = json.decode(answer.read_bytes(), type=dict[str, int])
        answer.unlink()
        return counts


class Eraser:
    """The side that holds the directory: it carries out the requests."""

    def __init__(self, database: Database, store: Store, archive: Archive) -> None:
        self._database, self._store, self._archive = database, store, archive
        self._done: dict[Path, Trace] = {}

    def requests(self) -> list[Path]:
        """List the waiting requests, newest first: a repeated one should get the counts."""
        found = set(self._database.path.parent.glob(f"{_PREFIX}*.json")) - self._done.keys()
        return sorted(found, key=lambda path: -path.stat().st_mtime_ns)

    def erase(self, requests: list[Path]) -> None:
        """Carry out requests. Commit the store before, and build its stages anew after."""
        for path in requests:
            try:
                trace = Trace(json.decode(path.read_bytes(), type=Erasure))
            except DecodeError as error:
                raise FootfallError(f"{path} is damaged ({error}); delete it") from None
            (sweep := Sweep(self._database, trace)).by_name()
            self._archive.erase(trace)
            sweep.by_key()
            self._database.commit(self._store.changes() | sweep.changes)
            self._store.refresh()
            self._archive.after_commit()
            self._done[path] = trace
        self._database.purge()

    def answer(self) -> None:
        """Answer what is done, unless a reader still keeps one of the old files."""
        while self._done and not self._archive.has_garbage:
            path, trace = self._done.popitem()
            write_atomically(path.with_suffix(".done"), json.encode(trace.erased), _MODE)
            path.unlink(missing_ok=True)
