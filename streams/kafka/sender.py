"""Putting log lines on the raw topic."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER, ensure_topics, topic
from footfall.streams.stages.intake import LONGEST_LINE

# With one more line of the greatest length, at four bytes a character, still under 1 MB.
MESSAGE_CHARACTERS = 128 * 1024


class Sender:
    def __init__(self, producer: AIOKafkaProducer, raw: str, partitions: int, form: str) -> None:
        self._producer = producer
        self._raw = raw
        self._partitions = partitions
        self._key = socket.gethostname().encode()  # one machine's lines stay in order
        self._headers = [(FORMAT_HEADER, form.encode())] if form else []

    async def send(self, lines: list[str]) -> None:
        """Returns once the lines are acknowledged."""
        sent = [
            await self._producer.send(self._raw, text, self._key, headers=self._headers)
            for text in _messages(lines)
        ]
        await asyncio.gather(*sent)

    async def flush(self) -> None:
        headers = [(FLUSH_HEADER, secrets.token_hex(8).encode())]
        for partition in range(self._partitions):
            await self._producer.send_and_wait(self._raw, b"", partition=partition, headers=headers)


@asynccontextmanager
async def sending(broker: str, kafka: KafkaSettings, form: str = "") -> AsyncIterator[Sender]:
    options = client_options(broker, kafka)
    partitions = await ensure_topics(options, kafka, ["raw"])
    try:
        async with AIOKafkaProducer(
            **options, enable_idempotence=True, compression_type="snappy"
        ) as producer:
            yield Sender(producer, topic(kafka, "raw"), partitions["raw"], form)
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
