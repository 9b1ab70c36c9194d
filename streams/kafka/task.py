"""A task: one partition of one stage, with its state and its checkpoints."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from footfall.models.errors import FootfallError
from footfall.models.records import OUTPUTS, Record
from footfall.streams.directory import unshelve
from footfall.streams.kafka.batches import PRODUCER, Outbox
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.messages import MESSAGE_VERSION, Pack, Progress, bundles
from footfall.streams.kafka.replica import Replica
from footfall.streams.kafka.topics import topic
from footfall.streams.partitions import partition_of
from footfall.streams.store import FORMAT_VERSION, Changes, Store

# A checkpoint that takes longer has lost the broker. Kafka aborts its transaction by then too.
CHECKPOINT_TIMEOUT_SECONDS = 60

log = logging.getLogger(__name__)


class OutOfStepError(Exception):
    """A task's input skipped a pack, somewhere from the offset `since` on."""

    def __init__(self, message: str, since: int) -> None:
        super().__init__(message)
        self.since = since


class _Ledger(msgspec.Struct):
    format: int = FORMAT_VERSION
    offset: int = 0  # of the next message to handle
    sent: dict[str, int] = {}  # packs, by receiver
    received: dict[int, int] = {}  # packs, by sender
    last: dict[int, int] = {}  # the offset of each sender's latest


