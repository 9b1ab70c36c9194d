"""The usual level of one measure of robot traffic."""

from statistics import median_low

from msgspec import Struct

from footfall.models.time import HOUR
from footfall.models.traffic.minutes import HALF

# The recent level is a moving average over an hour, and says little before one has been seen.
RECENT_HALVES = HOUR // HALF
# An hour of the day is remembered for a week. Its level is the lower median of those days, so a
# nightly crawl becomes usual and a single incident does not.
RHYTHM_DAYS = 7


class Level(Struct):
    recent: float = 0
    samples: int = 0
    rhythm: dict[int, list[float]] = {}  # the means of each hour of the day, by day
    hour: int = 0  # the one being summed, since 1970
    total: float = 0
    halves: int = 0

    @property
    def is_known(self) -> bool:
        return self.samples >= RECENT_HALVES

    def at(self, time: int) -> float:
        days = self.rhythm.get(time // HOUR % 24, ())
        return max(self.recent, median_low(days)) if len(days) > 1 else self.recent

    def learn(self, time: int, rate: float, *, is_usual: bool) -> None:
        """Take in one half minute."""
        if is_usual:
            self.samples = min(self.samples + 1, RECENT_HALVES)
            self.recent += (rate - self.recent) / self.samples
        if time // HOUR != self.hour:
            self._begin(time // HOUR)
        self.total += rate
        self.halves += 1

    def rest(self, start: int, end: int) -> None:
        """Take in all the half minutes of a silence at once."""
        while start < end and not self.is_known:
            self.learn(start, 0, is_usual=True)
            start += HALF
        self.recent *= (1 - 1 / RECENT_HALVES) ** ((end - start) // HALF)
        while start < end:
            if start // HOUR != self.hour:
                self._begin(start // HOUR)
            stop = min(end, (self.hour + 1) * HOUR)
            self.halves += (stop - start) // HALF
            start = stop

    def _begin(self, hour: int) -> None:
        if self.halves:
            days = self.rhythm.setdefault(self.hour % 24, [])
            days[:] = [*days, self.total / self.halves][-RHYTHM_DAYS:]
        self.hour, self.total, self.halves = hour, 0, 0
