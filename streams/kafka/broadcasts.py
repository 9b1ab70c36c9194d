"""What every worker follows on compacted topics.

It predicts and judges with the rule book, the model and the signs. The state of the site and
traffic stages lets it answer for the whole cluster.
"""

from collections.abc import Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.models.robots.model import RobotModel
from footfall.models.traffic.signs import Sign, Signature
from footfall.streams.book import StoredBook
from footfall.streams.kafka.replica import Replica
from footfall.streams.kafka.topics import topic
from footfall.streams.model_files import load_model
from footfall.streams.settings import Settings
from footfall.streams.store import Changes, Table
from footfall.streams.view import View


class Broadcasts:
    def __init__(self, directory: Path, settings: Settings) -> None:
        self._given = load_model(Path(settings.robots.model) if settings.robots.model else None)
        self._replicas = [
            Replica(directory / name, TopicPartition(topic(settings.kafka, name), 0))
            for name in ("rulebook", "model", "signs")
        ] + [
            Replica(directory / name, TopicPartition(topic(settings.kafka, f"{name}-changelog"), 0))
            for name in ("site", "traffic")
        ]
        book, _, _, site, traffic = (replica.saved for replica in self._replicas)
        self.view = View(site, traffic, book, settings)
        self.book = StoredBook(partial(Table, self._replicas[0].saved))
        self._models: Table[str, RobotModel] = Table(
            self._replicas[1].saved, "model", str, RobotModel
        )
        self.signs: Table[Signature, Sign] = Table(
            self._replicas[2].saved, "signs", Signature, Sign
        )

    @property
    def model(self) -> RobotModel:
        return self._models.peek("current") or self._given

    def model_changes(self, model: RobotModel) -> Changes:
        return self._models.encode([("current", model)])

    async def open(self, options: dict[str, Any]) -> list[Coroutine[Any, Any, None]]:
        """Catch up. Gives the coroutines that keep up."""
        tables: list[Sequence[Table[Any, Any]]] = [
            self.book.tables,
            [self._models],
            [self.signs],
            [],
            [],
        ]
        return [
            _follow(replica, await replica.open(options), its_tables)
            for replica, its_tables in zip(self._replicas, tables, strict=True)
        ]


async def _follow(
    replica: Replica, consumer: AIOKafkaConsumer, tables: Sequence[Table[Any, Any]]
) -> None:
    try:
        while True:
            if await replica.follow(consumer):
                for table in tables:
                    table.refresh()
    finally:
        await consumer.stop()
