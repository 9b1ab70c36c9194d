"""A local RocksDB that mirrors one partition of a compacted topic."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.streams.kafka.chunks import Chunked
from footfall.streams.kafka.connection import FETCHER_WAKE_MILLISECONDS, consuming
from footfall.streams.kafka.erasures import MARKS, UNPURGED
from footfall.streams.kafka.topics import TOMBSTONE_SECONDS
from footfall.streams.state.database import Database
from footfall.streams.state.store import Changes

COMMITTED = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
# Markers of transactions end no poll, so catching up looks this often whether it has passed them.
CATCH_UP_MILLISECONDS = 20
# The broker answers with the first new record, so a long wait delays nothing.
FOLLOW_MILLISECONDS = 10_000

# A random name for the topic's history, written with every commit. It tells a replica of this
# topic from one of an earlier topic with the same name.
_LINEAGE = b"~lineage"
_MARK = b"~mark"  # local only
_ERASED = f"{MARKS}/".encode()


class _Mark(msgspec.Struct):
    offset: int = 0  # of the next record to apply
    time: float = 0  # when the replica was last known to be whole


class Replica:
    def __init__(self, path: Path, partition: TopicPartition) -> None:
        self.partition = partition
        self._new_lineage = secrets.token_bytes(8)
        self._database = Database(path, durable=False)
        self.saved = Chunked(self._database)
        saved = self._database.get(_MARK)
        self._mark = msgspec.msgpack.decode(saved, type=_Mark) if saved else _Mark()

    def lineage(self) -> Changes:
        return {_LINEAGE: self._database.get(_LINEAGE) or self._new_lineage}

    def apply(self, records: Changes, offset: int) -> None:
        self._mark = _Mark(offset, time.time())
        own: Changes = {_MARK: msgspec.msgpack.encode(self._mark)}
        if any(key.startswith(_ERASED) for key in records):
            own[UNPURGED] = b"1"
        self._database.commit(records | own)

    async def purge(self) -> None:
        """If an erasure has come, rewrite the files. Its mark follows all that it deletes."""
        if self._database.get(UNPURGED):
            await asyncio.to_thread(self._database.purge)
            self._database.commit({UNPURGED: None})

    async def catch_up(self, options: dict[str, Any], probe: AIOKafkaConsumer) -> None:
        """Apply all up to the end that `probe` sees.

        One that reads only what is committed sees no end beyond an unfinished transaction.
        """
        end = (await probe.end_offsets([self.partition]))[self.partition]
        # Kafka forgets deletions after a while, so an old replica could keep what was deleted.
        if self._mark.offset > end or time.time() - self._mark.time > TOMBSTONE_SECONDS / 2:
            self._wipe()
        async with consuming(**options, **COMMITTED) as consumer:
            self._seek(consumer)
            while await consumer.position(self.partition) < end:
                await self._poll(consumer, CATCH_UP_MILLISECONDS)
        await self.purge()

    async def follow(self, options: dict[str, Any], on_change: Callable[[], None]) -> None:
        """Apply what comes, until cancelled."""
        async with consuming(
            **options,
            **COMMITTED,
            fetch_max_wait_ms=FOLLOW_MILLISECONDS,
            consumer_timeout_ms=FETCHER_WAKE_MILLISECONDS,
        ) as consumer:
            self._seek(consumer)
            while True:
                if await self._poll(consumer, FOLLOW_MILLISECONDS):
                    on_change()
                    await self.purge()

    def _seek(self, consumer: AIOKafkaConsumer) -> None:
        consumer.assign([self.partition])
        consumer.seek(self.partition, self._mark.offset)

    async def _poll(self, consumer: AIOKafkaConsumer, milliseconds: int) -> bool:
        """Apply one fetch. Tells whether there was anything."""
        messages = (await consumer.getmany(timeout_ms=milliseconds)).get(self.partition)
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
