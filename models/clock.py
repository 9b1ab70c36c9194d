"""The log's clock.

The clock is the latest time seen in the log. The *watermark* trails it by the allowed lateness:
every line before the watermark is taken to have arrived. It moves in steps, at points that depend
on the lines alone, which is why results do not depend on how the lines were batched.

A line further ahead than the lateness is a *leap*. It may follow a real pause, or have a wrong
date, and believing that would make every later line late. So it is *undecided* until enough lines
after it agree, or one goes on from before it. Those lines are its *witnesses*, and each second
counts once, since a page and its assets may all carry one wrong date.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from footfall.models.requests import Request

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# The witnesses that confirm a leap. A new clock has less to lose, and so has a guess.
LEAP_WITNESSES = 60
FIRST_WITNESSES = 2
GUESS_WITNESSES = 3
# So many lines confirm any leap, which bounds those that wait.
MOST_UNDECIDED = 1000
# In a log of fewer lines, a pause is no surprise and a wrong guess costs little.
SHORT_LOG = 1000
# How far a line may be from the real time and still count as the present.
SKEW_SECONDS = 15 * MINUTE

# A watermark that settles everything and closes every session.
END_OF_TIME = 1 << 60

# Requests, and the time that the clock then steps to, if it does.
Run = tuple[list[Request], int | None]


class Tolerance(NamedTuple):
    step: int
    lateness: int
    witnesses: int = LEAP_WITNESSES

    @property
    def reach(self) -> int:
        """How far ahead a line may be without being a leap."""
        return max(self.lateness, self.step)


class Clock(Struct):
    """Its methods take the real time as `today`."""

    now: int = 0
    seen: int = 0  # requests so far
    leaps: list[int] = []  # the times of some requests in a row, from a leap on
    last_leap: int = 0  # the value of `seen` just after them

    @property
    def undecided(self) -> list[int]:
        """The times of the latest requests, from the first leap that is still in doubt."""
        return self.leaps if self.last_leap == self.seen else []

    def cut(
        self, held: list[Request], new: list[Request], tolerance: Tolerance, today: float
    ) -> list[Run]:
        """Move on through `new`, and give the requests in runs between the steps.

        The last run is what is undecided, and may be empty. Hold it back and pass it in again, to
        have each step come before its leap.
        """

        def is_confirmed(times: list[int], index: int) -> bool | None:
            if self.now and times[index] >= max(today, self.now) + DAY:
                return False
            is_first = not self.now and times[index] <= today + SKEW_SECONDS
            needed = FIRST_WITNESSES if is_first else tolerance.witnesses
            found = self._witnesses(times, index, tolerance.reach, needed)
            return None if 0 < found < needed else bool(found)

        return self._cut(held, new, tolerance, is_confirmed)

    def guess(
        self, held: list[Request], tolerance: Tolerance, today: float, *, is_end: bool = False
    ) -> list[Run]:
        """What `cut` will probably make of the undecided, for when no line comes. Moves nothing."""
        clock, is_bold = replace(self), is_end or self.seen < SHORT_LOG

        def is_likely(times: list[int], index: int) -> bool | None:
            leap, found = times[index], clock._witnesses(times, index, tolerance.reach, len(times))
            if not found or leap > today + SKEW_SECONDS:
                return False
            is_modest = not clock.now or (is_bold and leap - clock.now < DAY)
            return is_modest or leap >= today - SKEW_SECONDS or found >= GUESS_WITNESSES or None

        return clock._cut(held, [], tolerance, is_likely)

    def latest(self, tolerance: Tolerance, today: float) -> int:
        """The time to count a quiet spell from: the clock's, or that of a likely leap."""
        return max([self.now, *(now for _, now in self.guess([], tolerance, today) if now)])

    def _cut(
        self,
        held: list[Request],
        new: list[Request],
        tolerance: Tolerance,
        is_real: Callable[[list[int], int], bool | None],
    ) -> list[Run]:
        """`is_real` judges the leap at an index of the times, or gives None if it cannot yet."""
        times, requests = self.undecided + [request.time for request in new], held + new
        gone = len(times) - len(requests)  # undecided, but not held back
        runs: list[Run] = []
        start, end, step = 0, len(times), tolerance.step
        boundary = self.now - self.now % step + step
        for index, time in enumerate(times):
            if time < boundary:
                continue
            follows = time - self.now <= tolerance.reach or is_real(times, index)
            if follows is None:
                end = index
                break
            if follows:
                self.now, boundary = time, time - time % step + step
                runs.append((requests[start : max(0, index - gone)], time))
                start = max(0, index - gone)
        self.seen = self.last_leap = self.seen + len(new)
        self.leaps, end = times[end:], max(0, end - gone)
        return [*runs, (requests[start:end], None), (requests[end:], None)]

    def _witnesses(self, times: list[int], index: int, reach: int, enough: int) -> int:
        """Of the leap at `index`, itself included, up to `enough`. 0 if a line contradicts it."""
        leap, seconds = times[index], set[int]()
        for later in range(index, min(index + MOST_UNDECIDED, len(times))):
            if times[later] >= leap - reach:
                seconds.add(times[later])
                if len(seconds) == enough:
                    return enough
            elif times[later] >= self.now - reach:  # one that is late anyway tells nothing
                return 0
        return enough if len(times) - index >= MOST_UNDECIDED else len(seconds)


def future_warning(requests: list[Request], today: float) -> str | None:
    """What to tell the user if one of these is dated in the future."""
    ahead = max((request.time for request in requests), default=0) - today
    if ahead <= SKEW_SECONDS:
        return None
    return (
        f"a line is dated {timedelta(seconds=round(ahead))} in the future; check the time and the "
        "time zone of the server and of this machine. Such lines count, but their sessions stay "
        "open until the log's clock reaches them, or until a flush"
    )
