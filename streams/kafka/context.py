"""What the tasks of one worker share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

from footfall.models.records import Alert
from footfall.streams.kafka.outbox import PRODUCER
from footfall.streams.kafka.topics import topic
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stage
from footfall.streams.summary import Status, Summary


@dataclass
class WorkerContext:
    options: dict[str, Any]  # for any Kafka client
    settings: Settings
    partitions: dict[str, int]  # of each topic
    directory: Path
    summary: Summary
    status: Status
    notify: Callable[[Alert], None]
    checkpointed: float | None = None  # when any of them last did, by the wall clock
    intake: Callable[[bytes | None], Stage] | None = None  # gives the stage for a log format

    def __post_init__(self) -> None:
        self.outputs = AIOKafkaProducer(**self.options, **PRODUCER, enable_idempotence=True)

    def partition(self, name: str, number: int = 0) -> TopicPartition:
        return TopicPartition(topic(self.settings.kafka, name), number)
