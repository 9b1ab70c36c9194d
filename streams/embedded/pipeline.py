"""The topology in one process: each stage's output goes straight to the next.

The log's clock stands between intake and the visitors stage. After a leap in time, requests wait
here until later lines confirm or refute it. The others are stamped with the clock and go on.
"""

import time
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from msgspec import Struct, field, structs

from footfall.models.request import Requests
from footfall.models.time import END_OF_TIME, Clock, Tolerance
from footfall.streams.decisions import Decisions
from footfall.streams.migrations.state import migrate
from footfall.streams.retraining import Retraining
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, StoredBook, Stream
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.stages.traffic import Traffic
from footfall.streams.stages.visitors import Visitors
from footfall.streams.state.store import Store
from footfall.streams.topology import TOPOLOGY, Place

# Gets every output of every stage. A checkpoint may be made when it gets Stream.PAUSE.
Sink = Callable[[Stream, list[Any] | int], None]


class Undecided(Struct):
    """The requests that wait for the clock."""

    requests: Requests = field(default_factory=lambda: Requests.of([]))


class Pipeline:
    """The stages, chained. It also serves as their global tables."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        sink: Sink,
        warn: Callable[[str], None] = lambda _: None,
        decisions: Decisions | None = None,
    ) -> None:
        self._sink, self._sessions = sink, settings.sessions
        self._tolerance = Tolerance(settings.sessions.step, settings.sessions.lateness)
        self.book = StoredBook(store.table)
        self.decisions = decisions or Decisions()
        self._place = Place(store, settings, self, warn)
        self.intake = cast(Intake, TOPOLOGY[0].build(self._place))
        self.load()

    def load(self) -> None:
        """Build the stages from the last commit. Intake keeps nothing in it, and stays."""
        place = self._place
        self.clock = place.store.cell("clock", Clock)
        self.undecided = place.store.cell("clock.undecided", Undecided)
        stages = {node.input: node.build(place) for node in TOPOLOGY[1:]}
        self._stages = {Stream.LINES: self.intake, **stages}
        self.visitors = cast(Visitors, stages[Stream.REQUESTS])
        self.rules = cast(RuleMiner, stages[Stream.RULE_UPDATES])
        self.traffic = cast(Traffic, stages[Stream.TRAFFIC])
        self._training = cast(Retraining, stages[Stream.EXAMPLES])
        self.model = self._training.model
        self.labels = self.traffic.labels

    @property
    def latest(self) -> int:
        """The log's time, as far as it can be guessed. 0 before the first line."""
        return self.clock.latest(self._tolerance, time.time())

    @property
    def _released_early(self) -> int:
        return len(self.clock.undecided) - len(self.undecided.requests)

    def migrate(self) -> None:
        """Bring an older release's state up to date. Call it before anything else."""
        for stage in reversed(self._stages.values()):  # each is ready before it is sent anything
            self.deliver(migrate(stage, self._place, self._hold))

    def reconfigure(self, settings: Settings) -> None:
        self._place = self._place._replace(settings=settings)
        for stage in self._stages.values():
            stage.reconfigure(settings)

    def read(self, batch: list[Lines]) -> None:
        self.deliver(self.intake.process(batch))

    def feed(self, requests: Requests) -> None:
        """Advance the clock through some requests, and release those that it has decided."""
        undecided, done = self.undecided, self._released_early
        clocks = self.clock.advance(requests.time.tolist(), self._tolerance, time.time())
        if len(undecided.requests):
            requests = Requests.joined([undecided.requests, requests])
        undecided.requests = requests
        self._release(clocks[done:], is_certain=True)

    def drain(self, *, is_end: bool = False) -> int:
        """Release the requests after a likely leap without confirmation. Gives the guessed time."""
        clocks = self.clock.guess(self._tolerance, time.time(), is_end=is_end)
        self._release(clocks[self._released_early :])
        return max(clocks, default=self.clock.now)

    def conclude(self, *, is_end: bool = True) -> None:
        """Release every waiting request. At the log's end, leaps are believed more readily."""
        now = self.drain(is_end=is_end)
        self._release([now] * len(self.undecided.requests))

    def tick(self, quiet: int) -> None:
        """Advance the clock after a live source has been silent for `quiet` seconds."""
        self.conclude(is_end=False)
        self.deliver(self.visitors.on_watermark(self.latest + quiet - self._sessions.lateness))

    def flush(self) -> None:
        """Close every session."""
        self.conclude()
        self.deliver(self.visitors.on_watermark(END_OF_TIME))

    def close(self) -> None:
        self._training.close()

    def deliver(self, outputs: Iterable[Output]) -> None:
        """Hand each output to the sink, and then to its stage or global table."""
        for stream, batch in outputs:
            self._sink(stream, batch)
            if isinstance(batch, int):
                if stage := self._stages.get(stream):
                    self.deliver(stage.on_watermark(batch))
            elif stream is Stream.REQUESTS:
                for requests in batch:
                    self.feed(requests)
            elif stage := self._stages.get(stream):
                self.deliver(stage.process(batch))
            elif stream is Stream.RULE_BOOK:
                self.book.update(*batch)
            elif stream is Stream.MODEL:
                [self.model] = batch

    def _hold(self, requests: Requests) -> None:
        """Take migrated requests that the clock has seen, and release the decided ones."""
        waiting = self.undecided.requests = Requests.joined([self.undecided.requests, requests])
        decided = waiting.time[: max(0, len(waiting) - len(self.clock.undecided))]
        earliest = self.visitors.progress.watermark + self._sessions.lateness
        clocks = np.maximum.accumulate(decided.clip(earliest, self.clock.now))
        self._release(clocks.tolist(), is_certain=True)

    def _release(self, clocks: list[int], *, is_certain: bool = False) -> None:
        """Pass on the first undecided requests, at these times. A guess makes no line late."""
        waiting, clock = self.undecided.requests, np.array(clocks, np.int64)
        watermark = self._sessions.watermark(clock if is_certain else clock.clip(0, self.clock.now))
        self.undecided.requests = waiting[len(clock) :].compact()
        times = {"clock": clock, "watermark": watermark, "closing": self._sessions.watermark(clock)}
        requests = structs.replace(waiting[: len(clock)], **times)
        self.deliver(self.visitors.process([requests]))
