"""The log's clock.

The clock is the latest time seen in the log. The *watermark* trails it by the allowed lateness:
every line before the watermark is taken to have arrived. It moves in steps, at points that depend
on the lines alone, which is why results do not depend on how the lines were batched.
"""

from collections.abc import Iterator

from msgspec import Struct

from footfall.models.requests import Request

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# A line this far ahead may be a wrong date, and believing it would close every session. The clock
# follows only when this many lines in a row agree. A new clock has less to lose.
LEAP_SECONDS = DAY
LEAP_WITNESSES = 3
FIRST_WITNESSES = 2

# A watermark that settles everything and closes every session.
END_OF_TIME = 1 << 60


class Clock(Struct):
    now: int = 0
    seen: int = 0  # requests so far
    leaps: list[int] = []  # the times of the latest requests in a row that were far ahead
    last_leap: int = 0  # the value of `seen` just after them

    @property
    def latest(self) -> int:
        """The time to count a quiet spell from: the clock's, or that of the very first line."""
        return self.now or min(self.leaps, default=0)

    def cut(
        self, requests: list[Request], step: int, today: float
    ) -> Iterator[tuple[list[Request], int | None]]:
        """Runs of requests, each with the time that the clock then steps to, if it does.

        `today` is the real time. However many lines agree, the clock does not leap past it.
        """
        start = 0
        boundary = self.now - self.now % step + step
        for index, request in enumerate(requests):
            if request.time >= boundary and self._follow(request.time, self.seen + index, today):
                yield requests[start:index], self.now
                start = index
                boundary = self.now - self.now % step + step
        self.seen += len(requests)
        yield requests[start:], None

    def _follow(self, time: int, position: int, today: float) -> bool:
        if time - self.now >= LEAP_SECONDS:
            if time - today >= LEAP_SECONDS:
                return False
            self.leaps = [*self.leaps, time] if position == self.last_leap else [time]
            self.last_leap = position + 1
            if len(self.leaps) < (LEAP_WITNESSES if self.now else FIRST_WITNESSES):
                return False
            earliest = min(self.leaps)
            self.leaps = []
            if time - earliest >= LEAP_SECONDS:
                time = earliest
        self.now = time
        return True
