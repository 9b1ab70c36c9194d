"""A local RocksDB that mirrors one partition of a compacted topic."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import Struct, msgpack

from footfall.streams.kafka.connections import COMMITTED, FOLLOW_MILLISECONDS, FOLLOWER, consuming
from footfall.streams.kafka.erasures import MARKS, UNPURGED
from footfall.streams.kafka.messages import Chunked
from footfall.streams.kafka.topics import TOMBSTONE_SECONDS
from footfall.streams.state.database import Database
from footfall.streams.state.store import Changes

# Markers of transactions end no poll, so catching up looks this often whether it has passed them.
CATCH_UP_MILLISECONDS = 20

# A random name for the topic's history, written with every commit. It tells a replica of this
# topic from one of an earlier topic with the same name.
_LINEAGE = b"~lineage"
_APPLIED = b"~mark"  # local only
_ERASED = f"{MARKS}/".encode()


class _Applied(Struct):
    offset: int = 0  # of the next record to apply
    time: float = 0  # when the replica was last known to be whole


class Replica:
    """A partition's entries, with the offset up to which they are applied."""

    def __init__(self, path: Path, partition: TopicPartition) -> None:
        self.partition = partition
        self._new_lineage = secrets.token_bytes(8)
        self._database = Database(path, durable=False)
        self.saved = Chunked(self._database)
        saved = self._database.get(_APPLIED)
        self._applied = msgpack.decode(saved, type=_Applied) if saved else _Applied()

    def lineage(self) -> Changes:
        """Give the entry that names the topic's history, for every commit to include."""
        return {_LINEAGE: self._database.get(_LINEAGE) or self._new_lineage}

    def apply(self, records: Changes, offset: int) -> None:
        self._applied = _Applied(offset, time.time())
        own: Changes = {_APPLIED: msgpack.encode(self._applied)}
        if any(key.startswith(_ERASED) for key in records):
            own[UNPURGED] = b"1"
        self._database.commit(records | own)

    async def purge(self) -> None:
        """Rewrite the files if an erasure's mark has come, which follows all that it deletes."""
        if self._database.get(UNPURGED):
            await asyncio.to_thread(self._database.purge)
            self._database.commit({UNPURGED: None})

    async def catch_up(self, options: dict[str, Any], probe: AIOKafkaConsumer) -> None:
        """Apply all up to the end that `probe` sees.

        One that reads only what is committed sees no end beyond an unfinished transaction.
        """
        end = (await probe.end_offsets([self.partition]))[self.partition]
        # Kafka forgets deletions after a while, so an old replica could keep what was deleted.
        if self._applied.offset > end or time.time() - self._applied.time > TOMBSTONE_SECONDS / 2:
            self._wipe()
        async with consuming(**options, **COMMITTED) as consumer:
            self._seek(consumer)
            while await consumer.position(self.partition) < end:
                await self._poll(consumer, CATCH_UP_MILLISECONDS)
        await self.purge()

    async def follow(self, options: dict[str, Any], on_change: Callable[[], None]) -> None:
        """Apply what comes, until cancelled."""
        async with consuming(**options, **FOLLOWER) as consumer:
            self._seek(consumer)
            while True:
                if await self._poll(consumer, FOLLOW_MILLISECONDS):
                    on_change()
                    await self.purge()

    def _seek(self, consumer: AIOKafkaConsumer) -> None:
        consumer.assign([self.partition])
        consumer.seek(self.partition, self._applied.offset)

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
        self._applied = _Applied()
