"""The topology in one process: each stage's output goes straight to the next.

Between intake and the visitors stage stands the log's clock. Requests that it has yet to decide on
wait here, and the others go on with its time.
"""

import time
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from msgspec import Struct, field, structs

from footfall.models.request import Requests
from footfall.models.time import END_OF_TIME, Clock, Tolerance
from footfall.models.traffic.campaigns import GroupKey, Label
from footfall.streams.decisions import Decisions
from footfall.streams.migrations.state import migrate
from footfall.streams.retraining import Retraining
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Reconfigurable, Stream
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.stages.rules import Rules
from footfall.streams.stages.traffic import Traffic
from footfall.streams.stages.visitors import Visitors
from footfall.streams.state.book import StoredBook
from footfall.streams.state.store import Store
from footfall.streams.topology import TOPOLOGY, Place

# Is given every output of every stage. A checkpoint may be made when it gets Stream.PAUSE.
Sink = Callable[[Stream, list[Any] | int], None]


class Undecided(Struct):
    requests: Requests = field(default_factory=lambda: Requests.of([]))


class Pipeline:
    """It also serves as the global tables."""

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
        self.labels: dict[GroupKey, Label] = {}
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
        self.rules = cast(Rules, stages[Stream.RULE_UPDATES])
        self.traffic = cast(Traffic, stages[Stream.TRAFFIC])
        self._training = cast(Retraining, stages[Stream.EXAMPLES])
        self.model = self._training.model
        self.labels.clear()
        self.labels.update(self.traffic.labels)

    @property
    def latest(self) -> int:
        """The log's time, as far as it can be guessed. 0 before the first line."""
        return self.clock.latest(self._tolerance, time.time())

    def migrate(self) -> None:
        """Bring an older release's state up to date. Call it before anything else."""
        for stage in reversed(self._stages.values()):  # each is ready before it is sent anything
            self.deliver(migrate(stage, self._place, self._hold))

    def reconfigure(self, settings: Settings) -> None:
        self._place = self._place._replace(settings=settings)
        for stage in self._stages.values():
            if isinstance(stage, Reconfigurable):
                stage.reconfigure(settings)

    def read(self, batch: list[Lines]) -> None:
        self.deliver(self.intake.process(batch))

    def feed(self, requests: Requests) -> None:
        undecided = self.undecided
        let_in = len(self.clock.undecided) - len(undecided.requests)  # on a guess
        clocks = self.clock.advance(requests.time.tolist(), self._tolerance, time.time())
        if len(undecided.requests):
            requests = Requests.joined([undecided.requests, requests])
        undecided.requests = requests
        self._let_in(clocks[let_in:], is_certain=True)

    def drain(self, *, is_end: bool = False) -> None:
        """Go on past the leaps that are likely, since no line comes for now to confirm them."""
        let_in = len(self.clock.undecided) - len(self.undecided.requests)
        self._let_in(self.clock.guess(self._tolerance, time.time(), is_end=is_end)[let_in:])

    def conclude(self, *, is_end: bool = True) -> None:
        """Hold nothing back. At its `is_end`, the log's last leaps are believed more readily."""
        self.drain(is_end=is_end)
        guessed = self.clock.guess(self._tolerance, time.time(), is_end=is_end)
        self._let_in([max(guessed, default=self.clock.now)] * len(self.undecided.requests))

    def tick(self, quiet: int) -> None:
        """A live source has said nothing for `quiet` seconds."""
        self.conclude(is_end=False)
        self.deliver(self.visitors.on_watermark(self.latest + quiet - self._sessions.lateness))

    def flush(self) -> None:
        self.conclude()
        self.deliver(self.visitors.on_watermark(END_OF_TIME))

    def close(self) -> None:
        self._training.close()

    def deliver(self, outputs: Iterable[Output]) -> None:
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
            elif stream is Stream.LABELS:
                self.labels.clear()
                self.labels.update(self.traffic.labels)

    def _hold(self, requests: Requests) -> None:
        """Take back requests that the clock has seen. All but those it is undecided on go in."""
        waiting = self.undecided.requests = Requests.joined([self.undecided.requests, requests])
        decided = waiting.time[: max(0, len(waiting) - len(self.clock.undecided))]
        earliest = self.visitors.progress.watermark + self._sessions.lateness
        clocks = np.maximum.accumulate(decided.clip(earliest, self.clock.now))
        self._let_in(clocks.tolist(), is_certain=True)

    def _let_in(self, clocks: list[int], *, is_certain: bool = False) -> None:
        """Pass on the first undecided requests, at these times. A guess makes no line late."""
        waiting, clock = self.undecided.requests, np.array(clocks, np.int64)
        watermark = self._sessions.watermark(clock if is_certain else clock.clip(0, self.clock.now))
        self.undecided.requests = waiting[len(clock) :].compact()
        times = {"clock": clock, "watermark": watermark, "closing": self._sessions.watermark(clock)}
        requests = structs.replace(waiting[: len(clock)], **times)
        self.deliver(self.visitors.process([requests]))
