"""The global tables and read replicas: what every worker follows on compacted topics.

It predicts and judges with the rule book, the model, the campaign labels and the operator's
decisions. Read replicas of the site and traffic stages' state, and of the archive, let it answer
for the whole cluster. They grow with the cluster's traffic and not its own, so it may do without.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.models.robots.model import RobotModel
from footfall.models.traffic.campaigns import GroupKey, GroupLabel
from footfall.streams.decisions import TABLE, TOPIC, DecisionChanges, DecisionReplica, Decisions
from footfall.streams.kafka.archive import ArchiveReplica, discard_archive
from footfall.streams.kafka.connections import COMMITTED, consuming
from footfall.streams.kafka.erasures import Erasures
from footfall.streams.kafka.replica import Replica
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.model_store import load_model
from footfall.streams.stages.base import StoredBook, Stream, book_changes
from footfall.streams.state.database import discard
from footfall.streams.state.store import Changes, Table, encoded
from footfall.streams.view import SITE_REPLICA, TRAFFIC_REPLICA, StateView

_MODEL, _LABELS, _CLOCK = "model", "signs", "book.clock"
DECISION_TIMEOUT_SECONDS = 10


class DecisionTopic(DecisionReplica):
    """The operator's decisions. Make it in the event loop, and change it from another thread."""

    def __init__(self, context: WorkerContext) -> None:
        self.replica = Replica(context.directory / TOPIC, context.partition(TOPIC))
        self.erasures = Erasures(self.replica.saved, context.settings.privacy.fingerprint)
        super().__init__(self.replica.saved)
        self._context, self._loop = context, asyncio.get_running_loop()

    def refresh(self) -> None:
        super().refresh()
        self.erasures.refresh()

    def _write(self, changes: DecisionChanges) -> None:
        sending = self._context.publish(TOPIC, encoded(TABLE, changes.items()))
        try:
            asyncio.run_coroutine_threadsafe(sending, self._loop).result(DECISION_TIMEOUT_SECONDS)
        except (KafkaError, TimeoutError) as error:
            raise FootfallError(f"Kafka has not confirmed the decision: {error!r}") from None
        Decisions._write(self, changes)  # so that this worker's next answer has it already


class ReplicatedTables:
    """A worker's replicas of the compacted topics."""

    def __init__(self, context: WorkerContext, *, keeps_replicas: bool) -> None:
        book, model, labels = (
            Replica(context.directory / name, context.partition(name))
            for name in (Stream.RULE_BOOK, Stream.MODEL, Stream.LABELS)
        )
        self.model = self._initial_model = load_model(context.settings.robots.model)
        self.book = StoredBook(partial(Table, book.saved))
        self.book_clock = 0  # the log's time up to which the book has learned
        self.book_moved = asyncio.Event()
        self._clocks = Table[str, int](book.saved, _CLOCK, str, int)
        self.labels: dict[GroupKey, GroupLabel] = {}
        self._models = Table[str, RobotModel](model.saved, _MODEL, str, RobotModel)
        self._labels = Table[GroupKey, GroupLabel](labels.saved, _LABELS, GroupKey, GroupLabel)
        self.decisions: Decisions
        self.decisions = decisions = DecisionTopic(context)
        self.erasures = decisions.erasures
        self._on_change: dict[Replica, Callable[[], None]] = {
            book: self._read_book,
            model: self._read_model,
            labels: self._read_labels,
            decisions.replica: decisions.refresh,
        }
        self.view: StateView | None = None
        self.archive: ArchiveReplica | None = None
        if keeps_replicas:
            traffic, *sites = replicas = [Replica(*each) for each in _replicas(context).items()]
            self._on_change |= dict.fromkeys(replicas, lambda: None)
            saved = [site.saved for site in sites]
            archive = self.archive = ArchiveReplica(context, self.erasures)
            self.view = StateView(
                saved, traffic.saved, book.saved, context.settings, archive.reader, decisions
            )
        else:
            for folder in filter(Path.exists, _replicas(context)):
                discard(folder)  # or commands would answer from what has gone stale
            discard_archive(context)

    async def open(self, options: dict[str, Any]) -> list[Coroutine[Any, Any, None]]:
        """Catch up, and give the coroutines that keep up.

        It does not wait for a dead worker's open transaction, which only opening its task ends.
        """
        async with consuming(**options, **COMMITTED) as probe:
            for replica, on_change in self._on_change.items():
                await replica.catch_up(options, probe)
                on_change()
        followers = [replica.follow(options, notify) for replica, notify in self._on_change.items()]
        if self.archive:
            followers += self.archive.follow(), self.archive.follow_erasures()
        return followers

    def _read_book(self) -> None:
        self.book.refresh()
        self.book_clock = next((clock for _, clock in self._clocks.scan()), 0)
        self.book_moved.set()

    def _read_model(self) -> None:
        self.model = next((model for _, model in self._models.scan()), self._initial_model)

    def _read_labels(self) -> None:
        self.labels.clear()
        self.labels.update(self._labels.scan())


# What each batch for a global table changes in it.
TABLE_CHANGES: dict[Stream, Callable[[list[Any]], Changes]] = {
    Stream.RULE_BOOK: lambda batch: book_changes(*batch),
    Stream.MODEL: lambda batch: encoded(_MODEL, [("current", batch[0])]),
    Stream.LABELS: lambda batch: encoded(_LABELS, batch),
}


def book_clock_changes(clock: int) -> Changes:
    """Make the entry that tells how far the rule book has learned."""
    return encoded(_CLOCK, [("", clock)])


def _replicas(context: WorkerContext) -> dict[Path, TopicPartition]:
    """Give the folder and changelog of the traffic stage, and then of each site partition."""
    replicas = {context.directory / TRAFFIC_REPLICA: context.partition("traffic-changelog")}
    for number in range(context.partitions[Stream.SITE_EVENTS]):
        folder = context.directory / f"{SITE_REPLICA}-{number}"
        replicas[folder] = context.partition("site-changelog", number)
    return replicas
