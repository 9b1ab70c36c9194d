"""Counts of clicks that decay with time."""

from math import log2

from msgspec import Struct

from footfall.models.time import decay
from footfall.models.trimming import trimmed

# A counter that outgrows this keeps its better half.
MOST_FOLLOWERS = 64
# What the book holds of a counter. The rest hardly ever ranks, and costs time at every page view.
BOOK_FOLLOWERS = 16
# Below this a count is dropped: a single click lasts a little over three half-lives.
LEAST_COUNT = 0.1
# Counts are decayed this many times in a half-life, rather than at every click.
DECAY_STEPS = 32

# (counter, site, whose clicks, the pages before). Which counters there are is in `sources`.
CountKey = tuple[str, str, str, tuple[str, ...]]


class Counts(Struct, array_like=True, gc=False):
    """Where the clicks from one situation went, as of `time`."""

    time: int
    half_life: int  # seconds
    total: float = 0  # with those of the followers that were dropped
    followers: dict[str, float] = {}

    def left_at(self, time: int) -> float:
        """Give the share of each count that is left by then."""
        return decay(time - self.time, self.half_life)

    def add(self, page: str, time: int, count: float) -> None:
        if (time - self.time) * DECAY_STEPS > self.half_life:
            left, self.time = self.left_at(time), time
            self.total *= left
            decayed = ((each, count * left) for each, count in self.followers.items())
            self.followers = {each: count for each, count in decayed if count >= LEAST_COUNT}
        if len(self.followers) >= MOST_FOLLOWERS and page not in self.followers:
            self.followers = self.best(MOST_FOLLOWERS // 2).followers
        self.total += count
        self.followers[page] = self.followers.get(page, 0) + count

    def best(self, most: int = BOOK_FOLLOWERS) -> "Counts":
        followers = trimmed(self.followers, most, float)
        return Counts(self.time, self.half_life, self.total, dict(followers))


def expiry_of(time: int, count: float, half_life: int) -> int:
    """Give the time at which a count made at `time` falls below `LEAST_COUNT`.

    >>> expiry_of(1000, 8 * LEAST_COUNT, 60)
    1180
    """
    return time + round(half_life * log2(max(1, count / LEAST_COUNT)))
