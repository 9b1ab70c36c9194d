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
from footfall.streams.kafka.connections import client_options
from footfall.streams.kafka.outages import Outage
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER, ensure_topics, topic
from footfall.streams.stages.intake import LONGEST_LINE

# With one more line of the greatest length, at four bytes a character, still under 1 MB.
MESSAGE_CHARACTERS = 128 * 1024
# Lines that are not acknowledged by then have met an outage.
OUTAGE_SECONDS = 5


class Sender:
    """Writes to the raw topic, and waits out any outage."""

    def __init__(self, producer: AIOKafkaProducer, raw: str, form: str, outage: Outage) -> None:
        self._producer, self._raw, self._outage = producer, raw, outage
        self._key = socket.gethostname().encode()  # one machine's lines stay in order
        self._headers = [(FORMAT_HEADER, form.encode())] if form else []

    async def send(self, lines: list[str]) -> None:
        """Send lines, and wait until they are acknowledged."""
        await self._wait_for(self._send(lines))

    async def flush(self) -> None:
        await self._wait_for(self._flush())

    async def _send(self, lines: list[str]) -> None:
        fields = {"key": self._key, "headers": self._headers}
        await asyncio.gather(*[await self._enqueue(text, **fields) for text in _messages(lines)])

    async def _flush(self) -> None:
        headers = [(FLUSH_HEADER, secrets.token_hex(8).encode())]
        while not await self._producer.client.force_metadata_update():  # the topic may have grown
            await asyncio.sleep(1)
        for partition in await self._producer.partitions_for(self._raw):
            await (await self._enqueue(b"", partition=partition, headers=headers))

    async def _enqueue(self, value: bytes, **fields: Any) -> Any:
        """Queue a message, and give a future for its acknowledgement."""
        while True:
            with suppress(KafkaTimeoutError):  # the queue stayed full, and has not taken it
                return await self._producer.send(self._raw, value, **fields)

    async def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        began, job = time.monotonic(), asyncio.create_task(work)
        while not (await asyncio.wait([job], timeout=OUTAGE_SECONDS))[0]:
            self._outage.note_silence(began)
        job.result()
        self._outage.note_answer()


@asynccontextmanager
async def sending(
    broker: str, kafka: KafkaSettings, form: str = "", warn: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Sender]:
    """Connect a sender. `form` is the log format, which travels with the lines."""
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
    """Join lines into messages. A line that is too long keeps just enough to be rejected."""
    text = ""
    for line in lines:
        text += line[: LONGEST_LINE + 1] + "\n"
        if len(text) >= MESSAGE_CHARACTERS:
            yield text.encode()
            text = ""
    if text:
        yield text.encode()
