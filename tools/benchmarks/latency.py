"""The time from producing a line to consuming its prediction."""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from datetime import datetime

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import topic
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake

TICK_SECONDS = 0.005


class Listener:
    """Keeps predictions as they come, unread, so that reading them delays nothing."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self.received: list[tuple[float, bytes]] = []
        self._consumer = consumer

    async def skip_earlier(self, kafka: KafkaSettings) -> None:
        name = topic(kafka, "predictions")
        partitions = [TopicPartition(name, number) for number in range(kafka.partitions)]
        self._consumer.assign(partitions)
        for partition, end in (await self._consumer.end_offsets(partitions)).items():
            self._consumer.seek(partition, end)

    async def listen(self) -> None:
        async for message in self._consumer:
            self.received.append((time.perf_counter(), message.value))


async def feed(
    producer: AIOKafkaProducer, raw: str, lines: Sequence[str], rate: int, key: bytes | None = None
) -> list[float]:
    """Gives the time at which each line went to the producer."""
    sent: list[float] = []
    started = time.perf_counter()
    for number, line in enumerate(lines):
        while time.perf_counter() < started + number / rate:
            await asyncio.sleep(TICK_SECONDS)
        sent.append(time.perf_counter())
        await producer.send(raw, line.encode(), key)
    await producer.flush()
    return sent


def delays(
    lines: list[str], sent: Sequence[float], received: Iterable[tuple[float, bytes]]
) -> list[float]:
    """Where lines agree in client, time and page, the first counts, which can only add delay."""
    intake = Intake(Settings())
    entries, places, _ = intake.entries(lines)
    placed = zip(intake.reader.requests(entries)[0].rows(), places.tolist(), strict=True)
    produced = {(r.client, r.time, r.page): sent[place] for r, place in reversed(list(placed))}
    found = []
    for arrival, value in received:
        record = json.loads(value)
        moment = int(datetime.fromisoformat(record["time"]).timestamp())
        if (start := produced.get((record["client"], moment, record["page"]))) is not None:
            found.append(arrival - start)
    return found
