"""A local RocksDB that mirrors one partition of a compacted topic."""

import secrets
import time
from pathlib import Path
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.streams.database import Database
from footfall.streams.kafka.parts import Parts
from footfall.streams.kafka.topics import TOMBSTONE_SECONDS
from footfall.streams.store import Changes

# A random name for the topic's history, written with every commit. It tells a copy of this topic
# from a copy of an earlier one with the same name.
_LINEAGE = b"~lineage"
_MARK = b"~mark"  # local only


class _Mark(msgspec.Struct):
    offset: int = 0  # of the next record to apply
    time: float = 0  # when the copy was last known to be whole


class Replica:
    def __init__(self, path: Path, partition: TopicPartition) -> None:
        self.partition = partition
        self._new_lineage = secrets.token_bytes(8)
        self._database = Database(path, durable=False)
        self.saved = Parts(self._database)
        saved = self._database.get(_MARK)
        self._mark = msgspec.msgpack.decode(saved, type=_Mark) if saved else _Mark()

    def lineage(self) -> Changes:
        return {_LINEAGE: self._database.get(_LINEAGE) or self._new_lineage}

    def records(self, changes: Changes) -> Changes:
        """What to write to the topic for these changes."""
        return self.lineage() | self.saved.split(changes)

    def apply(self, records: Changes, offset: int) -> None:
        self._mark = _Mark(offset, time.time())
        self._database.commit(records | {_MARK: msgspec.msgpack.encode(self._mark)})

    async def open(self, options: dict[str, Any]) -> AIOKafkaConsumer:
        """Catch up with every transaction begun so far. Gives a consumer that reads on."""
        # A consumer of committed records is told of no end beyond the first unfinished transaction.
        async with AIOKafkaConsumer(**options) as probe:
            end = (await probe.end_offsets([self.partition]))[self.partition]
        # Kafka forgets deletions after a while, so an old copy could keep what was deleted.
        if self._mark.offset > end or time.time() - self._mark.time > TOMBSTONE_SECONDS / 2:
            self._wipe()
        consumer = AIOKafkaConsumer(
            **options, isolation_level="read_committed", auto_offset_reset="earliest"
        )
        await consumer.start()
        consumer.assign([self.partition])
        consumer.seek(self.partition, self._mark.offset)
        while await consumer.position(self.partition) < end:
            await self.follow(consumer)
        return consumer

    async def follow(self, consumer: AIOKafkaConsumer) -> bool:
        """Apply what is new, waiting briefly for it. Tells whether there was anything."""
        messages = (await consumer.getmany(timeout_ms=100)).get(self.partition)
        if not messages:
            return False
        records = {message.key: message.value for message in messages}
        ours = self._database.get(_LINEAGE)
        if ours and records.get(_LINEAGE, ours) != ours:
            self._wipe()
            consumer.seek(self.partition, 0)
        else:
            self.apply(records, messages[-1].offset + 1)
        return True

    def close(self) -> None:
        self._database.close()

    def _wipe(self) -> None:
        self._database.clear()
        self._mark = _Mark()
