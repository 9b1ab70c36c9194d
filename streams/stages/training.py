"""A sample of the site's own examples, and the schedule for learning from it."""

from itertools import takewhile

from msgspec import Struct

from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotModel, RobotSettings
from footfall.models.robots.reservoir import Reservoir
from footfall.models.robots.training import TrainingJob
from footfall.models.time import DAY
from footfall.streams.state.store import Store

# Fewer examples of either class cannot improve on a model made from several whole sites.
MIN_EXAMPLES = 100
# A swarm run is worth its seconds only when this share of the sample is new.
MIN_NEW_SHARE = 0.25
# The first sample spans a whole day, night and all. Each later wait is longer, up to a season.
FIRST_WAIT = DAY
BACKOFF = 3
LONGEST_WAIT = 90 * DAY


class Schedule(Struct):
    """When the next training run may start."""

    earliest: int | None = None  # the log time before which no run starts
    wait: int = FIRST_WAIT
    new: int = 0  # examples added since the last run


class Training:
    """Keeps the sample, and schedules the training runs."""

    def __init__(self, store: Store, settings: RobotSettings) -> None:
        self._settings = settings
        self._schedule = store.cell("training", Schedule)
        self._slots = store.table("examples", str, Example)
        self._samples = [self._load(robot) for robot in (False, True)]

    def add(self, examples: list[Example]) -> None:
        if not self._settings.retrain:
            return
        schedule = self._schedule
        for example in examples:
            if schedule.earliest is None:
                schedule.earliest = example.time + schedule.wait
            if taken := self._samples[example.robot].offer(example):
                slot, is_new = taken
                self._slots[_key(example.robot, slot)] = example
                schedule.new += is_new

    def due(self, now: int) -> bool:
        schedule = self._schedule
        if schedule.earliest is None or now < schedule.earliest or not self._settings.retrain:
            return False
        people, robots = (len(sample.examples) for sample in self._samples)
        is_enough = min(people, robots) >= MIN_EXAMPLES
        return is_enough and schedule.new >= MIN_NEW_SHARE * (people + robots)

    def start(self, now: int, current: RobotModel) -> TrainingJob:
        """Make the job for a run, and schedule the next."""
        schedule = self._schedule
        schedule.wait = min(schedule.wait * BACKOFF, LONGEST_WAIT)
        schedule.earliest, schedule.new = now + schedule.wait, 0
        examples = [example for sample in self._samples for example in sample.examples]
        return TrainingJob(now, self._settings, current, examples)

    def _load(self, robot: bool) -> Reservoir:
        capacity = self._settings.sample_size // 2
        stored = (self._slots.peek(_key(robot, slot)) for slot in range(capacity))
        return Reservoir(capacity, filter(None, takewhile(bool, stored)))


def _key(robot: bool, slot: int) -> str:
    return f"{'robot' if robot else 'human'} {slot}"
