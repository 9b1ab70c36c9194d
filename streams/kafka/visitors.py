"""The visitors task: requests from every raw partition in, merged by time."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from msgspec import msgpack

from footfall.models.clock import END_OF_TIME, MINUTE
from footfall.models.requests import Request
from footfall.models.traffic.minutes import Minute
from footfall.streams.kafka.broadcasts import Broadcasts
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.horizon import Horizon
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.task import Task
from footfall.streams.stages.settled import Settled
from footfall.streams.stages.site import shared_out
from footfall.streams.stages.visitors import Visitors
from footfall.streams.store import Store
from footfall.streams.timeline import Timeline

# Held requests are released this many at a time, with a checkpoint between, which bounds memory.
RELEASE_REQUESTS = 50_000

_decode_requests = msgpack.Decoder(list[Request]).decode


class VisitorsTask(Task):
    stage = "visitors"
    source = "requests"

    def __init__(
        self, context: WorkerContext, number: int, group: str, broadcasts: Broadcasts
    ) -> None:
        super().__init__(context, number, group)
        self._broadcasts = broadcasts

    def restore(self, store: Store) -> None:
        settings, broadcasts = self.context.settings, self._broadcasts
        self._lateness, self._step = settings.sessions.lateness, settings.sessions.step
        self._idle_timeout = settings.kafka.idle_timeout
        self.visitors = Visitors(
            store, settings, broadcasts.book.reader, broadcasts.signs, broadcasts.model
        )
        self.horizon = store.cell("horizon", Horizon)
        self._held = Timeline(store, "held", list[Request])
        self._resumed = False
        self._minutes: list[Minute] = []  # for the next report
        self._reported: Progress | None = None

    async def handle(self, messages: Sequence[Any]) -> None:
        self.visitors.model = self._broadcasts.model
        if not self._resumed:  # the last checkpoint may have come in the middle of a release
            self._resumed = True
            await self._move_on()
        for message in messages:
            if pack := self.unpack(message):
                self._take(_decode_requests(pack.items))
                if pack.progress:
                    self.horizon.report(pack.sender, pack.progress, self._idle_timeout, time.time())
                    await self._move_on()

    def _take(self, requests: list[Request]) -> None:
        """Requests that are ahead of the slowest source wait for it, on disk if need be."""
        limit = self.horizon.likely() + self._lateness
        if (first := self._held.first()) is not None:
            limit = min(limit, first)
        due = []
        ahead: defaultdict[int, list[Request]] = defaultdict(list)
        for request in requests:
            if request.time < limit:
                due.append(request)
            else:
                ahead[request.time - request.time % self._step].append(request)
        for slot, held in ahead.items():
            self._held.add(slot, held)
        self._arrive(due)

    async def _move_on(self) -> None:
        horizon = self.horizon
        flush = horizon.flush_due()
        until = END_OF_TIME if flush else horizon.quiet_until()
        await self._release(max(horizon.likely() + self._lateness, until or 0))
        await self._follow(self.visitors.advance(horizon.certain() - self._lateness))
        if until:
            await self._follow(self.visitors.settle(until - self._lateness))
        horizon.flushed = flush or horizon.flushed
        self._report(until - self._lateness if until and not flush else 0)

    async def _release(self, limit: int) -> None:
        released: list[Request] = []
        while (slot := self._held.first()) is not None and slot <= limit:
            if len(released) >= RELEASE_REQUESTS:
                self._arrive(released)
                now = min(slot, self.horizon.certain())
                await self._follow(self.visitors.advance(now - self._lateness))
                self._report()
                await self.checkpoint()
                released = []
            released += sorted(self._held.pop(), key=attrgetter("time"))
        self._arrive(released)

    def _arrive(self, requests: list[Request]) -> None:
        if requests:
            summary, late = self.context.summary, self.visitors.progress.late
            predictions = self.visitors.arrive(requests)
            summary.predictions += len(predictions)
            summary.late += self.visitors.progress.late - late
            self.emit(predictions)

    def _report(self, quiet_until: int = 0) -> None:
        """The traffic task waits for every partition, so it hears of empty minutes too."""
        now, latest = self.visitors.progress.watermark, quiet_until - quiet_until % self._step
        progress = Progress(
            now=now - now % MINUTE,
            latest=latest - latest % MINUTE,
            flush=self.horizon.flushed,
            peers=self.context.partitions["requests"],
        )
        if self._minutes or progress != self._reported:
            self.forward(self.context.partition("minutes"), self._minutes, progress)
            self._minutes, self._reported = [], progress

    async def _follow(self, parts: Iterator[Settled]) -> None:
        for settled in parts:
            self._pass_on(settled)
            if not settled.is_last:
                self.forward(self.context.partition("minutes"), self._minutes, None)
                self._minutes = []
                await self.checkpoint()

    def _pass_on(self, settled: Settled) -> None:
        self._minutes += settled.minutes
        self.emit(settled.verdicts)
        closed = settled.closed
        self.emit([session.record() for session in closed])
        self.context.summary.close(closed)
        teaches = self.context.settings.kafka.teaches(self.number)
        news = settled.news if teaches else settled.counts
        for number, share in enumerate(shared_out(news, self.context.partitions["news"])):
            self._tell("news", share, number)
        if teaches:
            self._tell("examples", settled.examples)
            self._tell("lessons", settled.lessons)

    def _tell(self, name: str, items: Sequence[object], number: int = 0) -> None:
        if items:
            progress = Progress(now=self.horizon.certain())
            self.forward(self.context.partition(name, number), items, progress)
