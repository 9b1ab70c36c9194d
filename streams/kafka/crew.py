"""The tasks of one stage that a worker owns."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from aiokafka.errors import KafkaError

from footfall.streams.directory import shelve
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.task import Task

T = TypeVar("T", bound=Task)

log = logging.getLogger(__name__)


class Crew(Generic[T]):
    def __init__(
        self,
        kind: type[T],
        context: WorkerContext,
        group: str,
        admission: Awaitable[None] | None = None,
        **more: Any,
    ) -> None:
        """No task opens before `admission`. `more` are further arguments for this kind of task."""
        self._admission = admission
        self.topic = context.partition(kind.source).topic
        self.stage = kind.stage
        self.tasks: dict[int, T] = {}
        self._owned: set[int] = set()
        self._folders = [
            context.directory / kind.name_of(number)
            for number in range(context.partitions[kind.source])
        ]
        self._new: Callable[[int], T] = partial(kind, context, group=group, **more)
        self._turn = asyncio.Lock()
        self._broken = False

    @property
    def ready(self) -> bool:
        return self._owned <= self.tasks.keys()

    async def lag(self, consumer: Any) -> int:
        """The messages that wait, as far as the consumer of its topic knows."""
        lag = 0
        for task in list(self.tasks.values()):
            with suppress(KafkaError, AssertionError):  # the partition is being handed over
                # Transactions leave markers, which take offsets and never reach the task.
                is_busy = self._turn.locked()
                done = task.ledger.offset if is_busy else await consumer.position(task.input)
                lag += max(0, (consumer.highwater(task.input) or 0) - (done or 0))
        return lag

    def assign(self, partitions: Iterable[tuple[str, int]]) -> None:
        self._owned = {number for topic, number in partitions if topic == self.topic}
        for number, folder in enumerate(self._folders):
            if number not in self._owned and number not in self.tasks:
                shelve(folder)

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
        if self._admission:
            await self._admission
        task = self._new(number)
        await task.open()
        self.tasks[number] = task
        log.info("running %s from offset %d", task.name, task.ledger.offset)
