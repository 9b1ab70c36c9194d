"""The tasks of one stage that this worker owns."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Generic, TypeVar

from footfall.streams.kafka.task import Task, WorkerContext

T = TypeVar("T", bound=Task)

log = logging.getLogger(__name__)


class Crew(Generic[T]):
    def __init__(self, kind: type[T], context: WorkerContext, group: str) -> None:
        self.topic = context.partition(kind.source).topic
        self.stage = kind.stage
        self.tasks: dict[int, T] = {}
        self._owned: set[int] = set()
        self._new = partial(kind, context, group=group)
        self._turn = asyncio.Lock()
        self._broken = False

    @property
    def ready(self) -> bool:
        return self._owned <= self.tasks.keys()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def assign(self, partitions: Iterable[tuple[str, int]]) -> None:
        self._owned = {number for topic, number in partitions if topic == self.topic}

    @asynccontextmanager
    async def working(self) -> AsyncIterator[dict[int, T]]:
        """The open tasks, for one user at a time, so that no checkpoint catches work half done."""
        async with self._turn:
            if self._broken:
                raise asyncio.CancelledError  # whoever broke it reports why
            self._broken = True
            await asyncio.gather(*map(self._open, self._owned - self.tasks.keys()))
            yield self.tasks
            self._broken = False

    async def tend(self) -> None:
        async with self.working() as tasks:
            for task in tasks.values():
                await task.tend()
            await asyncio.gather(*(task.checkpoint() for task in tasks.values()))

    async def release(self) -> None:
        """Checkpoint every task and give it up."""
        self._owned = set()
        async with self.working() as tasks:
            await asyncio.gather(*(task.checkpoint() for task in tasks.values()))
            await asyncio.gather(*(task.close() for task in tasks.values()))
            tasks.clear()

    async def _open(self, number: int) -> None:
        task = self._new(number)
        await task.open()
        self.tasks[number] = task
        log.info("running %s from offset %d", task.name, task.ledger.offset)
