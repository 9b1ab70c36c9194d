"""Retraining on another core, and the model that is current.

A job is fixed by the log time at which it starts. Until its result is adopted the job is part of
the state, so a restart simply runs it again.
"""

from pathlib import Path

from msgspec import Struct

from footfall.models.robots.model import RobotModel
from footfall.models.robots.settings import RobotSettings
from footfall.models.robots.training import Job
from footfall.streams.model_files import load_model
from footfall.streams.stages.training import Training
from footfall.streams.store import Store
from footfall.streams.trainer import Trainer

# Long enough that a replay at full speed seldom has to wait for the trainer.
ADOPTION_SECONDS = 12 * 3600


class _Schedule(Struct):
    adopt_at: int | None = None
    origin: str = ""  # the version of the model file that the site's models descend from


class Retraining:
    def __init__(self, store: Store, training: Training, settings: RobotSettings) -> None:
        self._training = training
        self._enabled = settings.retrain
        self._schedule = store.cell("retraining", _Schedule)
        self._jobs = store.table("retraining.jobs", str, Job)
        self._models = store.table("retraining.models", str, RobotModel)
        self._trainer: Trainer | None = None
        given = load_model(Path(settings.model) if settings.model else None)
        if settings.model and given.version != self._schedule.origin:
            self._schedule.origin, self._schedule.adopt_at = given.version, None
            self._models["current"] = self._jobs["current"] = None
        self.model = self._models.peek("current") or given

    def step(self, now: int, *, reproducible: bool) -> None:
        """A reproducible step adopts a result at a fixed log time, and waits for it if it must.

        Any other never waits, and adopts the result as soon as it is there.
        """
        schedule = self._schedule
        if not self._enabled:
            return
        if schedule.adopt_at is None:
            if self._training.due(now):
                job = self._jobs["current"] = self._training.start(now, self.model)
                schedule.adopt_at = now + ADOPTION_SECONDS
                self._trainer = Trainer(job)
        elif now >= schedule.adopt_at if reproducible else self._running().done():
            if better := self._running().result():
                self.model = self._models["current"] = better
            schedule.adopt_at = self._jobs["current"] = self._trainer = None

    def _running(self) -> Trainer:
        if self._trainer is None:
            job = self._jobs.peek("current")
            assert job is not None
            self._trainer = Trainer(job)
        return self._trainer

    def close(self) -> None:
        if self._trainer:
            self._trainer.cancel()
