"""When to retrain the robot model, and when to adopt the result.

A job is fixed by the log time at which it starts. Until its result is adopted the job is part of
the state, so a restart simply runs it again.
"""

from collections.abc import Iterator

from msgspec import Struct

from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotModel, RobotSettings
from footfall.models.robots.training import TrainingJob
from footfall.models.time import HOUR
from footfall.streams.model_store import ModelSource, Versions, load_model, retrained_models
from footfall.streams.stages.base import Output, Stage, Stream
from footfall.streams.stages.training import Training
from footfall.streams.state.store import Store
from footfall.streams.trainer import Trainer

# Jobs start and end at multiples of this. A replay at full speed then seldom waits for the trainer.
ADOPTION_SECONDS = 12 * HOUR


class _Schedule(Struct):
    adopt_at: int | None = None
    origin: str = ""  # the version of the model file that the site's models descend from


class Retraining(Stage):
    """The training stage: examples in, models out.

    If it `is_reproducible`, it adopts a result at a fixed log time, and waits for it if it must.
    Otherwise it never waits, and adopts the result at the first watermark that finds it ready.
    """

    def __init__(self, store: Store, settings: RobotSettings, *, is_reproducible: bool) -> None:
        self._training, self._is_reproducible = Training(store, settings), is_reproducible
        self._published = ""
        self._enabled = settings.retrain and not settings.pin
        self._schedule = store.cell("retraining", _Schedule)
        self._jobs = store.table("retraining.jobs", str, TrainingJob)
        self._models = retrained_models(store)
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
        self._date_adoption(now)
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
                self._date_adoption(now)
            schedule.adopt_at = self._jobs["current"] = self._trainer = None

    def _choose(self, given: RobotModel, settings: RobotSettings) -> tuple[RobotModel, ModelSource]:
        if settings.pin not in ("", given.version):
            return self._versions.find(settings.pin)
        if not settings.pin and (own := self._models.peek("current")):
            return own, "retrained"
        return given, "file" if settings.model else "shipped"

    def _start_from(self, model: RobotModel | None) -> None:
        """Make this the site's model, and drop any job under way: it descends from another."""
        self._models["current"] = model
        self._schedule.adopt_at = self._jobs["current"] = None

    def _date_adoption(self, now: int) -> None:
        latest = self._versions.adoptions[-1]
        latest.time = latest.time or now or None  # a worker's clock is 0 until its first line

    def _running(self) -> Trainer:
        if self._trainer is None:
            job = self._jobs.peek("current")
            assert job is not None
            self._trainer = Trainer(job)
        return self._trainer

    def close(self) -> None:
        if self._trainer:
            self._trainer.cancel()
