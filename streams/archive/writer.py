"""Writing the archive: rows gather in the store, spill to files, and expire into hourly totals.

Why a crash at any step neither loses nor repeats a row:

1. `before_commit` puts each new row in the store's tail, or in a new file that it makes durable.
2. The runner commits the store, with the manifest. Only the files that it lists count.
3. `after_commit` deletes the files that were replaced. A start deletes all that are not listed.
"""

import fcntl
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from footfall.models.erasure import Trace
from footfall.models.robots.verdict import TrafficClass, Verdict
from footfall.models.time import DAY, END_OF_TIME, HOUR
from footfall.streams.archive.engine import (
    SUMS,
    Connection,
    connect,
    fetch,
    of_table,
    scan,
    sync,
    write_tables,
)
from footfall.streams.archive.erasure import rewrites_without
from footfall.streams.archive.manifest import (
    EXPIRED,
    VERSION,
    File,
    manifest_in,
    missing,
    tail_entries,
    tail_in,
)
from footfall.streams.archive.rows import AlertRow, Merge, RequestRows, Row, SessionPages
from footfall.streams.archive.summaries import Summariser
from footfall.streams.archive.tables import columns_by_table
from footfall.streams.files import locked
from footfall.streams.settings import ArchiveSettings
from footfall.streams.state.database import StateError
from footfall.streams.state.store import Store, encode_value

# Every reader decodes the tail, so it is kept to some thousands of rows, from this many commits.
TAIL_BYTES, TAIL_COMMITS = 2 << 20, 500
# Rows that take about this much memory go to files without waiting for a commit.
MOST_BYTES = 24 << 20
# What a row takes besides its long texts.
ROW_BYTES = 100
# Batches are merged this many or more at a time, up to a size that takes half a second to write.
MERGED_BATCHES, MERGED_ROWS = 4, 200_000

_EXPIRING = f"""
CREATE TEMP TABLE expiring AS
SELECT c.*, if(session = '', {TrafficClass.UNATTRIBUTABLE:d}, traffic_class) AS traffic_class,
    robot_kind, robot_name, identity, reasons
FROM (
    SELECT time - time % {HOUR} AS time, coalesce(target, session) AS session, {SUMS}, 0 AS sessions
    FROM costs LEFT JOIN merged USING (session) WHERE time < {{cutoff}} GROUP BY 1, 2
    UNION ALL BY NAME
    SELECT time - time % {HOUR} AS time, session, sign(verdicts.requests) AS sessions
    FROM verdicts SEMI JOIN ({{verdicts}}) USING (session, rank) WHERE final AND time < {{cutoff}}
) c
LEFT JOIN (FROM verdicts WHERE final) USING (session)"""
_TOTALS = f"""
SELECT time, traffic_class, robot_kind, robot_name, identity, {SUMS}, sum(sessions) AS sessions,
    arg_max(reasons, coalesce(requests, 0)) FILTER (robot_kind IS NOT NULL) AS reasons
FROM (FROM expiring WHERE traffic_class IS NOT NULL UNION ALL BY NAME FROM stored_totals)
GROUP BY 1, 2, 3, 4, 5"""
# What outlasts the retention of alerts and outcomes. It has no address.
_LASTING = {
    "spikes": """
        SELECT * EXCLUDE (kind, top, leader), leader->>'kind' AS leader_kind,
            if(leader_kind = 'network', NULL, stored_alerts.leader->>'name') AS leader
        FROM stored_alerts WHERE time < {cutoff}
        UNION ALL BY NAME FROM stored_spikes""",
    "old_outcomes": f"""
        SELECT time - time % {HOUR} AS time, host, sum(COLUMNS(* EXCLUDE (time, host)))
        FROM (FROM stored_outcomes WHERE time < {{cutoff}} UNION ALL FROM stored_old_outcomes)
        GROUP BY 1, 2""",
}


