"""A worker's own archive, written from the topic that every task commits its rows to."""

import asyncio
import logging
import shutil
import time
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer
from msgspec import Struct

from footfall.models.erasure import Trace
from footfall.streams.archive.manifest import decode_rows
from footfall.streams.archive.reader import ARCHIVE, ARCHIVE_REPLICA, ArchiveReader
from footfall.streams.archive.rows import RequestRows, Row
from footfall.streams.archive.writer import Archive
from footfall.streams.decisions import TOPIC
from footfall.streams.erasure.sieve import Sieve
from footfall.streams.kafka.connections import FETCH_BYTES, FOLLOW_MILLISECONDS, FOLLOWER, consuming
from footfall.streams.kafka.erasures import Erasures, mark_of, more_visitors
from footfall.streams.kafka.messages import batch_in
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.stages.base import Stream
from footfall.streams.state.database import Database, discard
from footfall.streams.state.store import Changes, Store

# Rows become readable this often. Each commit syncs the disk, and a busy one writes files.
COMMIT_SECONDS = 2
# A jump over more offsets than this may be over messages that expired.
MOST_MARKERS = 100

log = logging.getLogger(__name__)


class _Position(Struct):
    offset: int = 0  # of the next message
    last_line: int | None = None  # the time of the newest request


class ArchiveReplica:
    """Writes the archive topic to local files, and notes each request's arrival in the status.

    The offset is committed with the rows, so a crash neither loses nor repeats one.
    """

    def __init__(self, context: WorkerContext, erasures: Erasures) -> None:
        self._context, self._erasures = context, erasures
        self._checked: object = None  # the erasures that were last looked at
        self._lock = asyncio.Lock()  # for the store, which threads work on
        self._partition, folder = context.partition(Stream.ARCHIVE), context.directory / ARCHIVE
        self._database = Database(context.directory / ARCHIVE_REPLICA, durable=True)
        self._store = Store(self._database)
        self._position = self._store.cell("archive.position", _Position)
        self._archive = Archive(self._store, folder, context.settings.archive)
        self._arrivals = context.status.arrivals
        self._arrivals.last_line = self._position.last_line
        self.is_behind = True  # its topic
        self._commit()
        self.reader = ArchiveReader(self._database, folder)

    async def follow(self) -> None:
        """Write what comes, until cancelled."""
        partition, position, options = self._partition, self._position, self._context.options
        async with consuming(
            **options, **FOLLOWER, max_partition_fetch_bytes=FETCH_BYTES
        ) as consumer:
            consumer.assign([partition])
            if position.offset > (end := (await consumer.end_offsets([partition]))[partition]):
                position.offset = 0  # the topic was made anew
            await self._check_for_gap(consumer)
            consumer.seek(partition, position.offset)
            self.is_behind = end > position.offset + 1  # a transaction's marker takes one offset
            while True:
                fetched = await consumer.getmany(timeout_ms=FOLLOW_MILLISECONDS)
                if not fetched:
                    self.is_behind = False
                    continue
                due = self._committed + COMMIT_SECONDS
                while fetched:
                    if fetched[partition][0].offset > position.offset + MOST_MARKERS:
                        await self._check_for_gap(consumer)
                    await self._take(fetched[partition])
                    if (seconds := due - time.monotonic()) <= 0:
                        break
                    fetched = await consumer.getmany(timeout_ms=1000 * seconds)
                unread = (consumer.last_stable_offset(partition) or 0) - position.offset
                async with self._lock:
                    await asyncio.to_thread(self._commit)
                self.is_behind = bool(fetched) and unread > MOST_MARKERS

    async def follow_erasures(self) -> None:
        """Carry out each erasure as it comes, until cancelled."""
        while True:
            await self._erasures.changed.wait()
            self._erasures.changed.clear()
            async with self._lock:
                await self._erase()
            while self._archive.has_garbage:  # a reader keeps it, and no row may come for long
                await asyncio.sleep(COMMIT_SECONDS)
                async with self._lock:
                    await asyncio.to_thread(self._commit)

    async def _take(self, messages: list[Any]) -> None:
        async with self._lock:
            await self._erase()  # first, or it would take later requests too
            await asyncio.to_thread(self._add, messages, sieve := self._erasures.sieve)
            while sieve.found:
                id, visitors = sieve.found.popitem()
                await self._context.publish(
                    TOPIC, more_visitors(id, sieve.erasures[id].time, visitors)
                )

    async def _erase(self) -> None:
        """Carry out new erasures. Their marks are committed last, so a crash repeats each step."""
        erasures = self._erasures
        if self._checked is erasures.by_id:
            return
        self._checked, receipts, marks = erasures.by_id, Changes(), Changes()
        for id, erasure in erasures.due(self._database).items():
            await asyncio.to_thread(self._archive.erase, trace := Trace(erasure))
            await self._context.publish(TOPIC, erasures.unlisted_visitors(id, trace))
            receipts |= erasures.receipt(id, Stream.ARCHIVE, trace) if erasure.names else {}
            marks |= mark_of(id)
        if receipts:
            await asyncio.to_thread(self._commit)
            await asyncio.to_thread(self._database.purge)
            self._context.status.on_erasure()
            await self._context.publish(TOPIC, receipts)
        self._database.commit(marks)

    async def _check_for_gap(self, consumer: AIOKafkaConsumer) -> None:
        partition = self._partition
        # A transaction's marker takes one offset.
        if (await consumer.beginning_offsets([partition]))[partition] > self._position.offset + 1:
            log.warning("%s has expired in part, so this archive lacks rows", partition.topic)
            async with self._lock:
                self._archive.note_gap()
                self._commit()

    def _add(self, messages: list[Any], sieve: Sieve) -> None:
        for message in messages:
            rows = decode_rows((batch := batch_in(message)).items)
            self._archive.add(sieve.sift(rows, message.timestamp // 1000))
            self._note_arrival(rows)
            self._archive.on_watermark(batch.progress.now if batch.progress else 0)
        self._position.offset = messages[-1].offset + 1

    def _note_arrival(self, rows: list[Row]) -> None:
        if times := [row.time for row in rows if isinstance(row, RequestRows) and len(row)]:
            newest = self._arrivals.note_usable(np.concatenate(times), time.time())
            if newest > (self._position.last_line or 0):
                self._arrivals.last_line = self._position.last_line = newest

    def _commit(self) -> None:
        self._archive.before_commit()
        self._database.commit(self._store.changes())
        self._archive.after_commit()
        self._committed = time.monotonic()


def discard_archive(context: WorkerContext) -> None:
    """Delete a worker's archive."""
    if (folder := context.directory / ARCHIVE_REPLICA).exists():
        discard(folder)
    shutil.rmtree(context.directory / ARCHIVE, ignore_errors=True)
