"""What the tasks of one worker share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition

from footfall.models.records import Alert
from footfall.streams.kafka.connections import PRODUCER, Outbox
from footfall.streams.kafka.topics import topic
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stage
from footfall.streams.state.store import Changes
from footfall.streams.summary import Status, Summary

# The logger for what the operator wants to hear though nothing is wrong.
OPERATOR_LOG = "footfall.defence"


@dataclass
class WorkerContext:
    """A worker's settings, counters and producer of records."""

    options: dict[str, Any]  # for any Kafka client
    settings: Settings
    partitions: dict[str, int]  # of each topic
    directory: Path
    summary: Summary
    status: Status
    notify: Callable[[Alert], None]
    intake: Callable[[bytes | None], Stage] | None = None  # gives the stage for a log format

    def __post_init__(self) -> None:
        self.outputs = AIOKafkaProducer(**self.options, **PRODUCER, enable_idempotence=True)

    def partition(self, name: str, number: int = 0) -> TopicPartition:
        return TopicPartition(topic(self.settings.kafka, name), number)

    async def publish(self, name: str, entries: Changes) -> None:
        """Write to a compacted topic, outside any transaction."""
        if entries:
            (outbox := Outbox())[self.partition(name)] += entries.items()
            await outbox.send(self.outputs)