class Task(ABC):
    stage: ClassVar[str]
    source: ClassVar[str]  # the topic it reads

    def __init__(self, context: WorkerContext, number: int, group: str) -> None:
        self.context = context
        self.number = number
        self.name = self.name_of(number)
        self.input = context.partition(self.source, number)
        self._group = group
        changelog = context.partition(f"{self.stage}-changelog", number)
        unshelve(folder := context.directory / self.name)
        self._replica = Replica(folder, changelog)
        self._producer = AIOKafkaProducer(
            **context.options,
            **PRODUCER,
            transactional_id=topic(context.settings.kafka, self.name),
            transaction_timeout_ms=CHECKPOINT_TIMEOUT_SECONDS * 1000,
        )
        self.store = Store(self._replica.saved)
        self._outbox = Outbox()  # for the next transaction
        self._records = Outbox()
        self._delivery: asyncio.Task[None] | None = None

    @classmethod
    def name_of(cls, number: int) -> str:
        """Of the task for that partition, and of its folder."""
        return f"{cls.stage}-{number}"

    @abstractmethod
    def restore(self, store: Store) -> None:
        """Set the stage up over its state."""

    @abstractmethod
    async def handle(self, messages: Sequence[Any]) -> None:
        """Work through Kafka messages, in order."""

    async def tend(self) -> None:  # noqa: B027
        """Do what is periodic. A checkpoint follows."""

    async def open(self) -> None:
        # Starting the producer fences every earlier owner of this task, and settles whatever
        # transaction it left open. Only then is the changelog final.
        await self._producer.start()
        consumer = await self._replica.open(self.context.options)
        try:
            first = (await consumer.beginning_offsets([self.input]))[self.input]
        finally:
            await consumer.stop()
        self.ledger = self.store.cell("task", _Ledger)
        if self.ledger.format > FORMAT_VERSION:
            raise FootfallError(f"{self._replica.partition.topic} is in a newer format; upgrade")
        has_run = self.ledger.offset or self.ledger.sent
        if has_run and self.ledger.offset < first - 1:  # a transaction's marker takes one offset
            self.note_expired(self.ledger.offset, first)
            self.ledger.received.clear()
        self.ledger.offset = max(self.ledger.offset, first)
        self._has_every_pack = first == 0  # otherwise a sender's first may have expired
        self.restore(self.store)

    def note_expired(self, start: int, end: int) -> None:
        """Kafka deleted the messages from the offset `start` up to `end` before they were read."""
        expired = self.context.summary.expired
        expired[self.stage] = expired.get(self.stage, 0) + end - start
        self.ledger.offset = end
        log.warning(
            "%s/%d: %d messages expired before they were read, from offset %d on; "
            "raise the topic's retention, or add workers",
            *self.input,
            end - start,
            start,
        )

    async def close(self) -> None:
        await self._producer.stop()
        self._replica.close()

    async def receive(self, message: Any) -> None:
        """Handle the message with a pack, after any packs that were skipped.

        A gap shows only with its sender's next pack. Others may have taken the checkpoint past it
        by then, so a restart would not mend it.
        """
        try:
            await self.handle([message])
        except OutOfStepError as gap:
            log.warning("%s; reading again from %d", gap, gap.since)
            await self._read_again(gap.since, message.offset)

    async def _read_again(self, first: int, last: int) -> None:
        async with AIOKafkaConsumer(
            **self.context.options, isolation_level="read_committed", auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign([self.input])
            consumer.seek(self.input, first)
            async for message in consumer:
                await self.handle([message])
                if message.offset >= last:
                    return

    def unpack(self, message: Any) -> Pack | None:
        """The pack in a message, or None if the state has counted it already."""
        pack = msgspec.msgpack.decode(message.value, type=Pack)
        if pack.version > MESSAGE_VERSION:
            raise FootfallError(f"{self.input.topic} has messages in a newer format; upgrade")
        ledger, first = self.ledger, 0 if self._has_every_pack else pack.sequence
        if ledger.received.get(pack.sender, first) != pack.sequence:
            if message.offset < ledger.offset:
                return None
            problem = f"{self.name} missed a message before offset {message.offset}"
            raise OutOfStepError(problem, ledger.last.get(pack.sender, 0))
        ledger.received[pack.sender], ledger.last[pack.sender] = pack.sequence + 1, message.offset
        ledger.offset = max(ledger.offset, message.offset + 1)
        return pack

    def forward(
        self,
        to: TopicPartition,
        items: Sequence[object],
        progress: Progress | None,
        *,
        aside: bool = False,
    ) -> None:
        """Send items to the next stage with the next checkpoint, exactly once.

        Where two stages write to one topic, one sends `aside`, under numbers of its own.
        """
        sender = -1 - self.number if aside else self.number
        receiver, parts = f"{to.topic}/{to.partition}", list(bundles(items))
        for part in parts:
            sequence = self.ledger.sent.get(receiver, 0)
            self.ledger.sent[receiver] = sequence + 1
            last = progress if part is parts[-1] else None
            pack = Pack(MESSAGE_VERSION, sender, sequence, part, last)
            self._outbox[to].append((None, msgspec.msgpack.encode(pack)))

    def broadcast(self, to: TopicPartition, changes: Changes) -> None:
        """Update a compacted topic with the next checkpoint."""
        self._outbox[to] += (self._replica.lineage() | changes).items()

    def emit(self, records: Sequence[Record]) -> None:
        """Send records of one kind to their topic. A replay may send them again."""
        if not records:
            return
        name = records[0].output
        if name in OUTPUTS and name not in self.context.settings.outputs.records:
            return
        count = self.context.partitions[name]
        partitions = [self.context.partition(name, number) for number in range(count)]
        for record in records:
            to = partitions[partition_of(key := record.key(), count)]
            self._records[to].append((key.encode(), msgspec.json.encode(record)))
        if self._delivery is None:
            self._delivery = asyncio.create_task(self._deliver())

    async def _deliver(self) -> None:
        """A failure stays in `_delivery`, for the next checkpoint to raise."""
        while self._records:
            await self._records.send(self.context.outputs)
        self._delivery = None

    async def checkpoint(self) -> None:
        """Why a crash at any step loses nothing and counts nothing twice:

        1. Every output record emitted so far is acknowledged.
        2. One Kafka transaction takes the changed state, the packs for the next stage and the
           offset in the input.
        3. The transaction commits. The broker refuses this to all but the task's latest owner.
        4. The local RocksDB gets the same changes.

        Before step 3 ends, the next owner starts from the checkpoint before, and may emit some
        records again. After it, the next owner reads what step 4 missed from the changelog.
        """
        changes = self.store.changes()
        if changes or self._outbox:
            records = self._replica.records(changes)
            async with asyncio.timeout(CHECKPOINT_TIMEOUT_SECONDS):
                await self._deliver_outputs()
                offset = await self._write_transaction(records)
                await self._commit_transaction()
            await self._apply_locally(records, offset)
        self.context.checkpointed = time.time()

    async def _deliver_outputs(self) -> None:
        if self._delivery:
            await self._delivery

    async def _write_transaction(self, records: Changes) -> int:
        """Gives the changelog's offset after the records."""
        producer, changelog = self._producer, self._replica.partition
        self._outbox[changelog] += records.items()
        await producer.begin_transaction()
        ends, _ = await asyncio.gather(self._outbox.send(producer), self._tell_group())
        return int(ends[changelog])

    async def _tell_group(self) -> None:
        """Where the next owner starts to read. It skips what the ledger has, so this may lag."""
        offsets = {self.input: self.ledger.offset}
        await self._producer.send_offsets_to_transaction(offsets, self._group)

    async def _commit_transaction(self) -> None:
        await self._producer.commit_transaction()

    async def _apply_locally(self, records: Changes, offset: int) -> None:
        self._replica.apply(records, offset)
