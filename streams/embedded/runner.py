"""Driving the pipeline from sources to output files, with checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from footfall.models.records import Alert
from footfall.streams.archive.reader import ARCHIVE
from footfall.streams.archive.writer import Archive
from footfall.streams.embedded.outputs import Outputs
from footfall.streams.embedded.pipeline import Pipeline
from footfall.streams.erasure.embedded import Eraser
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.sources.log_files import Growth
from footfall.streams.stages.base import Stream, records_in
from footfall.streams.stages.intake import Lines
from footfall.streams.state.database import Database
from footfall.streams.state.directory import raise_format
from footfall.streams.state.store import Store
from footfall.streams.summary import AHEAD_SECONDS, Status, Summary
from footfall.streams.view import StateView

# The most work that a crash repeats, and about how long changed state waits in memory.
CHECKPOINT_SECONDS = 2.0
# Nobody waits for a finished log's answers, and fewer commits mean fewer reads from the disk.
FINITE_CHECKPOINT_SECONDS = 30.0
# However quickly they came, this many changed entries go to the disk, which bounds memory.
MOST_UNSAVED = 100_000
# A source that says nothing for this long has no backlog, however old its last lines were.
CAUGHT_UP_SECONDS = 1
# A followed log may grow by some lines while a batch is worked on, but hardly by this much.
BACKLOG_BYTES = 4 << 20

# The busiest streams, which concern neither the summary nor the files.
_INTERNAL = Stream.TRAFFIC, Stream.RULE_UPDATES, Stream.RULE_BOOK


class Runner:
    """Takes batches of lines through the pipeline, to the output files and the archive."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        out: Path | None = None,
        *,
        append: bool = False,
        warn: Callable[[str], None] = lambda _: None,
        notify: Callable[[Alert], None] = lambda _: None,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        directory = database.path.parent
        self.summary = Summary()
        self.view = StateView.of_run(database, settings, directory)
        self.status = Status(ready=True, view=self.view)
        self._database, self._store = database, Store(database)
        self._warn, self._notify, self._tell = warn, notify, tell
        self._last_request, self._is_finite = time.monotonic(), False
        self._feed: Feed | None = None
        self._newest = 0  # the time of this run's newest line that was not dated in the future
        self.pipeline = Pipeline(self._store, settings, self._receive, warn, self.view.decisions)
        self.outputs = Outputs(out, settings.outputs.records, self._store, append=append)
        self._archive = Archive(self._store, directory / ARCHIVE, settings.archive)
        self._late_before = self.pipeline.visitors.progress.late
        self._checkpointed = time.monotonic()
        raise_format(directory)
        self.pipeline.migrate()
        self._checkpoint()
        self._eraser = Eraser(database, self._store, self._archive)
        self._erase()

    def open(self, inputs: Inputs, growth: Growth = Growth.FINISHED) -> Feed:
        """Open a feed whose positions are committed with the state. Pass `take` its batches."""
        size = self.view.settings.input.batch_bytes
        feed = Feed(inputs, self._store, self.pipeline.intake, size, self._warn, growth)
        self._feed, self._is_finite = feed, not feed.is_live
        return feed

    def take(self, batch: list[Lines]) -> None:
        """Process a batch. An empty one means that the sources are quiet."""
        self._follow_rotation()
        if batch:
            self.pipeline.read(batch)
        else:
            self.pipeline.tick(int(time.monotonic() - self._last_request))
        self.outputs.flush()
        self._update_status()
        self._describe_input(is_quiet=not batch)
        self._checkpoint_if_due()
        self._erase()

    def reconfigure(self, settings: Settings) -> None:
        """Apply reloaded lists, policy and range files."""
        self.pipeline.reconfigure(settings)
        self.view, self.status.settings = self.view._replace(settings=settings), settings
        self._checkpoint()

    def finish(self, *, flush: bool) -> None:
        """Make the last checkpoint. With `flush`, close every session first."""
        self._follow_rotation()
        self.pipeline.drain()
        self.pipeline.deliver([self.pipeline.intake.finish()])
        if flush:
            self.pipeline.flush()
        if not self.summary.rejects:
            self.outputs.replace_old()
        self._archive.await_summaries()
        self._checkpoint(final=True)

    def close(self) -> None:
        self.pipeline.close()
        self.outputs.close()
        self._archive.close()

    def _receive(self, stream: Stream, batch: list[Any] | int) -> None:
        now = self.status.heartbeat = time.time()
        if isinstance(batch, int):
            if stream is Stream.ARCHIVE:
                self._archive.on_watermark(batch)
        elif stream is Stream.PAUSE:
            self._checkpoint_if_due()
        elif stream is Stream.ARCHIVE:
            self._archive.add(batch)
        elif stream is Stream.SCOPES:
            for line in batch:
                self._tell(line)
        elif batch and stream not in _INTERNAL:
            self.summary.add(stream, batch)
            self.outputs.write(records_in(stream, batch))
            if stream is Stream.REQUESTS:
                self.outputs.replace_old()
                self._last_request = time.monotonic()
                newest = self.status.arrivals.note_usable(batch[-1].time, now)
                self._newest = max(self._newest, newest)
            elif stream is Stream.REJECTS:
                self.status.arrivals.note_rejects(len(batch), now)
            elif stream is Stream.ALERTS:
                for alert in batch:
                    self._notify(alert)

    def _erase(self) -> None:
        """Do what `footfall forget` has asked for."""
        if requests := self._eraser.requests():
            self._checkpoint()
            self.pipeline.close()
            self._eraser.erase(requests)
            self.pipeline.load()
            self._update_status()
            self.status.on_erasure()
        self._eraser.answer()

    def _follow_rotation(self) -> None:
        """Reopen rotated outputs. Only their lengths are committed: the positions are ahead."""
        if (lengths := self.outputs.reopen_rotated()) is not None:
            self._database.commit(lengths)
            self._checkpointed = -math.inf  # until then, a crash repeats records of the old file

    def _checkpoint_if_due(self) -> None:
        interval = FINITE_CHECKPOINT_SECONDS if self._is_finite else CHECKPOINT_SECONDS
        if time.monotonic() - self._checkpointed >= interval or self._store.unsaved >= MOST_UNSAVED:
            self._checkpoint()

    def _checkpoint(self, *, final: bool = False) -> None:
        """Commit, so that a crash at any moment loses nothing and repeats nothing.

        1. The output files are made durable, and their lengths join the state.
        2. The archive's new rows join the state, or go to durable files that the state lists.
        3. The state, with the position in each input, goes to RocksDB in one write.

        Step 3 is the commit. A restart cuts the files back to the committed lengths and reads on
        from the committed positions. The stages are deterministic, so it writes the same bytes.
        """
        self.outputs.mark(final=final)
        self._archive.before_commit()
        self._database.commit(self._store.changes())
        self._archive.after_commit()
        self._checkpointed = time.monotonic()
        self.status.checkpointed = time.time()
        self._update_status()

    def _update_status(self) -> None:
        status, pipeline = self.status, self.pipeline
        progress = pipeline.visitors.progress
        self.summary.late = progress.late - self._late_before
        self.summary.open_sessions = status.open_sessions = progress.open_sessions
        status.firing = pipeline.traffic.firing
        status.log_time = pipeline.latest or None
        status.rule_count, status.model = pipeline.rules.rule_count, pipeline.model
        status.evicted = self._store.evicted
        status.heartbeat, status.arrivals.last_line = time.time(), self._last_line() or None

    def _last_line(self) -> int:
        """Give the newest line's time: the clock's, unless a wrong date has moved that ahead."""
        # Counting from the last arrival, a wrong date does not turn right when its time comes.
        limit = (self.status.arrivals.usable or time.time()) + AHEAD_SECONDS
        newest = self.pipeline.clock.newest(limit)
        return self._newest if newest > limit and self._newest else newest

    def _describe_input(self, *, is_quiet: bool) -> None:
        status, feed = self.status, self._feed
        unread = feed.size() - feed.consumed() if feed else 0
        is_behind = self._is_finite or unread >= BACKLOG_BYTES
        status.backlog = f"The log has {unread / 1e6:,.1f} MB yet to be read." if is_behind else ""
        status.lost = feed.lost if feed else ()
        if is_quiet and time.monotonic() - self._last_request >= CAUGHT_UP_SECONDS:
            status.arrivals.old = 0
