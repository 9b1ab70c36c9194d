"""Random draws that come out the same on every Python and every platform.

Python promises a stable sequence only for `Random.random`, and C libraries round `log` and `exp`
differently, so everything here is plain arithmetic on that one method.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """A seeded source of random draws."""

    def __init__(self, seed: int) -> None:
        self._unit = Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._unit() < probability

    def between(self, low: int, high: int) -> int:
        """Draw an integer, with both ends included."""
        return low + int(self._unit() * (high - low + 1))

    def count(self, mean: float) -> int:
        """Round `mean` up or down, so that it is right on average."""
        return int(mean + self._unit())

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._unit() * len(options))]

    def favour(self, options: Sequence[T]) -> T:
        """Pick with a strong lean to the front: half of all picks fall in the first eighth."""
        unit = self._unit()
        return options[int(unit * unit * unit * len(options))]

    def long_tailed(self, median: int, most: int) -> int:
        """Draw a log-logistic waiting time: many are short, and a few very long."""
        unit = self._unit()
        return min(most, int(median * unit / (1 - unit)))
