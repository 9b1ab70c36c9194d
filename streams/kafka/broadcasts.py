"""What every worker follows on compacted topics.

It predicts and judges with the rule book, the model and the signs. Copies of the site and traffic
stages' state let it answer for the whole cluster. They grow with the cluster's traffic and not its
own, so it may do without them.
"""

from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.models.robots.model import RobotModel
from footfall.models.traffic.signs import Sign, Signature
from footfall.streams.book import StoredBook
from footfall.streams.database import discard
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.replica import Replica
from footfall.streams.model_files import load_model
from footfall.streams.store import Changes, Table, encoded
from footfall.streams.view import SITE_COPY, TRAFFIC_COPY, View

_MODEL, _SIGNS = "model", "signs"


class Broadcasts:
    def __init__(self, context: WorkerContext, *, keeps_copies: bool) -> None:
        book, model, signs = (
            Replica(context.directory / name, context.partition(name))
            for name in ("rulebook", "model", "signs")
        )
        self._given = load_model(context.settings.robots.model)
        self.book = StoredBook(partial(Table, book.saved))
        self.model = self._given
        self.signs: dict[Signature, Sign] = {}
        self._models: Table[str, RobotModel] = Table(model.saved, _MODEL, str, RobotModel)
        self._signs: Table[Signature, Sign] = Table(signs.saved, _SIGNS, Signature, Sign)
        self._on_news: dict[Replica, Callable[[], None]] = {
            book: self.book.refresh,
            model: self._read_model,
            signs: self._read_signs,
        }
        self.view: View | None = None
        if keeps_copies:
            traffic, *sites = copies = [Replica(*each) for each in _copies(context).items()]
            self._on_news |= dict.fromkeys(copies, lambda: None)
            saved = [site.saved for site in sites]
            self.view = View(saved, traffic.saved, book.saved, context.settings)
        else:
            for folder in filter(Path.exists, _copies(context)):
                discard(folder)  # or commands would answer from what has gone stale

    async def open(self, options: dict[str, Any]) -> list[Coroutine[Any, Any, None]]:
        """Catch up. Gives the coroutines that keep up."""
        followers = []
        for replica, on_news in self._on_news.items():
            followers.append(_follow(replica, await replica.open(options), on_news))
            on_news()
        return followers

    def _read_model(self) -> None:
        self.model = next((model for _, model in self._models.scan()), self._given)

    def _read_signs(self) -> None:
        self.signs.clear()
        self.signs.update(self._signs.scan())


def model_changes(model: RobotModel) -> Changes:
    return encoded(_MODEL, [("current", model)])


def sign_changes(signs: dict[Signature, Sign | None]) -> Changes:
    return encoded(_SIGNS, signs.items())


def _copies(context: WorkerContext) -> dict[Path, TopicPartition]:
    """The folder and the changelog of the traffic stage, and then of each site partition."""
    copies = {context.directory / TRAFFIC_COPY: context.partition("traffic-changelog")}
    for number in range(context.partitions["news"]):
        folder = context.directory / f"{SITE_COPY}-{number}"
        copies[folder] = context.partition("site-changelog", number)
    return copies


async def _follow(
    replica: Replica, consumer: AIOKafkaConsumer, on_news: Callable[[], None]
) -> None:
    try:
        while True:
            if await replica.follow(consumer):
                on_news()
    finally:
        await consumer.stop()
