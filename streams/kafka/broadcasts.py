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
from footfall.streams.view import SITE_COPY, View


class Broadcasts:
    def __init__(self, directory: Path, settings: Settings, site_partitions: int) -> None:
        def replica(folder: str, name: str, number: int = 0) -> Replica:
            return Replica(directory / folder, TopicPartition(topic(settings.kafka, name), number))

        book, model, signs = (replica(name, name) for name in ("rulebook", "model", "signs"))
        traffic = replica("traffic", "traffic-changelog")
        sites = [replica(f"{SITE_COPY}-{n}", "site-changelog", n) for n in range(site_partitions)]
        self._given = load_model(Path(settings.robots.model) if settings.robots.model else None)
        self.view = View([site.saved for site in sites], traffic.saved, book.saved, settings)
        self.book = StoredBook(partial(Table, book.saved))
        self._models: Table[str, RobotModel] = Table(model.saved, "model", str, RobotModel)
        self.signs: Table[Signature, Sign] = Table(signs.saved, "signs", Signature, Sign)
        self._cached: dict[Replica, Sequence[Table[Any, Any]]] = {
            book: self.book.tables,
            model: [self._models],
            signs: [self.signs],
            **dict.fromkeys([traffic, *sites], ()),
        }

    @property
    def model(self) -> RobotModel:
        return self._models.peek("current") or self._given

    def model_changes(self, model: RobotModel) -> Changes:
        return self._models.encode([("current", model)])

    async def open(self, options: dict[str, Any]) -> list[Coroutine[Any, Any, None]]:
        """Catch up. Gives the coroutines that keep up."""
        return [
            _follow(replica, await replica.open(options), tables)
            for replica, tables in self._cached.items()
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
