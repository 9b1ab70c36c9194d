"""Making the summaries of each batch and of each day, on a background thread."""

import logging
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

from footfall.models.errors import FootfallError
from footfall.models.sessions.settings import LONGEST_SECONDS
from footfall.models.time import DAY, HOUR
from footfall.streams.archive.engine import SUMS, connect, of_table, write_tables
from footfall.streams.archive.manifest import File
from footfall.streams.archive.selection import Selected, Selection
from footfall.streams.archive.tables import SUMMARIES, VERDICT_COLUMNS

# A batch is summarised once most of its sessions have closed, unless it is quick to read whole.
LEAST_AGE, LEAST_ROWS = HOUR, 20_000
# A busy day is added up in parts of this many batches, each of which takes a second or two.
DAY_BATCHES = 24

log = logging.getLogger(__name__)


class Summariser:
    """Runs one summary job at a time. No file may be deleted while it `is_busy`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._thread = folder, ThreadPoolExecutor(1, "summaries")
        self._job: Future[list[File]] | None = None
        self._given: list[File] = []
        self._failed: set[File] = set()

    @property
    def is_busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def start(self, files: list[File], watermark: int) -> None:
        """Begin what is due, unless the last job is yet to be collected."""
        if self._job is None and self._next_due(files, watermark):
            self._given = list(files)
            self._job = self._thread.submit(self._make_all, list(files), watermark)

    def collect(self, files: list[File], *, wait: bool) -> tuple[list[File], list[File]]:
        """Return the new summaries: those that are valid for `files`, and the outdated ones."""
        if self._job is None or (self.is_busy and not wait):
            return [], []
        made, self._job = self._job.result(), None
        changed = {file.batch for file in set(of_table("requests", self._given)) - set(files)}
        valid = [file for file in made if changed.isdisjoint(file.covers)]
        return valid, [file for file in made if file not in valid]

    def close(self) -> list[File]:
        """Wait for the job, and return the files that were not collected."""
        self._thread.shutdown()
        return self._job.result() if self._job else []

    def _make_all(self, files: list[File], watermark: int) -> list[File]:
        known = len(files)
        while requests := self._next_due(files, watermark):
            try:
                files += self._make(requests, files)
            except FootfallError as error:  # summaries only save time, so the pipeline goes on
                self._failed.update(requests)
                log.warning("the dashboard will be slower, since a summary failed: %s", error)
        return files[known:]

    def _next_due(self, files: list[File], watermark: int) -> list[File]:
        """Find the requests of a batch that lacks its summaries, or else of a day that does."""
        covers, until = {file.covers for file in files}, watermark - LEAST_AGE
        in_days = {batch for each in covers if len(each) > 1 for batch in each}
        newest_first = sorted(of_table("requests", files), key=lambda file: -file.batch)
        # A batch ends before the later ones do, whatever wrong dates it has.
        ends = accumulate((file.last for file in newest_first), min)
        days: defaultdict[int, list[File]] = defaultdict(list)
        for file, end in reversed(list(zip(newest_first, ends, strict=True))):
            is_done = file.batch in in_days or file in self._failed
            if file.rows >= LEAST_ROWS and end <= until and not is_done:
                if (file.batch,) not in covers:
                    return [file]
                days[file.last // DAY].append(file)
        for day, waiting in days.items():
            if len(waiting) >= DAY_BATCHES or (len(waiting) > 1 and day < until // DAY):
                return waiting[:DAY_BATCHES]
        return []

    def _make(self, requests: list[File], files: list[File]) -> list[File]:
        """Summarise one batch from its requests, or several from their summaries."""
        covers = tuple(sorted(file.batch for file in requests))
        narrower = [f for f in files if len(f.covers) == 1 and f.batch in covers]
        end = max(file.last for file in requests) + LONGEST_SECONDS
        verdicts = [
            f for f in of_table("verdicts", files) if f.batch >= covers[0] and f.first <= end
        ]
        sources = *(narrower or requests), *verdicts, *of_table("merges", files)
        with connect(self._folder, sources, {}) as db:
            selected = Selected(db, Selection())
            queries = {name: _query(selected, name) for name in SUMMARIES}
            return write_tables(db, self._folder, covers[0], queries, covers)


def _query(selected: Selected, name: str) -> str:
    summary = SUMMARIES[name]
    keys = [
        f"if(final, {key}, NULL) AS {key}" if key in VERDICT_COLUMNS else key
        for key in summary.keys
    ]
    keys += [f"time // {summary.seconds}"] if summary.seconds else []
    return (
        f"SELECT if(final, NULL, session) AS session, {', '.join(keys)}, max(time) AS time, {SUMS} "
        f"FROM {selected.rows(name)} WHERE {summary.condition} GROUP BY ALL"
    )
