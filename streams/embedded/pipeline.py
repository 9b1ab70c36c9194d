"""The stages, chained.

Closed sessions change the rule book and the model, minutes change the signs, and those change what
later lines give. That loop is closed at every step of the log's clock and nowhere else, whatever
the size of a batch.
"""

import time
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from footfall.models.census.notices import Tick
from footfall.models.clock import END_OF_TIME, Clock, Run, Tolerance
from footfall.models.records import Prediction, Record, Verdict
from footfall.models.requests import Request
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.book import StoredBook
from footfall.streams.embedded.aide import Aide
from footfall.streams.retraining import Retraining
from footfall.streams.settings import Settings
from footfall.streams.stages.rules import Rules
from footfall.streams.stages.settled import Settled
from footfall.streams.stages.site import News, Site
from footfall.streams.stages.traffic import Traffic
from footfall.streams.stages.training import Training
from footfall.streams.stages.visitors import Visitors
from footfall.streams.store import Store


class _Queue(Struct):
    """Requests that the position in the input has passed, and the steps of the clock after them."""

    runs: list[Run] = []


class Pipeline:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        emit: Callable[[Sequence[Record]], None],
        pause: Callable[[], None],
    ) -> None:
        """A checkpoint may be made between calls, and within one at each `pause`."""
        self.watchers: list[Callable[[Settled], None]] = []
        self._emit, self._pause = emit, pause
        self._lateness = settings.sessions.lateness
        self._tolerance = Tolerance(settings.sessions.step, self._lateness)
        self.clock = store.cell("clock", Clock)
        self._runs = store.cell("queue", _Queue).runs
        self.book = StoredBook(store.table)
        self._training = Training(store, settings.robots)
        self._retraining = Retraining(store, self._training, settings.robots)
        self.rules = Rules(store, settings.rules)
        self.rules.apply_thresholds()
        self.site: Site | Aide = Site(store, settings)
        self.traffic = Traffic(store, settings.alerts)
        self.visitors = Visitors(
            store, settings, self.book.reader, self.traffic.signs, self._retraining.model
        )
        self._predictions: list[Prediction] = []
        self._verdicts: list[Verdict] = []
        self._closed: list[ClosedSession] = []
        self._news: list[News] = []

    @property
    def latest(self) -> int:
        """The log's time, as far as it can be guessed. 0 before the first line."""
        return self.clock.latest(self._tolerance, time.time())

    def feed(self, requests: list[Request]) -> None:
        self.queue(requests)
        self.work()

    def queue(self, requests: list[Request]) -> None:
        guessed = self._guessed
        held = self._runs.pop()[0] if self._runs and self.clock.undecided else []
        for run, now in self.clock.cut(held, requests, self._tolerance, time.time()):
            if now in guessed and not run:  # that step is taken, all but this
                self.visitors.raise_watermark(now - self._lateness)
            else:
                self._runs.append((run, now))

    def work(self) -> None:
        """Through all that is queued, but for a last run that the clock has yet to decide on."""
        while len(self._runs) > bool(self.clock.undecided):
            run, now = self._runs[0]
            self._predictions += self.visitors.arrive(run)
            run.clear()
            if now is not None:
                self._move(self.visitors.advance(now - self._lateness), now - self._lateness)
                self._refresh(now)
            del self._runs[0]
        self._publish()

    def drain(self, *, is_end: bool = False) -> None:
        """Go on past the leaps that are likely, since no line comes for now to confirm them."""
        self.work()
        if held := self._held:
            guessed = self._guessed
            *runs, _ = self.clock.guess(held, self._tolerance, time.time(), is_end=is_end)
            for run, now in runs:
                self._predictions += self.visitors.arrive(run)
                del held[: len(run)]
                if now is not None and now not in guessed:
                    self._wait_until(now)
            self._publish()

    def tick(self, quiet: int) -> None:
        """A live source has said nothing for `quiet` seconds."""
        self.drain()
        self._let_in_the_rest()
        self._wait_until(self.latest + quiet)
        self._publish()

    def conclude(self) -> None:
        """The log ends here, as far as anybody knows, so nothing is held back."""
        self.drain(is_end=True)
        self._let_in_the_rest()
        self._publish()

    def flush(self) -> None:
        self.conclude()
        self._move(self.visitors.settle(END_OF_TIME), END_OF_TIME)
        self._publish()

    def close(self) -> None:
        self._retraining.close()

    @property
    def _held(self) -> list[Request]:
        """The requests that wait for the clock to decide."""
        return self._runs[-1][0] if self._runs and self.clock.undecided else []

    @property
    def _guessed(self) -> set[int]:
        """The times of the undecided requests that were let in all the same."""
        undecided = self.clock.undecided
        return set(undecided[: len(undecided) - len(self._held)])

    def _let_in_the_rest(self) -> None:
        self._predictions += self.visitors.arrive(self._held)
        self._held.clear()

    def _wait_until(self, now: int) -> None:
        """Like a step of the clock, but it makes no line late."""
        self._move(self.visitors.settle(now - self._lateness), now - self._lateness)
        self._refresh(now)

    def _move(self, parts: Iterator[Settled], until: int) -> None:
        for settled in parts:
            self._learn(settled, until if settled.is_last else 0)
            if not settled.is_last:
                self._refresh_book(min(until, self.clock.now))
                self._publish()
                self._pause()

    def _learn(self, settled: Settled, until: int) -> None:
        self._emit(self.traffic.take(settled.minutes, until).alerts)
        self.rules.learn(settled.lessons)
        self._training.add(settled.examples)
        for watcher in self.watchers:
            watcher(settled)
        now = self.clock.now if until == END_OF_TIME else until
        self._news += [*settled.news, Tick(now)]
        self._verdicts += settled.verdicts
        self._closed += settled.closed

    def _refresh(self, now: int) -> None:
        self._refresh_book(now)
        self._retraining.step(now, reproducible=True)
        self.visitors.model = self._retraining.model

    def _refresh_book(self, now: int) -> None:
        self.rules.expire(now)
        if self.rules.due(now):
            self.book.update(self.rules.rethreshold(now))

    def _publish(self) -> None:
        """What no later line depends on waits for the end of the batch, where it costs less."""
        self._emit(self._predictions)
        self._emit(self._verdicts)
        self._emit([session.record() for session in self._closed])
        self.site.take(self._news)
        self._predictions, self._verdicts, self._closed, self._news = [], [], [], []
