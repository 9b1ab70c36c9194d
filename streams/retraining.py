"""Retraining on another core, the model that is current, and those that were.

A job is fixed by the log time at which it starts. Until its result is adopted the job is part of
the state, so a restart simply runs it again.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from footfall.models.errors import FootfallError
from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotModel
from footfall.models.robots.settings import RobotSettings
from footfall.models.robots.training import Job
from footfall.models.time import HOUR
from footfall.streams.model_files import load_model
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.training import Training
from footfall.streams.state.store import Saved, Store, Table
from footfall.streams.trainer import Trainer

# Jobs start and end at multiples of this. A replay at full speed then seldom waits for the trainer.
ADOPTION_SECONDS = 12 * HOUR
# Years of retraining at its usual pace, in a few hundred kilobytes.
KEPT_VERSIONS = 20

Source = Literal["shipped", "file", "retrained"]


class Adoption(Struct):
    version: str
    source: Source
    time: int | None = None  # in the log; None until its clock first moves


class _History(Struct):
    adoptions: list[Adoption] = []


class Versions:
    """The models that a state has used. The last of `adoptions` is in use."""

    def __init__(self, store: Store) -> None:
        self.adoptions = store.cell("versions", _History).adoptions
        self._models = store.table("versions.models", str, RobotModel)

    def find(self, version: str) -> tuple[RobotModel, Source]:
        for adoption in self.adoptions:
            if adoption.version == version and (model := self._models.peek(version)):
                return model, adoption.source
        known = ", ".join(adoption.version for adoption in self.adoptions) or "none"
        raise FootfallError(f"the state has no robot model {version!r}; its versions are: {known}")

    def adopt(self, model: RobotModel, source: Source) -> None:
        adoptions = self.adoptions
        self._models[model.version] = model
        if not adoptions or adoptions[-1].version != model.version:
            others = [adoption for adoption in adoptions if adoption.version != model.version]
            adoptions[:] = [*others, Adoption(model.version, source)]
        if len(adoptions) > KEPT_VERSIONS:
            self._models[adoptions.pop(0).version] = None


def current_model(saved: Saved) -> RobotModel:
    """The model that last judged in a state: a run's, or a worker's task `training-0`."""
    store = Store(saved)
    versions = Versions(store)
    if versions.adoptions:
        return versions.find(versions.adoptions[-1].version)[0]
    return _own_models(store).peek("current") or load_model()


def _own_models(store: Store) -> Table[str, RobotModel]:
    """Its one entry, "current", is absent while the site follows the shipped or given model."""
    return store.table("retraining.models", str, RobotModel)


class _Schedule(Struct):
    adopt_at: int | None = None
    origin: str = ""  # the version of the model file that the site's models descend from


class Retraining:
    """The training stage: examples in, models out.

    If it `is_reproducible`, it adopts a result at a fixed log time, and waits for it if it must.
    Otherwise it never waits, and adopts the result at the first watermark that finds it ready.
    """

    def __init__(self, store: Store, settings: RobotSettings, *, is_reproducible: bool) -> None:
        self._training, self._is_reproducible = Training(store, settings), is_reproducible
        self._published = ""
        self._enabled = settings.retrain and not settings.pin
        self._schedule = store.cell("retraining", _Schedule)
        self._jobs = store.table("retraining.jobs", str, Job)
        self._models = _own_models(store)
        self._versions = Versions(store)
        self._trainer: Trainer | None = None
        given = load_model(settings.model)
        if settings.model and given.version != self._schedule.origin:
            self._schedule.origin = given.version
            self._start_from(None)
        self.model, source = self._choose(given, settings)
        if settings.pin:
            self._start_from(self.model)  # so that a rollback outlasts the pin
        self._versions.adopt(self.model, source)

    def process(self, batch: list[Example]) -> Iterator[Output]:
        self._training.add(batch)
        yield from ()

    def on_watermark(self, time: int) -> Iterator[Output]:
        self._step(time)
        if self.model.version != self._published:
            self._published = self.model.version
            yield Stream.MODEL, [self.model]

    def _step(self, now: int) -> None:
        self._date(now)
        schedule = self._schedule
        if not self._enabled:
            return
        if schedule.adopt_at is None:
            if self._training.due(now):
                job = self._jobs["current"] = self._training.start(now, self.model)
                schedule.adopt_at = now - now % ADOPTION_SECONDS + ADOPTION_SECONDS
                self._trainer = Trainer(job)
        elif now >= schedule.adopt_at if self._is_reproducible else self._running().done():
            if better := self._running().result():
                self.model = self._models["current"] = better
                self._versions.adopt(better, "retrained")
                self._date(now)
            schedule.adopt_at = self._jobs["current"] = self._trainer = None

    def _choose(self, given: RobotModel, settings: RobotSettings) -> tuple[RobotModel, Source]:
        if settings.pin not in ("", given.version):
            return self._versions.find(settings.pin)
        if not settings.pin and (own := self._models.peek("current")):
            return own, "retrained"
        return given, "file" if settings.model else "shipped"

    def _start_from(self, model: RobotModel | None) -> None:
        """A job under way descends from another model, and is dropped."""
        self._models["current"] = model
        self._schedule.adopt_at = self._jobs["current"] = None

    def _date(self, now: int) -> None:
        latest = self._versions.adoptions[-1]
        latest.time = latest.time or now or None  # a worker's clock is 0 until it hears a line

    def _running(self) -> Trainer:
        if self._trainer is None:
            job = self._jobs.peek("current")
            assert job is not None
            self._trainer = Trainer(job)
        return self._trainer

    def close(self) -> None:
        if self._trainer:
            self._trainer.cancel()
