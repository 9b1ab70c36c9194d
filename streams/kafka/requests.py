"""The input of a visitors task: the requests of every raw partition, merged by time.

A session is named after its request that is released first, and a task that starts again must give
the same ids. So requests are released after each batch, wherever a fetch ends. Only the work on
them waits: for the rest of the fetch, and in a backlog for the rule book (see `pace.py`).
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import numpy as np
from msgspec import Struct, structs

from footfall.models.request import Requests
from footfall.models.time import END_OF_TIME, MINUTE
from footfall.streams.kafka.global_tables import ReplicatedTables
from footfall.streams.kafka.inputs import Input, Outputs
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.pace import MOST_LEAD, Pace
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.migrations.state import migrate
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.visitors import Visitors
from footfall.streams.state.ttl import TimerQueue
from footfall.streams.topology import Node, Place

# Released requests are worked on once there are this many, which bounds memory.
RELEASE_REQUESTS = 50_000


class _Released(Struct):
    clock: int = 0


class _TooFarAheadError(Exception):
    """Stops the work with its state whole, to go on later as it would after a restart."""


class RequestInput(Input):
    """Holds requests until every source has passed them, and releases them in order."""

    stage: Visitors
    cell = "horizon"  # as released

    def __init__(self, node: Node, place: Place, context: WorkerContext) -> None:
        super().__init__(node, place, context)
        self._settings, self._summary = place.settings, context.summary
        self._held = TimerQueue(place.store, "held.v2", list[Requests])  # by their earliest time
        self._released = place.store.cell("released", _Released)
        self._ready: list[Requests] = []  # released; empty at every checkpoint
        self._queued = TimerQueue(place.store, "queued", list[Requests])  # released, in pieces
        self._pace, self._tables = Pace(place.settings), cast(ReplicatedTables, place.tables)
        self._covered = 0  # every request before this clock has been released
        self._stopped_at = 0  # the clock of the request that waits for the rule book
        self._minutes_until = 0  # all that end by then have been sent
        self._reported: Progress | None = None
        self._stage_clock = 0  # the clock that the stage was last advanced to
        self._has_resumed = False

    @property
    def now(self) -> int:
        return min(self._released.clock, self._stopped_at or END_OF_TIME)

    @property
    def is_waiting(self) -> bool:
        return bool(self._stopped_at)

    def take(self, batches: Iterable[Any]) -> Outputs:
        idle_timeout = self._settings.kafka.idle_timeout
        with suppress(_TooFarAheadError):
            yield from self._resume()
            for sender, items, progress in batches:
                for requests in items:
                    self._hold(requests)
                if progress:
                    self.watermarks.report(sender, progress, idle_timeout, time.time())
                if self.watermarks.flush_due() or self.watermarks.quiet_until():
                    yield from self._advance()
                else:
                    yield from self._release_all(0)
            yield from self._advance()

    def on_timer(self) -> Outputs:
        with suppress(_TooFarAheadError):
            yield from self._resume()

    def migrate(self) -> Outputs:
        return migrate(self.stage, self.place, self._hold)

    def _resume(self) -> Outputs:
        if not self._has_resumed:  # the last checkpoint may have come in the middle of a release
            self._stopped_at = 0
            yield from self._work()
            yield from self._advance()
            self._has_resumed = True

    def _hold(self, requests: Requests) -> None:
        """Keep requests until the slowest source reaches them, on disk if need be."""
        if len(requests):
            self._held.add(int(requests.time.min()), [requests])

    def _advance(self) -> Outputs:
        watermarks = self.watermarks
        flush, quiet_until = watermarks.flush_due(), watermarks.quiet_until()
        until = END_OF_TIME if flush else quiet_until or 0
        lateness = self._settings.sessions.lateness
        yield from self._release_all(until)
        yield from self._work()
        if (clock := max(self.now, until)) and (until or clock > self._stage_clock):
            self._stage_clock = self.now
            watermark = clock - lateness * (clock < END_OF_TIME)
            yield from self._note_minutes(self.stage.on_watermark(watermark))
        watermarks.flushed = flush or watermarks.flushed
        yield from self._report(self._covered)

        # The traffic task waits for every partition, so it hears of empty minutes too.
        certain = max(0, self.now - lateness)
        progress = Progress(
            now=min(self._minutes_until, certain - certain % MINUTE),
            latest=self._minutes_until if quiet_until and not flush else 0,
            flush=watermarks.flushed,
            peers=self.place.partitions,
        )
        if progress != self._reported:
            self._reported = progress
            yield Stream.TRAFFIC, progress

    def _release_all(self, until: int) -> Outputs:
        """Go as far as all sources have come, or to `until` if that is later."""
        limit = max(self.watermarks.heard() + self._settings.sessions.lateness, until) + 1
        reached = self.watermarks.certain()
        if until == END_OF_TIME:  # every source has sent all that it has
            reached = max(reached, min(self.watermarks.fastest(), int(time.time())))
        while (first := self._held.first()) is not None and first < limit:
            self._ready.append(self._release(limit, reached))
            if sum(map(len, self._ready)) >= RELEASE_REQUESTS:
                yield from self._work()
                yield Stream.PAUSE, []
        self._released.clock = max(self.now, reached)
        self._covered = max(self.now, min(self.watermarks.likely(), limit))

    def _work(self) -> Outputs:
        if self._ready:
            ready, self._ready = Requests.joined(self._ready), []
            # A checkpoint rewrites only the piece that is being worked on.
            for start in range(0, len(ready), MOST_LEAD):
                piece = ready[start : start + MOST_LEAD]
                self._queued.add(start, [piece.compact() if len(piece) < len(ready) else piece])
        if self.stage.backlog.batches:
            yield from self._process([])
        while (slot := self._queued.first()) is not None:
            [piece] = self._queued.pop()
            count = self._pace.admit(piece.clock, self._tables.book_clock)
            if rest := piece[count:]:
                self._queued.add(slot, [rest.compact() if count else piece])
            if count:
                yield from self._process([piece[:count]])
            if rest:
                self._stopped_at, self._has_resumed = max(1, int(rest.clock[0])), False
                yield from self._report(self._stopped_at)
                raise _TooFarAheadError

    def _process(self, batch: list[Requests]) -> Outputs:
        late = self.stage.progress.late
        yield from self._note_minutes(self.stage.process(batch))
        self._summary.late += self.stage.progress.late - late

    def _report(self, clock: int) -> Outputs:
        """Tell the rules task that it has all that the requests before this clock teach."""
        is_due, is_urgent = self._pace.report(clock, is_waiting=self.is_waiting)
        if is_due:
            self.is_urgent |= is_urgent
            yield Stream.RULE_UPDATES, Progress(self.now, clock, peers=self.place.partitions)

    def _note_minutes(self, outputs: Iterable[Output]) -> Outputs:
        for stream, batch in outputs:
            if stream is Stream.TRAFFIC and isinstance(batch, int) and batch < END_OF_TIME:
                self._minutes_until = batch - batch % MINUTE
            yield stream, batch

    def _release(self, limit: int, reached: int) -> Requests:
        """Take the earliest requests before `limit`, in order, each with the time of the log."""
        batches: list[Requests] = []
        size = 0
        while (first := self._held.first()) is not None and first < limit:
            if size >= RELEASE_REQUESTS:
                limit = first
            else:
                batches += (popped := self._held.pop())
                size += sum(map(len, popped))
        for batch in batches:
            if (is_ahead := batch.time >= limit).any():
                self._hold(batch[is_ahead].compact())
        requests = Requests.joined(batches)
        requests = requests[requests.time.argsort(kind="stable")[: np.sum(requests.time < limit)]]
        # Verdicts go by the sources that are being heard. Closing a session needs them all.
        certain = requests.time.clip(self.now, max(self.now, reached))
        clock = np.maximum(certain, np.minimum(requests.time, self.watermarks.likely()))
        self._released.clock = int(certain[-1])
        watermark = self._settings.sessions.watermark(certain)
        return structs.replace(requests, clock=clock, watermark=watermark, closing=watermark)