class Archive:
    """The one writer. Commits must be durable, or a power cut could bring back a stale manifest."""

    def __init__(self, store: Store, folder: Path, settings: ArchiveSettings) -> None:
        self._folder, self._settings = folder, settings
        self._manifest, self._tail = manifest_in(store, folder), tail_in(store)
        self._manifest.version = VERSION
        if damage := missing(self._manifest, folder):
            raise StateError(folder.parent, damage)
        folder.mkdir(parents=True, exist_ok=True)
        sync(folder.parent)
        self._watermark = 0
        self._thread = ThreadPoolExecutor(1, "archive")
        self._summariser = Summariser(folder)
        self._spilling: Future[None] | None = None
        self._rows: list[Row] = []  # all that are in no file
        self._bytes, self._first = 0, END_OF_TIME  # their size and their earliest time
        entries = tail_entries(store, self._manifest)
        for rows in entries:
            self._hold(rows)
        self._commits, self._saved = len(entries), len(self._rows)  # what the tail has of them
        self._replaced: list[str] = []  # files that the last commit may still list
        listed = {file.name for file in self._manifest.files}
        self._garbage = {path.name for path in folder.glob("*.parquet")} - listed
        self.after_commit()

    def add(self, rows: list[Row]) -> None:
        """Take rows, which the next commit makes durable."""
        self._hold(rows)
        if self._bytes >= MOST_BYTES:
            self._spill()

    def note_gap(self) -> None:
        """Record that some rows will never come, so that the report can say so."""
        self._manifest.has_gap = True

    def on_watermark(self, time: int) -> None:
        """Follow the log's clock. A flush's END_OF_TIME is no time, and expires nothing."""
        if time < END_OF_TIME:
            self._watermark = max(self._watermark, time)

    def await_summaries(self) -> None:
        """Finish the summaries that are due, before the last commit."""
        self._await_spill()
        for _ in range(2):  # those that were begun, and then the rest
            self._summarise(wait=True)

    def erase(self, trace: Trace) -> None:
        """Rewrite the files that hold a client. The next commit replaces them."""
        if not (trace.erasure.names and (self._rows or self._spilling or self._manifest.files)):
            return
        if self._rows:
            self._spill()
        self.await_summaries()  # one that is under way may have the client
        with connect(self._folder, [], {}) as db:
            rewrites = rewrites_without(db, self._folder, self._manifest.files, trace)
            for file, query in rewrites.items():
                self._write(db, file.batch, {file.table: query})
        self._unlist(list(rewrites))

    @property
    def has_garbage(self) -> bool:
        """Whether a file that was replaced is still on the disk, since somebody may be reading."""
        return bool(self._garbage or self._replaced)

    def before_commit(self) -> None:
        """Put the new rows in the tail or in files, and apply the retention and the size cap."""
        cutoff = (self._watermark - self._settings.retention_days * DAY) // HOUR * HOUR
        if self._bytes >= TAIL_BYTES or self._commits >= TAIL_COMMITS or self._first < cutoff:
            self._spill()
            self._await_spill()
            self._merge()
        self._await_spill()
        if unsaved := self._rows[self._saved :]:
            self._tail[self._manifest.batch, self._commits] = encode_value(unsaved)
            self._commits, self._saved = self._commits + 1, len(self._rows)
        for batch in self._batches():
            if any(file.first < cutoff for file in batch if not file.covers):
                self._expire(batch, cutoff)
        while sum(map(_size, batches := self._batches())) > self._settings.most_bytes:
            self._expire(batches[0], END_OF_TIME)
        self._summarise()

    def after_commit(self) -> None:
        """Delete the files that were replaced. If somebody is reading, a later call does."""
        self._garbage.update(self._replaced)
        self._replaced.clear()
        if not self._summariser.is_busy:
            self._delete_garbage()

    def close(self) -> None:
        """Drop the rows and the summaries that were not committed."""
        self._rows = []
        self._thread.shutdown()
        self._garbage.update(file.name for file in self._summariser.close())
        self._delete_garbage()

    def _delete_garbage(self) -> None:
        if self._garbage:
            with suppress(BlockingIOError), locked(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                while self._garbage:
                    (self._folder / self._garbage.pop()).unlink(missing_ok=True)

    def _hold(self, rows: list[Row]) -> None:
        """Keep rows in memory, without query strings."""
        size, times = 0, [self._first]
        for row in filter(None, rows):  # a batch of no requests is false
            if isinstance(row, Verdict):
                size += 2 * ROW_BYTES + len(row.user_agent or "") + len(row.features)
                times.append(row.time)
            elif isinstance(row, SessionPages):
                size += ROW_BYTES + len(text := "".join(row.pages))
                times.append(row.time)
                if "?" in text:
                    row = replace(row, pages=[page.partition("?")[0] for page in row.pages])
            elif isinstance(row, RequestRows):
                texts = (row.path, row.referer, row.user_agent, row.host)
                size += sum(sum(map(len, filter(None, each.values.tolist()))) for each in texts)
                size += ROW_BYTES * len(row)
                times.append(int(row.time.min()))
            elif isinstance(row, AlertRow):
                size += ROW_BYTES
                times.append(int(row.alert.time.timestamp()))
                row = row.without_queries()
            else:
                if isinstance(row, Merge):  # it must outlast the requests that it moves
                    row = replace(row, time=max(row.time, self._watermark) + DAY)
                size += ROW_BYTES
                times.append(row.time)
            self._rows.append(row)
        self._bytes, self._first = self._bytes + size, min(times)

    def _spill(self) -> None:
        """Move the rows in memory, and so the tail, to a new batch of files, on another core."""

        def write() -> None:
            with connect(self._folder, [], tables) as db:
                self._write(db, batch, {table: f"FROM stored_{table}" for table in tables})

        batch = self._manifest.batch
        tables = columns_by_table(self._rows, batch)
        self._await_spill()
        self._summarise()
        self._spilling = self._thread.submit(write)
        for number in range(self._commits):
            self._tail[batch, number] = None
        self._manifest.batch += 1
        self._rows, self._first = [], END_OF_TIME
        self._bytes = self._commits = self._saved = 0

    def _await_spill(self) -> None:
        """Wait for the spill, whose thread owns the list of files until then."""
        if self._spilling:
            self._spilling.result()
            self._spilling = None

    def _summarise(self, *, wait: bool = False) -> None:
        """List the summaries that are ready, and begin the next."""
        valid, outdated = self._summariser.collect(self._manifest.files, wait=wait)
        self._manifest.files += valid
        self._garbage.update(file.name for file in outdated)
        self._summariser.start(self._manifest.files, self._watermark)

    def _merge(self) -> None:
        """Merge the newest batches. Each must be small beside those after it, to bound rewrites."""
        files: list[File] = []
        for batch in reversed(self._batches()):
            together = batch + files
            is_small = _rows(together) <= MERGED_ROWS
            # The cap removes whole batches.
            is_small &= _size(together) <= self._settings.most_bytes // 8
            if files and not (is_small and _rows(batch) <= 2 * _rows(files)):
                break
            files = together
        if len({file.batch for file in files}) >= MERGED_BATCHES:
            tables = {f.table: f"FROM stored_{f.table}" for f in files if not f.covers}
            with connect(self._folder, files, {}) as db:
                self._write(db, files[0].batch, tables)
            self._unlist(files)

    def _expire(self, batch: list[File], cutoff: int) -> None:
        """Sum a batch's rows from before the cutoff into the totals. Older batches go first.

        A request whose final verdict is not in sight becomes a carried cost. Each later call looks
        at those again, so they are summed before that verdict goes.
        """
        folder, files, number = self._folder, self._manifest.files, batch[0].batch
        sums = [f for f in files if f.batch == EXPIRED]
        sums = [f for f in sums if f.table == "carried" or f.rows < MERGED_ROWS // 10]
        following = next((each for each in self._batches() if each[0].batch > number), [])
        merges = [file for file in of_table("merges", files) if file.batch != number]
        with connect(folder, batch + sums + merges + of_table("verdicts", following), {}) as db:
            own = of_table("verdicts", batch)
            verdicts = scan(folder, own) if own else "FROM stored_verdicts WHERE false"
            fetch(db, _EXPIRING.format(verdicts=verdicts, cutoff=cutoff))
            carried = "FROM expiring WHERE traffic_class IS NULL"
            lasting = {"totals": _TOTALS, "carried": carried}
            lasting |= {table: query.format(cutoff=cutoff) for table, query in _LASTING.items()}
            self._write(db, EXPIRED, lasting)
            stale = [file for file in batch if file.first < cutoff and not file.covers]
            self._write(
                db, number, {f.table: f"{scan(folder, [f])} WHERE time >= {cutoff}" for f in stale}
            )
        self._unlist(stale + sums)

    def _write(self, db: Connection, batch: int, queries: dict[str, str]) -> None:
        self._manifest.files += write_tables(db, self._folder, batch, queries)

    def _unlist(self, files: list[File]) -> None:
        """Take files off the list, with every summary of their requests."""
        gone = {file.batch for file in of_table("requests", files)}
        files = [f for f in self._manifest.files if f in files or not gone.isdisjoint(f.covers)]
        self._manifest.files = [file for file in self._manifest.files if file not in files]
        self._replaced += [file.name for file in files]

    def _batches(self) -> list[list[File]]:
        """Group the files by batch, oldest first, without the totals."""
        files = sorted(self._manifest.files, key=(batch := attrgetter("batch")))
        return [list(group) for number, group in groupby(files, batch) if number != EXPIRED]


def _rows(files: list[File]) -> int:
    return sum(file.rows for file in files if not file.covers)


def _size(files: list[File]) -> int:
    return sum(file.size for file in files)
