"""The tasks that learn from the whole site's closed sessions and broadcast the result."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, msgpack

from footfall.models.robots.labels import Example
from footfall.streams.book import book_changes
from footfall.streams.kafka.broadcasts import model_changes
from footfall.streams.kafka.task import Task
from footfall.streams.retraining import Retraining
from footfall.streams.stages.rules import Lesson, Rules
from footfall.streams.stages.training import Training
from footfall.streams.store import Store


class _Seen(Struct):
    now: int = 0  # the latest log time that any sender reported
    published: str = ""  # the version of the model last broadcast


class RulesTask(Task):
    stage = "rules"
    source = "lessons"

    def restore(self, store: Store) -> None:
        self.rules = Rules(store, self.context.settings.rules)
        self.rules.apply_thresholds()
        self._seen = store.cell("seen", _Seen)
        self._heard = time.monotonic()

    async def handle(self, messages: Sequence[Any]) -> None:
        for pack in filter(None, map(self.unpack, messages)):
            self.rules.learn(msgpack.decode(pack.items, type=list[Lesson]))
            self._seen.now = max(self._seen.now, pack.progress.now if pack.progress else 0)
            self._heard = time.monotonic()

    async def tend(self) -> None:
        now = self._seen.now + int(time.monotonic() - self._heard)
        self.rules.expire(now)
        if self.rules.due(now):
            changes = book_changes(self.rules.rethreshold(now))
            self.broadcast(self.context.partition("rulebook"), changes)


class TrainingTask(Task):
    stage = "training"
    source = "examples"

    def restore(self, store: Store) -> None:
        self._training = Training(store, self.context.settings.robots)
        self._retraining = Retraining(store, self._training, self.context.settings.robots)
        self._seen = store.cell("seen", _Seen)

    async def handle(self, messages: Sequence[Any]) -> None:
        for pack in filter(None, map(self.unpack, messages)):
            self._training.add(msgpack.decode(pack.items, type=list[Example]))
            self._seen.now = max(self._seen.now, pack.progress.now if pack.progress else 0)

    async def tend(self) -> None:
        self._retraining.step(self._seen.now, reproducible=False)
        if (model := self._retraining.model).version != self._seen.published:
            self._seen.published = model.version
            self.broadcast(self.context.partition("model"), model_changes(model))

    async def close(self) -> None:
        self._retraining.close()
        await super().close()
