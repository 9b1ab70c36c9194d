"""Reading the raw topic, and telling the next stage when it is quiet.

Faust handles some 10,000 messages a second, and shippers send a line to a message. So this one
topic is read with aiokafka, in bulk, and Faust sees only batches of requests.
"""

import asyncio
import logging
import time
from functools import cache
from typing import cast

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from footfall.streams.kafka.connections import COMMITTED, FETCH_BYTES, FETCHER_WAKE_MILLISECONDS
from footfall.streams.kafka.global_tables import ReplicatedTables
from footfall.streams.kafka.lines import LineInput
from footfall.streams.kafka.manager import Guard, TaskManager
from footfall.streams.kafka.task import CHECKPOINT_TIMEOUT_SECONDS, Task
from footfall.streams.kafka.topics import ensure_topics
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.topology import TOPOLOGY

# The least bytes of a fetch, and the milliseconds that the broker may wait for them. A round costs
# a transaction for each partition, however few its lines, so under traffic the broker keeps the
# pace by holding back a small fetch. After a pause it answers with the first line.
BUSY_FETCH = FETCH_BYTES, 100
QUIET_FETCH = 1, 1500

# A partition is quiet after this long without a request, and reports that at most this often.
QUIET_SECONDS = 1
# Reports keep that pace for this long after any partition's last line, so short timers are prompt.
PROMPT_SECONDS = 12
# Then they back off to this pace, since each is a transaction here and in the stages that follow.
SLOWEST_REPORT_SECONDS = 60
# The group's leader looks this often for new partitions, and rebalances when it finds one.
METADATA_SECONDS = 10

log = logging.getLogger(__name__)


class RawReader(ConsumerRebalanceListener):  # type: ignore[misc]
    """Joins the intake group, and runs its tasks on the raw topic."""

    def __init__(self, context: WorkerContext, tables: ReplicatedTables, guard: Guard) -> None:
        kafka = context.settings.kafka
        group = f"{kafka.prefix}-intake"
        self.manager = TaskManager(TOPOLOGY[0], context, tables, group, self._follow_growth)
        self.is_assigned = False
        self._context, self._guard = context, guard
        self._generation = 0
        self._consumed = 0  # the sum of the group's offsets
        # It asks for offsets. On the consumer's connection that would wait for the current fetch.
        self._probe = AIOKafkaConsumer(**context.options, **COMMITTED)
        self.consumer = AIOKafkaConsumer(
            **context.options,
            **COMMITTED,
            group_id=group,
            enable_auto_commit=False,
            max_partition_fetch_bytes=FETCH_BYTES,
            consumer_timeout_ms=FETCHER_WAKE_MILLISECONDS,
            session_timeout_ms=kafka.session_timeout * 1000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=METADATA_SECONDS * 1000,
        )

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._generation += 1
        self.is_assigned = False
        await self._guard(self.manager.release())

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._generation += 1
        self.is_assigned = True
        self.manager.assign(assigned)  # with no wait before it, or a fetch could find no task

    async def _follow_growth(self, numbers: set[int]) -> None:
        """If the topic has grown, give its new tasks a changelog and the number of their peers."""
        context = self._context
        await self._probe._client.force_metadata_update()
        found = self._probe.partitions_for_topic(self.manager.topic) or set()
        if max(numbers | found) >= context.partitions["raw"]:
            kafka, names = context.settings.kafka, ["raw", "intake-changelog"]
            context.partitions |= await ensure_topics(context.options, kafka, names)

    async def read(self) -> None:
        await self._probe.start()
        self._probe._client.set_topics([self.manager.topic])
        self.consumer.subscribe([self.manager.topic], listener=self)
        await self.consumer.start()
        last_traffic = report_due = 0.0
        while True:
            generation, end = self._generation, time.monotonic() + QUIET_SECONDS
            has_traffic = False
            while (seconds := end - time.monotonic()) > 0:
                has_traffic |= await self._read_round(seconds)
            if not has_traffic:
                self._set_fetch_terms(*QUIET_FETCH)
                has_traffic = await self._has_group_moved()
            now = time.monotonic()
            # While any partition has lines, the watermark waits for the reports of the others.
            if has_traffic or generation != self._generation:
                last_traffic = report_due = now
            if now >= report_due:
                if (quiet := now - last_traffic) >= PROMPT_SECONDS:
                    report_due = now + min(quiet, SLOWEST_REPORT_SECONDS)
                await self._report_quiet()
            self._context.status.heartbeat = time.time()  # the broker has answered

    async def _read_round(self, seconds: float) -> bool:
        """Handle and checkpoint one fetch. Tells whether one came within the `seconds`."""
        if not (fetched := await self.consumer.getmany(timeout_ms=1000 * seconds)):
            return False
        self._set_fetch_terms(*BUSY_FETCH)
        generation = self._generation
        async with self.manager.locked() as tasks:
            if generation == self._generation:  # or else the new owner reads these again
                for partition, messages in fetched.items():
                    if task := tasks.get(partition.partition):
                        await self._count_expired(task, messages[0].offset)
                        new = [each for each in messages if each.offset >= task.metadata.offset]
                        await task.run(task.input.take(new))
                        if new:
                            task.metadata.offset = task.position = new[-1].offset + 1
                await asyncio.gather(*map(Task.checkpoint, tasks.values()))
        return True

    def _set_fetch_terms(self, least_bytes: int, milliseconds: int) -> None:
        """Set the next fetches' terms, which aiokafka takes only when a consumer is made."""
        fetcher = self.consumer._fetcher
        fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = least_bytes, milliseconds

    async def _has_group_moved(self) -> bool:
        """Tell whether any worker has read lines since the last call."""
        context = self._context
        partitions = [context.partition("raw", n) for n in range(context.partitions["raw"])]
        async with asyncio.timeout(CHECKPOINT_TIMEOUT_SECONDS):  # or a lost broker hangs it
            # The public `committed` costs a request for each partition.
            offsets = await self.consumer._coordinator.fetch_committed_offsets(partitions)
        before, self._consumed = self._consumed, sum(each.offset for each in offsets.values())
        return self._consumed != before

    async def _report_quiet(self) -> None:
        """Have each task report that has had no request lately, and has no message waiting."""
        async with self.manager.locked() as tasks:
            quiet = [task for task in tasks.values() if task.input.quiet_seconds >= QUIET_SECONDS]
            if not quiet or not (self._consumed or any(task.position for task in tasks.values())):
                return  # before the topic's first line, nothing waits for a report
            ends = await self._probe.end_offsets([task.partition for task in quiet])
            for task in (task for task in quiet if task.partition in self.consumer.assignment()):
                position, end = await self.consumer.position(task.partition), ends[task.partition]
                await self._count_expired(task, position)
                if position >= end:
                    await task.run(cast(LineInput, task.input).report(task.input.quiet_seconds))
                if end < task.metadata.offset:
                    _warn_of_a_new_topic(task.partition, task.metadata.offset)
            await asyncio.gather(*map(Task.checkpoint, quiet))

    async def _count_expired(self, task: Task, offset: int) -> None:
        """Count expired lines. aiokafka skips them in silence, like the markers of transactions."""
        if offset > task.position:
            starts = await self._probe.beginning_offsets([task.partition])
            if (kept := min(offset, starts[task.partition])) > task.position:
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
