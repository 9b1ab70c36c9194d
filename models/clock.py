"""The log's clock.

The clock is the latest time seen in the log. The *watermark* trails it by the allowed lateness:
every line before the watermark is taken to have arrived. It moves in steps, at points that depend
on the lines alone, which is why results do not depend on how the lines were batched.

A line further ahead than the lateness is a *leap*. It may follow a real pause, or have a wrong
date, and believing that would make every later line late. So it is *undecided* until the lines
after it confirm it, or one of them goes on from before it. A running clock never leaps a day into
the future.
"""

from collections.abc import Iterator
from datetime import timedelta

from msgspec import Struct

from footfall.models.requests import Request

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# A leap is confirmed by lines from this many different seconds, its own included: a page and its
# assets may all carry one wrong date. A new clock has less to lose.
LEAP_WITNESSES = 3
FIRST_WITNESSES = 2
# A leap into the future is right only if the whole log, or this machine, has the wrong time.
FUTURE_WITNESSES = 100
# So many lines confirm any leap, which bounds those that wait.
MOST_UNDECIDED = 1000
# How far a line may be ahead of the real time before it counts as future.
SKEW_SECONDS = 15 * MINUTE

# A watermark that settles everything and closes every session.
END_OF_TIME = 1 << 60


class Clock(Struct):
    now: int = 0
    seen: int = 0  # requests so far
    leaps: list[int] = []  # the times of some requests in a row, from a leap on
    last_leap: int = 0  # the value of `seen` just after them

    @property
    def undecided(self) -> list[int]:
        """The times of the latest requests, from the first leap that is still in doubt."""
        return self.leaps if self.last_leap == self.seen else []

    def is_likely(self, time: int, today: float) -> bool:
        """Whether a leap that no line follows is more likely a pause than a wrong date."""
        since = self.now or min(self.undecided, default=time)
        return time - since < DAY and time <= today + SKEW_SECONDS

    def latest(self, today: float) -> int:
        """The time to count a quiet spell from: the clock's, or that of a likely leap."""
        return max([self.now, *(time for time in self.undecided if self.is_likely(time, today))])

    def cut(
        self, held: list[Request], new: list[Request], step: int, lateness: int, today: float
    ) -> Iterator[tuple[list[Request], int | None]]:
        """Runs of requests, each with the time that the clock then steps to, if it does.

        The last run is what is undecided, and may be empty. Hold it back and pass it in again, to
        have each step come before its leap. `today` is the real time.
        """
        times, requests = self.undecided + [request.time for request in new], held + new
        gone = len(times) - len(requests)  # undecided, but not held back
        start, end, reach = 0, len(times), max(lateness, step)
        boundary = self.now - self.now % step + step
        for index, time in enumerate(times):
            if time < boundary:
                continue
            is_real = time - self.now <= reach or self._is_confirmed(times, index, reach, today)
            if is_real is None:
                end = index
                break
            if is_real:
                self.now, boundary = time, time - time % step + step
                yield requests[start : (start := max(0, index - gone))], time
        self.seen = self.last_leap = self.seen + len(new)
        self.leaps, end = times[end:], max(0, end - gone)
        yield requests[start:end], None
        yield requests[end:], None

    def _is_confirmed(self, times: list[int], index: int, reach: int, today: float) -> bool | None:
        """Whether the times after `index` bear out its leap. None if they are too few to tell."""
        leap = times[index]
        if self.now and leap >= max(today, self.now) + DAY:
            return False
        needed = LEAP_WITNESSES if self.now else FIRST_WITNESSES
        needed = FUTURE_WITNESSES if leap > today + SKEW_SECONDS else needed
        witnesses: set[int] = set()
        for later in range(index, min(index + MOST_UNDECIDED, len(times))):
            if times[later] >= leap - reach:
                witnesses.add(times[later])
                if len(witnesses) == needed:
                    return True
            elif times[later] >= self.now - reach:  # one that is late anyway tells nothing
                return False
        return len(times) - index >= MOST_UNDECIDED or None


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
