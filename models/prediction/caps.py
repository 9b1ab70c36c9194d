"""Cap the weight of one visitor's clicks, so that nobody can steer other people's predictions."""

from typing import NamedTuple

from footfall.models.prediction.context import Click
from footfall.models.prediction.counts import CountKey
from footfall.models.prediction.sources import PROFILES

# A visitor's clicks count in full up to so many, from one page and in all. Beyond that they count
# less and less, and all the rest together for less than as many again.
FROM_A_PAGE = 5
IN_ALL = 20
# Past these, a visitor's clicks no longer move the weights.
TEACHING_REPEATS = 10
TEACHING_CLICKS = 60


class WeightCap(NamedTuple):
    """The visitor's earlier clicks, faded."""

    repeats: float  # between the same two pages
    from_page: float
    to_page: float
    in_all: float

    @property
    def teaches_weights(self) -> bool:
        return self.repeats < TEACHING_REPEATS and self.in_all < TEACHING_CLICKS

    def in_counter(self, key: CountKey, click: Click) -> float:
        counter, _, _, after = key
        if PROFILES.get(counter) == "personal":
            return 1
        if counter != "folder" and after[-1:] == (click.context.page,):
            return _waning(self.repeats, 1) * _waning(self.from_page, FROM_A_PAGE)
        return _waning(max(self.repeats, self.to_page), 1) * _waning(self.in_all, IN_ALL)


def _waning(earlier: float, allowed: int) -> float:
    """
    >>> [_waning(earlier, 2) for earlier in (0, 1, 3, 7)]
    [1, 1, 0.25, 0.0625]
    """
    return min(1, (allowed / (earlier + 1)) ** 2)
