"""Which requests belong to one session."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from footfall.models.columns import Column
from footfall.models.settings import Positive, Section
from footfall.models.time import DAY

# A monitor never pauses, and its session must still end and be judged.
LONGEST_SECONDS = DAY

# The watermark moves in steps of a quarter of the lateness, and no longer than this. Longer steps
# make larger and cheaper batches, and delay verdicts and closed sessions by as much.
LONGEST_STEP_SECONDS = 30


class SessionSettings(Section, frozen=True):
    """The `sessions` settings."""

    mode: Literal["idle", "tumbling"] = "idle"
    timeout: Positive = 30 * 60
    lateness: Annotated[int, Meta(ge=0, le=LONGEST_SECONDS)] = 2 * 60
    by_user: bool = False
    by_cookie: str = ""
    most_visitors: Positive = 1_000_000

    @property
    def step(self) -> int:
        return max(1, min(self.lateness // 4, LONGEST_STEP_SECONDS))

    def watermark(self, clock: Column) -> Column:
        """Give the time before which a request is late, at each of these times of the log."""
        watermark: Column = np.maximum(0, clock - self.lateness) // self.step * self.step
        return watermark

    def anchor(self, time: int) -> int:
        """Give the time that names a session which a request opens at `time`."""
        return time if self.mode == "idle" else time - time % self.timeout

    def deadline(self, start: int, end: int) -> int:
        """Give the first time that no longer belongs to a session from `start` to `end`."""
        if self.mode == "idle":
            return min(end + self.timeout, start + LONGEST_SECONDS)
        return self.anchor(start) + self.timeout

    def admits(self, start: int, end: int, time: int) -> bool:
        """Tell whether a request at `time` belongs to a session from `start` to `end`."""
        if self.mode == "idle" and time >= start:  # nearly every request, so spelt out
            return time < end + self.timeout and time < start + LONGEST_SECONDS
        if time >= start:
            return time < self.deadline(start, end)
        return start < self.deadline(time, time)
