"""Putting log lines on the raw topic."""

import asyncio
import math
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, KafkaTimeoutError

from footfall.models.errors import FootfallError
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.outages import Outage
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER, ensure_topics, topic
from footfall.streams.stages.intake import LONGEST_LINE

# With one more line of the greatest length, at four bytes a character, still under 1 MB.
MESSAGE_CHARACTERS = 128 * 1024
# Lines that are not acknowledged by then have met an outage.
PATIENCE_SECONDS = 5


class Sender:
    def __init__(self, producer: AIOKafkaProducer, raw: str, form: str, outage: Outage) -> None:
        self._producer = producer
        self._raw = raw
        self._outage = outage
        self._key = socket.gethostname().encode()  # one machine's lines stay in order
        self._headers = [(FORMAT_HEADER, form.encode())] if form else []

    async def send(self, lines: list[str]) -> None:
        """Returns once the lines are acknowledged, however long that takes."""
        await self._outwait(self._send(lines))

    async def flush(self) -> None:
        await self._outwait(self._flush())

    async def _send(self, lines: list[str]) -> None:
        marks = {"key": self._key, "headers": self._headers}
        await asyncio.gather(*[await self._enqueue(text, **marks) for text in _messages(lines)])

    async def _flush(self) -> None:
        headers = [(FLUSH_HEADER, secrets.token_hex(8).encode())]
        while not await self._producer.client.force_metadata_update():  # the topic may have grown
            await asyncio.sleep(1)
        for partition in await self._producer.partitions_for(self._raw):
            await (await self._enqueue(b"", partition=partition, headers=headers))

    async def _enqueue(self, value: bytes, **marks: Any) -> Any:
        """Gives a future for the acknowledgement."""
        while True:
            with suppress(KafkaTimeoutError):  # the queue stayed full, and has not taken it
                return await self._producer.send(self._raw, value, **marks)

    async def _outwait(self, work: Coroutine[Any, Any, None]) -> None:
        began, job = time.monotonic(), asyncio.create_task(work)
        while not (await asyncio.wait([job], timeout=PATIENCE_SECONDS))[0]:
            self._outage.note_silence(began)
        job.result()
        self._outage.note_answer()


@asynccontextmanager
async def sending(
    broker: str, kafka: KafkaSettings, form: str = "", warn: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Sender]:
    outage = Outage(broker, "the lines wait for it", warn)
    options = client_options(broker, kafka)
    await ensure_topics(options, kafka, ["raw"])
    try:
        async with AIOKafkaProducer(
            **options, enable_idempotence=True, compression_type="snappy"
        ) as producer:
            # Or it would drop the lines of a partition that has had no leader for 40 s.
            producer._message_accumulator._batch_ttl = math.inf
            yield Sender(producer, topic(kafka, "raw"), form, outage)
    except KafkaError as error:
        raise FootfallError(f"Kafka at {broker} did not take all the lines: {error}") from None


def _messages(lines: list[str]) -> Iterator[bytes]:
    """Of a line that is too long, just enough for the worker to reject it."""
    held: list[str] = []
    size = 0
    for line in lines:
        held.append(line[: LONGEST_LINE + 1])
        size += len(held[-1]) + 1
        if size >= MESSAGE_CHARACTERS:
            yield "\n".join([*held, ""]).encode()
            held, size = [], 0
    if held:
        yield "\n".join([*held, ""]).encode()
