"""A task: one partition of one stage, with its state and its checkpoints."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from msgspec import Struct, json, msgpack

from footfall.models.erasure import Erasure, Trace
from footfall.models.errors import FootfallError
from footfall.models.plurals import numbered
from footfall.models.records import Record
from footfall.streams.decisions import TOPIC
from footfall.streams.erasure.sweep import Sweep
from footfall.streams.kafka import inputs
from footfall.streams.kafka.connections import COMMITTED, PRODUCER, Outbox, consuming
from footfall.streams.kafka.erasures import mark_of
from footfall.streams.kafka.global_tables import TABLE_CHANGES, ReplicatedTables, book_clock_changes
from footfall.streams.kafka.lines import LineInput
from footfall.streams.kafka.messages import MESSAGE_VERSION, Batch, Progress, batch_in, bundles
from footfall.streams.kafka.replica import Replica
from footfall.streams.kafka.requests import RequestInput
from footfall.streams.kafka.topics import topic
from footfall.streams.kafka.worker_context import OPERATOR_LOG, WorkerContext
from footfall.streams.migrations.messages import upgrade_items
from footfall.streams.stages.base import Stream, partition_of, records_in
from footfall.streams.stages.traffic import Traffic
from footfall.streams.state.directory import unshelve
from footfall.streams.state.store import FORMAT_VERSION, Changes, Store, decoder_of
from footfall.streams.topology import TOPOLOGY, Node, Place

# A checkpoint that takes longer has lost the broker. Kafka aborts its transaction by then too.
CHECKPOINT_TIMEOUT_SECONDS = 60
# Committing the group's offset doubles the requests of a transaction, and intake makes many.
GROUP_OFFSET_SECONDS = 0.5
# Work that goes on for longer is checkpointed on the way, which bounds memory.
LONGEST_WORK_SECONDS = 1

log = logging.getLogger(__name__)

_INPUTS: dict[Stream, type[inputs.Input]] = {
    Stream.LINES: LineInput,
    Stream.REQUESTS: RequestInput,
    Stream.RULE_UPDATES: inputs.RulesInput,
    Stream.EXAMPLES: inputs.TrainingInput,
    Stream.TRAFFIC: inputs.TrafficInput,
    Stream.SITE_EVENTS: inputs.SiteInput,
}
_ROUTES = {node.input: node.route for node in TOPOLOGY} | {Stream.ARCHIVE: None}


class MissingBatchError(Exception):
    """A task's input lacks a batch, even when it is read again."""


class _Metadata(Struct):
    format: int = FORMAT_VERSION
    offset: int = 0  # of the next message to handle
    sent: dict[str, int] = {}  # batches, by receiver
    received: dict[int, int] = {}  # batches, by sender
    last: dict[int, int] = {}  # the offset of each sender's latest


