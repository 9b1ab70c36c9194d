"""The task manager: the tasks of one stage that this worker owns."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial

from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.streams.kafka.global_tables import ReplicatedTables
from footfall.streams.kafka.task import Task
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.stages.base import Stream
from footfall.streams.state.directory import shelve
from footfall.streams.topology import Node

Positions = Mapping[TopicPartition, tuple[int, int]]  # a consumer's next offset, and the end
Guard = Callable[[Awaitable[None]], Awaitable[None]]  # runs a job whose failure ends the worker

log = logging.getLogger(__name__)


class TaskManager:
    """Opens, locks, checkpoints and releases a stage's tasks."""

    def __init__(
        self,
        node: Node,
        context: WorkerContext,
        tables: ReplicatedTables,
        group: str,
        prepare: Callable[[set[int]], Awaitable[None]] | None = None,
    ) -> None:
        self._prepare = prepare  # takes the numbers of the tasks that are about to be opened
        self.stage, self.topic = node.name, context.partition(node.input).topic
        self.tasks: dict[int, Task] = {}
        self._owned: set[int] = set()
        self._context, self._input = context, node.input
        self._new = partial(Task, node, context, tables, group)
        self._erasures = tables.erasures
        self._checked: object = (
            None  # the erasures that the shelved folders were last checked against
        )
        self._lock = asyncio.Lock()
        self._broken = False
        self._goals: dict[TopicPartition, int] = {}  # where the partitions ended a while ago
        self._goals_set = time.monotonic()

    @property
    def ready(self) -> bool:
        return self._owned <= self.tasks.keys()

    def lag(self, positions: Positions) -> int:
        """Count the messages that wait for these tasks."""
        return sum(max(0, end - offset) for offset, end in self._reached(positions).values())

    def delay(self, positions: Positions) -> float:
        """Tell for how many seconds, at least, some message has waited. Call it regularly.

        Under traffic there always is a lag, so this times the way to where the input once ended.
        """
        reached, now = self._reached(positions), time.monotonic()
        if all(offset >= self._goals.get(each, 0) for each, (offset, _) in reached.items()):
            self._goals, self._goals_set = {each: end for each, (_, end) in reached.items()}, now
        return now - self._goals_set

    def assign(self, partitions: Iterable[tuple[str, int]]) -> None:
        self._owned = {number for topic, number in partitions if topic == self.topic}
        self._checked = None
        for number in range(self._context.partitions[self._input]):
            if number not in self._owned and number not in self.tasks:
                shelve(self._context.directory / f"{self.stage}-{number}")

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[dict[int, Task]]:
        """Open the assigned tasks and lock them, so that no checkpoint catches work half done."""
        async with self._lock:
            if self._broken:
                raise asyncio.CancelledError  # whoever broke it reports why
            self._broken = True
            if (numbers := self._owned - self.tasks.keys()) and self._prepare:
                await self._prepare(numbers)
            await asyncio.gather(*map(self._open, numbers))
            await self._erase()
            yield self.tasks
            self._broken = False

    async def on_timer(self) -> None:
        """Give every task its periodic call, and checkpoint it."""
        async with self.locked() as tasks:
            for task in tasks.values():
                await task.run(task.input.on_timer())
            await asyncio.gather(*map(Task.checkpoint, tasks.values()))

    async def release(self) -> None:
        """Checkpoint every task and give it up."""
        self._owned = set()
        async with self.locked() as tasks:
            await asyncio.gather(*map(Task.checkpoint, tasks.values()))
            await asyncio.gather(*map(Task.close, tasks.values()))
            tasks.clear()

    async def _erase(self) -> None:
        """Carry out the erasures that are new, before the tasks do anything else."""
        erasures = self._erasures
        if self._input is Stream.LINES or not erasures.by_id:  # intake keeps no client
            return
        if self._checked is not erasures.by_id:
            self._checked = erasures.by_id
            for folder in self._context.directory.glob(f"{self.stage}-*.shelved"):
                erasures.discard_if_stale(folder)
        for task in self.tasks.values():
            await task.erase()

    def _reached(self, positions: Positions) -> Positions:
        """Give each task's next offset to handle, and the end of its partition."""
        reached = {}
        for task in self.tasks.values():
            fetched, end = positions.get(task.partition, (0, 0))
            # Transactions leave markers, which take offsets and never reach the task.
            if self._lock.locked() or task.inbox or task.input.is_waiting:
                fetched = task.metadata.offset - task.input.is_waiting  # its last is half done
            reached[task.partition] = fetched, end
        return reached

    async def _open(self, number: int) -> None:
        task = self._new(number)
        await task.open()
        self.tasks[number] = task
        log.info("running %s from offset %d", task.name, task.metadata.offset)


async def positions_of(consumer: AIOKafkaConsumer) -> Positions:
    """Tell how far the consumer has come in each partition that it has fetched from."""
    return {
        partition: (await consumer.position(partition), end)
        for partition in consumer.assignment()  # which may change meanwhile
        if partition in consumer.assignment() and (end := consumer.highwater(partition))
    }
