"""Producing many messages at once. One by one, aiokafka spends longer on each than we do."""

import asyncio
from collections import defaultdict
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

PRODUCER = {
    "compression_type": "snappy",  # aiokafka's lz4 is fixed at a level ten times slower
    "max_batch_size": 256 * 1024,
    "retry_backoff_ms": 10,  # a transaction's first write is often told to wait for the last one
}


class Outbox(defaultdict[TopicPartition, list[tuple[bytes | None, bytes | None]]]):
    """Keys and values that wait to be sent, by partition."""

    def __init__(self) -> None:
        super().__init__(list)

    async def send(self, producer: AIOKafkaProducer) -> dict[TopicPartition, int]:
        """Empty the outbox. Gives each partition's offset after its messages, all acknowledged."""
        parcels = dict(self)
        self.clear()
        ends = await asyncio.gather(*(_send(producer, *parcel) for parcel in parcels.items()))
        return dict(zip(parcels, ends, strict=True))


async def _send(producer: AIOKafkaProducer, to: TopicPartition, messages: list[Any]) -> int:
    sent = []
    batch = producer.create_batch()
    for key, value in messages:
        while batch.append(timestamp=None, key=key, value=value) is None:
            sent.append(await producer.send_batch(batch, to.topic, partition=to.partition))
            batch = producer.create_batch()
    count = batch.record_count()
    sent.append(await producer.send_batch(batch, to.topic, partition=to.partition))
    return int((await asyncio.gather(*sent))[-1].offset + count)
