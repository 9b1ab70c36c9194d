"""Reading the raw topic.

Faust handles some 10,000 messages a second, and shippers send a line to a message. So this one
topic is read with aiokafka, in bulk, and Faust sees only packs of requests.
"""

import asyncio
from collections.abc import Awaitable, Callable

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
                        await task.handle(messages)
                await self._report_idle([task for task in tasks.values() if task.may_be_idle()])
                await asyncio.gather(*(task.checkpoint() for task in tasks.values()))

    async def _report_idle(self, tasks: list[IntakeTask]) -> None:
        if not tasks:
            return
        ends = await self.consumer.end_offsets([task.input for task in tasks])
        for task in tasks:
            if task.input in self.consumer.assignment() and (
                await self.consumer.position(task.input) >= ends[task.input]
            ):
                task.report_idle()
