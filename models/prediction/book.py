"""The rule book: all that a prediction reads. It changes only at a re-thresholding."""

from collections.abc import Callable
from typing import NamedTuple

from footfall.models.prediction.counters import RuleKey, RuleSet
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.weights import Weights


class Book(NamedTuple):
    rules: Callable[[RuleKey], RuleSet | None]
    counts: Callable[[CountKey], Counts | None]
    weights: Callable[[], Weights]


class BookChanges(NamedTuple):
    """None removes an entry."""

    rules: list[tuple[RuleKey, RuleSet | None]]
    counts: list[tuple[CountKey, Counts | None]]
    weights: Weights
