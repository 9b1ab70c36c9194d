"""The log's clock.

The clock is the latest time seen in the log. The *watermark* trails it by the allowed lateness:
every line before the watermark is taken to have arrived. Both depend on the lines alone, which is
why results do not depend on how the lines were batched.

A line further ahead than the lateness is a *leap*. It may follow a real pause, or have a wrong
date, and believing that would make every later line late. So it is *undecided* until enough lines
after it confirm it, or one goes on from before it. Each second counts as one confirmation, since a
page and its assets may all carry one wrong date.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# The confirmations that a leap needs. A new clock has less to lose, and so has a guess.
LEAP_CONFIRMATIONS = 60
FIRST_CONFIRMATIONS = 2
GUESS_CONFIRMATIONS = 3
# So many lines confirm any leap, which bounds those that wait.
MOST_UNDECIDED = 1000
# In a log of fewer lines, a pause is no surprise and a wrong guess costs little.
SHORT_LOG = 1000
# How far a line may be from the real time and still count as the present.
SKEW_SECONDS = 15 * MINUTE

# A watermark that closes every session.
END_OF_TIME = 1 << 60


class Tick(Struct, array_like=True, gc=False, tag=5):
    """The log's time, among the items of a stream."""

    now: int


class Tolerance(NamedTuple):
    """The watermark's step, the allowed lateness, and the confirmations that a leap needs."""

    step: int
    lateness: int
    confirmations: int = LEAP_CONFIRMATIONS

    @property
    def reach(self) -> int:
        """How far ahead a line may be without being a leap."""
        return max(self.lateness, self.step)


class Clock(Struct):
    """The log's clock. Its methods take the real time as `today`."""

    now: int = 0
    seen: int = 0  # requests so far
    leaps: list[int] = []  # the times of some requests in a row, from a leap on
    last_leap: int = 0  # the value of `seen` just after them

    @property
    def undecided(self) -> list[int]:
        """The times of the latest requests, from the first leap that is still undecided."""
        return self.leaps if self.last_leap == self.seen else []

    def advance(self, new: list[int], tolerance: Tolerance, today: float) -> list[int]:
        """Move on through the times of new requests.

        Gives the clock's time at each of the undecided and the new, as far as that is now decided.
        """

        def is_confirmed(times: list[int], index: int) -> bool | None:
            if self.now and times[index] >= max(today, self.now) + DAY:
                return False
            is_first = not self.now and times[index] <= today + SKEW_SECONDS
            needed = FIRST_CONFIRMATIONS if is_first else tolerance.confirmations
            found = self._confirmations(times, index, tolerance.reach, needed)
            return None if 0 < found < needed else bool(found)

        return self._advance(new, tolerance, is_confirmed)

    def guess(self, tolerance: Tolerance, today: float, *, is_end: bool = False) -> list[int]:
        """Tell what `advance` will probably make of the undecided, and move nothing."""
        clock, is_bold = replace(self), is_end or self.seen < SHORT_LOG

        def is_likely(times: list[int], index: int) -> bool | None:
            leap = times[index]
            found = clock._confirmations(times, index, tolerance.reach, len(times))
            if not found or leap > today + SKEW_SECONDS:
                return False
            is_modest = not clock.now or (is_bold and leap - clock.now < DAY)
            return is_modest or leap >= today - SKEW_SECONDS or found >= GUESS_CONFIRMATIONS or None

        return clock._advance([], tolerance, is_likely)

    def latest(self, tolerance: Tolerance, today: float) -> int:
        """Give the time to count a quiet spell from: the clock's, or that of a likely leap."""
        return max([self.now, *self.guess(tolerance, today)])

    def newest(self, limit: float) -> int:
        """Give the newest line's time, without leaps that were refuted or are past `limit`."""
        return max([self.now, *(time for time in self.undecided if time <= limit)])

    def _advance(
        self, new: list[int], tolerance: Tolerance, is_real: Callable[[list[int], int], bool | None]
    ) -> list[int]:
        """`is_real` judges the leap at an index of the times, or gives None if it cannot yet."""
        times, reach = self.undecided + new, tolerance.reach
        clocks: list[int] = []
        for time in times:
            if time > self.now:
                follows = time - self.now <= reach or is_real(times, len(clocks))
                if follows is None:
                    break
                if follows:
                    self.now = time
            clocks.append(self.now)
        self.seen = self.last_leap = self.seen + len(new)
        self.leaps = times[len(clocks) :]
        return clocks

    def _confirmations(self, times: list[int], index: int, reach: int, enough: int) -> int:
        """Count a leap's confirmations, itself included, up to `enough`; 0 if it is refuted."""
        leap, seconds = times[index], set[int]()
        for later in range(index, min(index + MOST_UNDECIDED, len(times))):
            if times[later] >= leap - reach:
                seconds.add(times[later])
                if len(seconds) == enough:
                    return enough
            elif times[later] >= self.now - reach:  # one that is late anyway tells nothing
                return 0
        return enough if len(times) - index >= MOST_UNDECIDED else len(seconds)


def decay(elapsed: float, half_life: float) -> float:
    """Give the share of a count that is left after some time.

    >>> decay(120, half_life=60), decay(-5, half_life=60)
    (0.25, 1.0)
    """
    return 0.5 ** (elapsed / half_life) if elapsed > 0 else 1.0


def future_warning(latest: int, today: float) -> str | None:
    """Word a warning if a line's time is in the future."""
    ahead = latest - today
    if ahead <= SKEW_SECONDS:
        return None
    return (
        f"a line is dated {timedelta(seconds=round(ahead))} in the future; check the time and the "
        "time zone of the server and of this machine. Such lines count, but their sessions stay "
        "open until the log's clock reaches them, or until a flush"
    )
