"""Reading the archive as of its last commit, from any thread or process."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from footfall.streams.archive.engine import Connection, connect
from footfall.streams.archive.manifest import File, Manifest, manifest_in, missing, tail_entries
from footfall.streams.archive.rows import Row
from footfall.streams.archive.tables import columns_by_table
from footfall.streams.files import locked
from footfall.streams.state.database import StateError
from footfall.streams.state.directory import EMBEDDED, read_state
from footfall.streams.state.store import Saved, Store

# In a state directory: the folder of the files, and that of a worker's store for the archive.
ARCHIVE, ARCHIVE_REPLICA = "archive", "archive-copy"

_CULPRITS = '[{"name": "TEXT", "requests": "BIGINT", "bytes": "HUGEINT"}]'
_TOP = ", ".join(f'"{name}": {_CULPRITS}' for name in ("agents", "networks", "paths", "owners"))
# The tables of `footfall query`. Their names and columns are a contract. Times are UTC.
_RECORD_VIEWS = f"""
CREATE MACRO utc(seconds) AS make_timestamp(seconds * 1000000);

CREATE VIEW requests AS
SELECT utc(r.time) AS time, r.client, nullif(r.user_agent, '') AS user_agent,
    nullif(r.host, '') AS host, method, path, referer, status, r.size AS bytes, upstream_seconds,
    nullif(coalesce(target, r.session), '') AS session, verdict, kind, actor, request_seconds,
    r.network, nullif(r.owner, '') AS owner
FROM stored_requests r
LEFT JOIN merged USING (session)
LEFT JOIN verdicts v ON v.session = coalesce(target, r.session);

CREATE VIEW sessions AS
SELECT session AS id, client, nullif(user_agent, '') AS user_agent, utc(start) AS start,
    utc(time) AS "end", requests, size AS bytes,
    from_json(coalesce(p.pages, '[]'), '["TEXT"]') AS pages,
    coalesce(pages_cut, false) AS pages_cut, verdict, nullif(host, '') AS host, kind, actor,
    identity, score, from_json(reasons, '["TEXT"]') AS reasons, nullif(owner, '') AS owner
FROM verdicts
LEFT JOIN (SELECT session, pages, pages_cut FROM stored_pages) p USING (session)
WHERE final AND requests > 0;

CREATE VIEW alerts AS
SELECT id, utc(time) AS time, kind, state, value, baseline, from_json(top, '{{{_TOP}}}') AS top,
    unit, utc(start) AS start, utc("end") AS "end",
    from_json(leader, '{{"name": "TEXT", "kind": "TEXT", "requests": "BIGINT", "bytes": "HUGEINT",
        {_TOP}}}') AS leader
FROM stored_alerts;
"""


class ArchiveReader(NamedTuple):
    """Opens DuckDB connections to an archive."""

    saved: Saved
    folder: Path
    # Takes a newer snapshot, if `saved` is one: its files may have been replaced since.
    reopen: Callable[[], Saved] | None = None

    @classmethod
    def of_directory(cls, directory: Path, saved: Saved | None = None) -> Self | None:
        """Open a run's or a worker's archive, if it has one. `saved` spares a new snapshot."""
        if not any((directory / name).exists() for name in (EMBEDDED, ARCHIVE_REPLICA)):
            return None
        snapshot = partial(read_state, directory, ARCHIVE_REPLICA)
        reader = cls(snapshot() if saved is None else saved, directory / ARCHIVE, snapshot)
        return reader if manifest_in(Store(reader.saved), reader.folder).version else None

    @property
    def has_gap(self) -> bool:
        return manifest_in(Store(self.saved), self.folder).has_gap

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Open a connection with the views `requests`, `sessions` and `alerts`."""
        with self.open(lambda files: files) as db:
            db.execute(_RECORD_VIEWS)
            yield db

    @contextmanager
    def open(self, choose: Callable[[list[File]], list[File]]) -> Iterator[Connection]:
        """Connect to the tail and the chosen files. Close it soon: it holds up every deletion."""
        if not self.folder.is_dir():
            raise StateError(self.folder.parent, f"Corruption: {self.folder.name}/ is missing")
        with locked(self.folder, fcntl.LOCK_SH):
            manifest, rows = self._committed(self.saved)
            if self.reopen and missing(manifest, self.folder):
                manifest, rows = self._committed(self.reopen())
            if damage := missing(manifest, self.folder):
                raise StateError(self.folder.parent, damage)
            tail = columns_by_table(rows, manifest.batch)
            with connect(self.folder, choose(manifest.files), tail) as db:
                yield db

    def _committed(self, saved: Saved) -> tuple[Manifest, list[Row]]:
        """Read the manifest and the tail, and again if the tail was spilled in between."""
        store = Store(saved)
        while True:
            manifest = manifest_in(store, self.folder)
            rows = [row for entry in tail_entries(store, manifest) for row in entry]
            if manifest == manifest_in(store, self.folder):
                return manifest, rows
