"""Reading the raw topic.

Faust handles some 10,000 messages a second, and shippers send a line to a message. So this one
topic is read with aiokafka, in bulk, and Faust sees only packs of requests.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cache

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.intake import IntakeTask

# Logs compress some fifteen times, so this is a few tenths of a second of work.
FETCH_BYTES = 256 * 1024
POLL_MILLISECONDS = 200

# A round costs a transaction for each partition, however few its lines. Quicker rounds would only
# take the processor from the next stage. The broker keeps the pace, by holding back a small fetch.
ROUND_MILLISECONDS = 100

log = logging.getLogger(__name__)


class RawReader(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, context: WorkerContext, guard: Callable[[Awaitable[None]], Awaitable[None]]
    ) -> None:
        kafka = context.settings.kafka
        group = f"{kafka.prefix}-intake"
        self.crew = Crew(IntakeTask, context, group)
        self._guard = guard
        self._generation = 0
        self.joined = False
        self.consumer = AIOKafkaConsumer(
            **context.options,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=FETCH_BYTES,
            fetch_min_bytes=FETCH_BYTES,
            fetch_max_wait_ms=ROUND_MILLISECONDS,
            session_timeout_ms=kafka.session_timeout * 1000,
            heartbeat_interval_ms=1000,
        )

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._generation += 1
        self.joined = False
        await self._guard(self.crew.release())

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._generation += 1
        self.joined = True
        self.crew.assign(assigned)

    async def read(self) -> None:
        self.consumer.subscribe([self.crew.topic], listener=self)
        await self.consumer.start()
        while True:
            batches = await self.consumer.getmany(timeout_ms=POLL_MILLISECONDS)
            generation = self._generation
            async with self.crew.working() as tasks:
                if generation != self._generation:
                    continue  # the new owner reads these again, from its checkpoint
                for partition, messages in batches.items():
                    if task := tasks.get(partition.partition):
                        await self._skip_to(task, messages[0].offset)
                        await task.handle(messages)
                await self._report_idle([task for task in tasks.values() if task.may_be_idle()])
                await asyncio.gather(*(task.checkpoint() for task in tasks.values()))

    async def _report_idle(self, tasks: list[IntakeTask]) -> None:
        if not tasks:
            return
        ends = await self.consumer.end_offsets([task.input for task in tasks])
        for task in tasks:
            if task.input in self.consumer.assignment():
                position, end = await self.consumer.position(task.input), ends[task.input]
                await self._skip_to(task, position)
                if position >= end:
                    task.report_idle()
                if end < task.ledger.offset:
                    _warn_of_a_new_topic(task.input, task.ledger.offset)

    async def _skip_to(self, task: IntakeTask, offset: int) -> None:
        """aiokafka passes in silence over the markers of transactions, and over expired lines."""
        if offset > task.position:
            kept = min(offset, (await self.consumer.beginning_offsets([task.input]))[task.input])
            if kept > task.position:
                task.note_expired(task.position, kept)
            task.position = offset


@cache
def _warn_of_a_new_topic(partition: TopicPartition, offset: int) -> None:
    log.warning(
        "%s/%d ends before offset %d, up to which it has been read. If it was deleted and made "
        "again, its lines up to there are skipped; set another kafka.prefix",
        *partition,
        offset,
    )
