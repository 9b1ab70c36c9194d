"""What the tasks of one process share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

from footfall.streams.kafka.batches import PRODUCER
from footfall.streams.kafka.topics import topic
from footfall.streams.settings import Settings
from footfall.streams.summary import Summary


@dataclass
class WorkerContext:
    options: dict[str, Any]  # for any Kafka client
    settings: Settings
    partitions: dict[str, int]  # of each topic
    directory: Path
    summary: Summary
    checkpointed: float | None = None  # when any of them last did, by the wall clock

    def __post_init__(self) -> None:
        self.outputs = AIOKafkaProducer(**self.options, **PRODUCER, enable_idempotence=True)

    def partition(self, name: str, number: int = 0) -> TopicPartition:
        return TopicPartition(topic(self.settings.kafka, name), number)
