"""How the batches on a task's input become calls of its stage, and what moves its clock."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from footfall.models.errors import FootfallError
from footfall.models.links.suggestions import suggestions
from footfall.models.records import Suggestion
from footfall.models.time import END_OF_TIME
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.watermarks import Watermarks
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.migrations.state import migrate
from footfall.streams.retraining import Retraining
from footfall.streams.stages.base import Stream
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.stages.site import SiteStage
from footfall.streams.topology import Node, Place

# A stage's outputs. A Progress among them goes to every partition of its stream at once.
Outputs = Iterator[tuple[Stream, list[Any] | int | Progress]]

log = logging.getLogger(__name__)


class Received(NamedTuple):
    """A decoded batch."""

    sender: int
    items: list[Any]
    progress: Progress | None


class Input:
    """Feeds a stage. Its clock is the fastest sender's, and runs on while none is heard."""

    cell = "reports"
    quiet_step = 1  # seconds by which the clock then runs on, or 0 if it does not

    def __init__(self, node: Node, place: Place, context: WorkerContext) -> None:
        self.stage, self.place = node.build(place), place
        self.watermarks = place.store.cell(self.cell, Watermarks)
        self._heard_at = time.monotonic()
        self.is_urgent = False  # another task may be waiting for this one's next checkpoint

    @property
    def now(self) -> int:
        return self.watermarks.fastest()

    @property
    def is_waiting(self) -> bool:
        """Whether it has stopped before the end of what it was given, and takes no more for now."""
        return False

    @property
    def quiet_seconds(self) -> int:
        return int(time.monotonic() - self._heard_at)

    def take(self, batches: Iterable[Any]) -> Outputs:
        """Work through all that was fetched."""
        for sender, items, progress in batches:
            yield from self.stage.process(items)
            if progress:
                self.watermarks.report(sender, progress)
                self._heard_at = time.monotonic()
                yield from self._on_progress()

    def on_timer(self) -> Outputs:
        if step := self.quiet_step:
            quiet = self.quiet_seconds // step * step
            yield from self.stage.on_watermark(self.now and self.now + quiet)

    def migrate(self) -> Outputs:
        return migrate(self.stage, self.place, None)

    def close(self) -> None:
        pass

    def _on_progress(self) -> Outputs:
        yield from ()


class TrainingInput(Input):
    """The input of the training task, which may have a subprocess to end."""

    stage: Retraining

    def close(self) -> None:
        self.stage.close()


class _BookClock(Struct):
    clocks: dict[int, int] = {}  # up to which each visitors task has sent all its updates
    published: int = 0  # the book's clock


class RulesInput(Input):
    """The rules task's input, which publishes the book when the slowest sender moves on."""

    stage: RuleMiner

    def __init__(self, node: Node, place: Place, context: WorkerContext) -> None:
        super().__init__(node, place, context)
        self._book = place.store.cell("taught", _BookClock)
        self._senders = range(context.partitions[Stream.REQUESTS])

    def take(self, batches: Iterable[Any]) -> Outputs:
        book = self._book
        for batch in batches:
            yield from super().take([batch])
            if batch.progress and batch.progress.latest:
                book.clocks[batch.sender] = batch.progress.latest
        clock = min(book.clocks.get(sender, 0) for sender in self._senders)
        if abs(clock - book.published) >= self.place.settings.rules.refresh:
            book.published, self.is_urgent = clock, True
            yield Stream.RULE_BOOK, [self.stage.rethreshold(self.now)]
            yield Stream.RULE_BOOK, clock


class TrafficInput(Input):
    """The traffic task's input. A minute needs every partition, so the slowest sets the clock."""

    quiet_step = 0

    def _on_progress(self) -> Outputs:
        until = self.watermarks.complete()
        if flush := self.watermarks.flush_due():
            self.watermarks.flushed, until = flush, END_OF_TIME
        yield from self.stage.on_watermark(until)


class _SuggestionProgress(Struct):
    batches: int = field(default=0, name="packs")
    published: int = 0  # the batches that the last suggestions took in


class SiteInput(Input):
    """A site task's input, which has a thread suggest links from the last commit now and then."""

    stage: SiteStage
    quiet_step = 60  # the site stores its clock, so each step is a write

    def __init__(self, node: Node, place: Place, context: WorkerContext) -> None:
        super().__init__(node, place, context)
        self._has_map = place.number == 0
        self._count = place.store.cell("site", _SuggestionProgress)
        self._committed = self._taken = self._count.batches
        self._began = time.monotonic()
        self._job: asyncio.Task[list[Suggestion]] | None = None

    def on_timer(self) -> Outputs:
        yield from super().on_timer()
        settings = self.place.settings
        if self._job and self._job.done():
            try:
                yield Stream.LINKS, self._job.result()
            except FootfallError as error:
                log.warning("no links can be suggested: %s", error)
            self._job, self._count.published = None, self._taken
        is_due = self._has_map and time.monotonic() - self._began >= settings.links.interval
        if is_due and not self._job and self._committed > self._count.published:
            self._began, self._taken = time.monotonic(), self._committed
            arguments = self.stage.map.surveys(), settings.ants, settings.links.top
            self._job = asyncio.create_task(asyncio.to_thread(suggestions, *arguments))
        self._committed = self._count.batches  # a checkpoint follows

    def _on_progress(self) -> Outputs:
        self._count.batches += 1
        yield from self.stage.on_watermark(self.now)
