"""Driving the pipeline from sources to output files, with checkpoints."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from footfall.models.clock import future_warning
from footfall.models.records import Alert, Prediction, Record
from footfall.streams.database import Database
from footfall.streams.embedded.aide import Aide
from footfall.streams.embedded.outputs import Outputs
from footfall.streams.embedded.pipeline import Pipeline
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.sources.files import Growth
from footfall.streams.stages.intake import Intake, Lines, Taken
from footfall.streams.store import Store
from footfall.streams.summary import Status, Summary
from footfall.streams.view import View

# The most work that a crash repeats, and about how long changed state waits in memory.
CHECKPOINT_SECONDS = 2.0
# Nobody waits for the answers of a log that has an end, and what stays in memory is not read back.
FINITE_CHECKPOINT_SECONDS = 30.0
# However quickly they came, this many changed entries go to the disk, which bounds memory.
MOST_UNSAVED = 100_000
# A log that has an end and goes on for this long is worth starting a second process for.
AIDE_REQUESTS = 20_000


class Runner:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        out: Path | None = None,
        *,
        append: bool = False,
        warn: Callable[[str], None] = lambda _: None,
        notify: Callable[[Alert], None] = lambda _: None,
    ) -> None:
        self.summary = Summary()
        self.view = View.of_run(database, settings)
        self.status = Status(ready=True, view=self.view)
        self._database = database
        self._settings = settings
        self._store = Store(database)
        self._warn = warn
        self._notify = notify
        self._intake = Intake(settings, warn)
        self._heard = time.monotonic()
        self._is_finite = self._saw_the_future = False
        self._aide: Aide | None = None
        self.pipeline = Pipeline(self._store, settings, self._emit, self._checkpoint_if_due)
        self.pipeline.watchers.append(lambda settled: self.summary.close(settled.closed))
        self.outputs = Outputs(out, settings.outputs.records, self._store, append=append)
        self._late_before = self.pipeline.visitors.progress.late
        self._checkpoint()

    def open(self, inputs: Inputs, growth: Growth = Growth.FINISHED) -> Feed:
        """A feed whose positions are committed with the state. Give `take` each of its batches."""
        size = self._settings.input.batch_bytes
        feed = Feed(inputs, self._store, self._intake, size, self._warn, growth)
        self._is_finite = not feed.is_live
        return feed

    def take(self, batch: list[Lines]) -> None:
        """An empty batch is a quiet moment."""
        self._follow_rotation()
        if not batch:
            self.pipeline.tick(int(time.monotonic() - self._heard))
        elif taken := self._aide.swap(batch) if self._aide else self._intake.take(batch):
            self._queue(taken)
            self.pipeline.work()
        self.outputs.flush()
        self._update_status()
        self._checkpoint_if_due()
        if self._is_finite and not self._aide and self.summary.requests >= AIDE_REQUESTS:
            self._checkpoint()
            self._aide = self.pipeline.site = Aide(self._database, self._settings)

    def finish(self, *, flush: bool) -> None:
        self._follow_rotation()
        self._catch_up()
        self.pipeline.drain()
        self._intake.advise()
        if flush:
            self.pipeline.flush()
        if not self.summary.rejects:
            self.outputs.replace_old()
        self._checkpoint(final=True)

    def close(self) -> None:
        if self._aide:
            self._aide.close()
        self.pipeline.close()
        self.outputs.close()

    def _queue(self, taken: Taken) -> None:
        self.summary.read(len(taken.requests), taken.rejects)
        self._emit(taken.rejects)
        self.pipeline.site.take([taken.flow])
        if taken.requests:
            self.outputs.replace_old()
            self.pipeline.queue(taken.requests)
            self._heard = time.monotonic()
        if not self._saw_the_future and (warning := future_warning(taken.requests, time.time())):
            self._saw_the_future = True
            self._warn(warning)

    def _catch_up(self) -> None:
        """The positions in the store are already past the batch that the aide has."""
        if self._aide and (taken := self._aide.swap([])):
            self._queue(taken)

    def _emit(self, records: Sequence[Record]) -> None:
        if records:
            self.outputs.write(records)
            if isinstance(records[0], Prediction):
                self.summary.predictions += len(records)
            elif isinstance(records[0], Alert):
                for alert in cast(Sequence[Alert], records):
                    self.summary.alert(alert)
                    self._notify(alert)

    def _follow_rotation(self) -> None:
        """No whole checkpoint fits here: the positions in the store are past the coming batch."""
        if (lengths := self.outputs.reopen_rotated()) is not None:
            self._database.commit(lengths)
            self._checkpointed = -math.inf  # until then, a crash repeats records of the old file

    def _checkpoint_if_due(self) -> None:
        interval = FINITE_CHECKPOINT_SECONDS if self._is_finite else CHECKPOINT_SECONDS
        if time.monotonic() - self._checkpointed >= interval or self._store.unsaved >= MOST_UNSAVED:
            self._checkpoint()

    def _checkpoint(self, *, final: bool = False) -> None:
        """Why a crash at any moment loses nothing and repeats nothing:

        1. The output files are made durable, and their lengths join the state.
        2. The state, those lengths and the position in each input go to RocksDB in one write.

        Step 2 is the commit. A restart cuts the files back to the committed lengths and reads on
        from the committed positions. The stages are deterministic, so it writes the same bytes.
        """
        self._catch_up()
        self.outputs.mark(final=final)
        aide, store = self._aide, self._store
        self._database.commit(aide.changes_with(store) if aide else store.changes())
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
        status.rule_count, status.model = pipeline.rules.rule_count, pipeline.visitors.model
        status.evicted = self._store.evicted | (self._aide.evicted if self._aide else {})