class Task:
    """Receives batches in sequence, runs its stage on them, and commits the results."""

    def __init__(
        self, node: Node, context: WorkerContext, tables: ReplicatedTables, group: str, number: int
    ) -> None:
        self.node, self.context, self.number = node, context, number
        self.name = f"{node.name}-{number}"
        self.partition = context.partition(node.input, number)
        self._tables, self._group = tables, group
        self._decode = decoder_of(list[node.item_type])  # type: ignore[name-defined]
        self._group_offset, self._group_committed_at = -1, -math.inf
        changelog = context.partition(f"{node.name}-changelog", number)
        unshelve(folder := context.directory / self.name)
        self._replica = Replica(folder, changelog)
        self._producer = AIOKafkaProducer(
            **context.options,
            **PRODUCER,
            transactional_id=topic(context.settings.kafka, self.name),
            transaction_timeout_ms=CHECKPOINT_TIMEOUT_SECONDS * 1000,
        )
        self.store = Store(self._replica.saved)
        self._unsent = defaultdict[Stream, list[Any]](list)  # items for other stages
        self.inbox: list[Any] = []  # messages that came while its input was waiting
        self._outbox = Outbox()  # for the next transaction
        self._records = Outbox()
        self._delivery: asyncio.Task[None] | None = None
        self._checked: object = None  # the erasures that were last looked at

    async def open(self) -> None:
        """Fence the earlier owners, restore the state, and build the stage.

        Starting the producer fences them and ends their transactions, so the changelog is final.
        """
        await self._producer.start()
        async with consuming(**self.context.options) as probe:
            await self._replica.catch_up(self.context.options, probe)
            first = (await probe.beginning_offsets([self.partition]))[self.partition]
        self.metadata = self.store.cell("task", _Metadata)
        if self.metadata.format > FORMAT_VERSION:
            raise FootfallError(f"{self._replica.partition.topic} is in a newer format; upgrade")
        has_run = self.metadata.offset or self.metadata.sent
        if has_run and self.metadata.offset < first - 1:  # a transaction's marker takes one offset
            self.note_expired(self.metadata.offset, first)
            self.metadata.received.clear()
        self.metadata.offset = max(self.metadata.offset, first)
        self._has_every_batch = first == 0  # otherwise a sender's first may have expired
        self.metadata.format = FORMAT_VERSION
        self.position = self.metadata.offset  # the same, but past the markers of transactions too
        self._build()
        await self.run(self.input.migrate())

    def _build(self) -> None:
        context, node = self.context, self.node
        where = self.number, context.partitions[node.input]
        place = Place(self.store, context.settings, self._tables, log.warning, *where, False)
        self.input = _INPUTS[node.input](node, place, context)

    async def erase(self) -> None:
        """Carry out the erasures that its state has no mark of, and build its stage anew."""
        erasures = self._tables.erasures
        if self._checked is erasures.by_id:
            return
        self._checked = erasures.by_id
        if due := erasures.due(self._replica.saved):
            await self.checkpoint()
            self.input.close()
            for id, erasure in due.items():
                await self._erase(id, erasure)
            await self._replica.purge()
            self.store.refresh()
            self._build()

    async def _erase(self, id: str, erasure: Erasure) -> None:
        """Commit an erasure's changes, those to the global tables, and its receipt at once."""
        sweep = Sweep(self._replica.saved, trace := Trace(erasure))
        for step in sweep.by_name, sweep.by_key:
            await asyncio.to_thread(step)
        erasures, mark, stage = self._tables.erasures, mark_of(id), self.input.stage
        receipt = erasures.receipt(id, self.name, trace)
        tables = {TOPIC: erasures.unlisted_visitors(id, trace) | receipt}
        if self.node.input is Stream.RULE_UPDATES:
            book = {key: None for key in sweep.changes if key.startswith(b"book.")}
            tables[Stream.RULE_BOOK] = self._replica.lineage() | book | mark
        elif isinstance(stage, Traffic):
            labels = [(key, None) for key in stage.labels if trace.unnamed(key) != key]
            withdrawn = TABLE_CHANGES[Stream.LABELS](labels)
            tables[Stream.LABELS] = self._replica.lineage() | withdrawn | mark
        for name, entries in tables.items():
            self._outbox[self.context.partition(name)] += entries.items()
        await self.checkpoint(sweep.changes | mark)

    def note_expired(self, start: int, end: int) -> None:
        """Count and log that Kafka deleted the offsets from `start` up to `end` unread."""
        expired = self.context.summary.expired
        expired[self.node.name] = expired.get(self.node.name, 0) + end - start
        self.metadata.offset = end
        log.warning(
            "%s/%d: %s expired before %s read, from offset %d on; "
            "raise the topic's retention, or add workers",
            *self.partition,
            numbered(end - start, "message"),
            "it was" if end - start == 1 else "they were",
            start,
        )

    async def close(self) -> None:
        self.input.close()
        await self._producer.stop()
        self._replica.close()

    async def receive(self, messages: Sequence[Any]) -> None:
        """Handle the messages that are new, after any batches that were skipped.

        A gap shows only with its sender's next batch. Others may have taken the checkpoint past it
        by then, so a restart would not mend it.
        """
        self.inbox += messages
        if self.input.is_waiting:
            await self.run(self.input.on_timer())
        while not self.input.is_waiting and (message := await self._handle_up_to_gap(self.inbox)):
            first = self.metadata.last.get(batch_in(message).sender, 0)
            problem = f"{self.name} missed a message before offset {message.offset}"
            log.warning("%s; reading again from %d", problem, first)
            async with consuming(**self.context.options, **COMMITTED) as consumer:
                consumer.assign([self.partition])
                consumer.seek(self.partition, first)
                async for again in consumer:
                    if await self._handle_up_to_gap([again]):
                        raise MissingBatchError(problem)
                    if again.offset >= message.offset or self.input.is_waiting:
                        break
        self.inbox = [each for each in self.inbox if each.offset >= self.metadata.offset]

    async def _handle_up_to_gap(self, messages: Sequence[Any]) -> Any:
        """Handle the batches that are next from their senders. Gives the message after a gap."""
        expected, offset = dict(self.metadata.received), self.metadata.offset
        new, after_gap = [], None
        for message in messages:
            batch = batch_in(message)
            first = 0 if self._has_every_batch else batch.sequence
            if batch.sequence == expected.get(batch.sender, first):
                expected[batch.sender], offset = batch.sequence + 1, max(offset, message.offset + 1)
                new.append((message.offset, batch))
            elif message.offset >= offset:
                after_gap = message
                break
        if new:
            await self.run(self.input.take(self._unpack(new)))
        return None if self.input.is_waiting else after_gap

    def _unpack(self, batches: Sequence[tuple[int, Batch]]) -> Iterator[inputs.Received]:
        """Give the items at each offset. From then on, they count as handled in any checkpoint."""
        metadata = self.metadata
        for offset, batch in batches:
            metadata.received[batch.sender] = batch.sequence + 1
            metadata.last[batch.sender] = offset
            metadata.offset = max(metadata.offset, offset + 1)
            if batch.version == MESSAGE_VERSION:
                items = self._decode(batch.items)
            else:
                name = f"{self.name}-{offset}"
                items, rows = upgrade_items(self.node.input, batch.items, name, self.input.place)
                self._unsent[Stream.ARCHIVE] += rows
            items = self._tables.erasures.sieve.sift(items)
            yield inputs.Received(
                batch.sender, items, batch.progress if batch.sender >= 0 else None
            )

    async def run(self, outputs: inputs.Outputs) -> None:
        """Send a stage's outputs on: records at once, and the rest with the next checkpoint."""
        context, began = self.context, time.monotonic()
        for stream, batch in outputs:
            if isinstance(batch, Progress):
                self._forward(stream, batch, to_all=True)
                await asyncio.sleep(0)  # all tasks share this event loop
            elif stream is Stream.PAUSE:
                if time.monotonic() - began >= LONGEST_WORK_SECONDS:
                    await self.checkpoint()
                    began = time.monotonic()
                await asyncio.sleep(0)
            elif stream is Stream.RULE_BOOK and isinstance(batch, int):
                self._outbox[context.partition(stream)] += book_clock_changes(batch).items()
            elif batch and isinstance(batch, list):
                context.summary.add(stream, batch)
                if stream in _ROUTES:
                    self._unsent[stream] += batch
                elif stream in TABLE_CHANGES:
                    changes = self._replica.lineage() | TABLE_CHANGES[stream](batch)
                    self._outbox[context.partition(stream)] += changes.items()
                elif stream is Stream.LINKS or str(stream) in context.settings.outputs.records:
                    self._emit(stream, records_in(stream, batch))
                for line in batch if stream is Stream.SCOPES else ():
                    logging.getLogger(OPERATOR_LOG).info("%a", line)
                for alert in batch if stream is Stream.ALERTS else ():
                    context.notify(alert)

    def _forward(self, stream: Stream, progress: Progress | None, *, to_all: bool = False) -> None:
        """Put a stream's unsent items in the next transaction, as numbered batches."""
        items, count = self._unsent.pop(stream, []), self.context.partitions[stream]
        route = _ROUTES[stream]
        shares = route(items, count) if route and items else [items] + [[]] * (count - 1)
        # Stages that share a topic with the visitors stage send under numbers of their own.
        is_main = Stream.REQUESTS in (self.node.input, stream)
        sender = self.number if is_main else -1 - self.number
        for number, share in enumerate(shares):
            if not (share or to_all):
                continue
            to = self.context.partition(stream, number)
            receiver, chunks = f"{to.topic}/{number}", list(bundles(share))
            for chunk in chunks:
                sequence = self.metadata.sent.get(receiver, 0)
                self.metadata.sent[receiver] = sequence + 1
                last = progress if chunk is chunks[-1] else None
                batch = Batch(MESSAGE_VERSION, sender, sequence, chunk, last)
                self._outbox[to].append((None, msgpack.encode(batch)))

    def _emit(self, name: str, records: Sequence[Record]) -> None:
        """Send records to their topic. A replay may send them again."""
        count = self.context.partitions[name]
        partitions = [self.context.partition(name, number) for number in range(count)]
        for record in records:
            to = partitions[partition_of(key := record.key(), count)]
            self._records[to].append((key.encode(), json.encode(record)))
        if self._delivery is None:
            self._delivery = asyncio.create_task(self._deliver())

    async def _deliver(self) -> None:
        """Send the records. A failure stays in `_delivery`, for the next checkpoint to raise."""
        while self._records:
            await self._records.send(self.context.outputs)
        self._delivery = None

    async def checkpoint(self, erased: Changes | None = None) -> None:
        """Commit what has changed or is `erased`. A crash loses nothing and counts nothing twice:

        1. Every output record emitted so far is acknowledged.
        2. One Kafka transaction takes the changed state, the batches for the next stage and the
           offset in the input.
        3. The transaction commits. The broker refuses this to all but the task's latest owner.
        4. The local RocksDB gets the same changes.

        Before step 3 ends, the next owner starts from the checkpoint before, and may emit some
        records again. After it, the next owner reads what step 4 missed from the changelog.
        """
        self.input.is_urgent = False
        for stream in list(self._unsent):
            reports_itself = stream in (Stream.REQUESTS, Stream.TRAFFIC)
            self._forward(stream, None if reports_itself else Progress(self.input.now))
        records = self._replica.saved.split(self.store.changes() | (erased or {}))
        if records or self._outbox:
            records |= self._replica.lineage()
            async with asyncio.timeout(CHECKPOINT_TIMEOUT_SECONDS):
                await self._deliver_outputs()
                offset = await self._write_transaction(records)
                await self._commit_transaction()
            await self._apply_locally(records, offset)
            self.context.status.heartbeat = time.time()
        self.context.status.checkpointed = time.time()

    async def _deliver_outputs(self) -> None:
        if self._delivery:
            await self._delivery

    async def _write_transaction(self, records: Changes) -> int:
        """Begin a transaction and fill it. Gives the changelog's offset after the records."""
        producer, changelog = self._producer, self._replica.partition
        self._outbox[changelog] += records.items()
        await producer.begin_transaction()
        ends, _ = await asyncio.gather(self._outbox.send(producer), self._commit_group_offset())
        return int(ends[changelog])

    async def _commit_group_offset(self) -> None:
        """Commit where the next owner starts to fetch. It may lag the checkpoint's own offset."""
        offset, now = self.metadata.offset, time.monotonic()
        if offset != self._group_offset and now - self._group_committed_at >= GROUP_OFFSET_SECONDS:
            self._group_offset, self._group_committed_at = offset, now
            await self._producer.send_offsets_to_transaction({self.partition: offset}, self._group)

    async def _commit_transaction(self) -> None:
        await self._producer.commit_transaction()

    async def _apply_locally(self, records: Changes, offset: int) -> None:
        self._replica.apply(records, offset)
