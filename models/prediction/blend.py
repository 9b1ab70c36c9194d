"""The blend: one chance for each next page, from all that is known.

A source that has seen `n` clicks, `c` of them to a page, gives that page `w * c / (n + k)`. Its
weight `w` and its smoothing `k` are learned. A page's score is the sum over the sources, raised to
a learned power, times a learned factor for each trait that the page has. The chances are the
scores' shares, beside a score for all the pages that no source named.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import exp, log, sqrt
from typing import NamedTuple

from msgspec import Struct

from footfall.models.prediction.clicks import Context
from footfall.models.prediction.counts import LEAST_COUNT, CountKey, Counts
from footfall.models.prediction.patterns import Pages
from footfall.models.prediction.sources import PROFILES, in_session, keys_to_ask, traits

# AdaGrad: the larger a weight's past gradients, the less it moves. They decay over a few thousand
# clicks, so that it can still follow a site that changes.
RATE = 0.3
MEMORY = 0.9995
# No logarithm goes further from 0, so that no run of clicks silences a source for good.
REACH = 4.0
# Keeps the scores within what a float can hold.
MOST_POWER = 4.0


class Weights(Struct, array_like=True, gc=False):
    """The blend's learned weights: each a product of one factor for each situation, at first 1."""

    logarithms: dict[str, dict[str, float]] = {}  # by situation, then by name
    squares: dict[str, dict[str, float]] = {}  # the sums of their squared gradients

    def under(self, situations: tuple[str, ...]) -> Mapping[str, float]:
        weights: defaultdict[str, float] = defaultdict(lambda: 1.0)
        for situation in situations:
            for name, logarithm in self.logarithms.get(situation, {}).items():
                weights[name] *= exp(logarithm)
        return weights

    def update(self, situation: str, gradient: Mapping[str, float]) -> None:
        """Take a step up the gradient of the log-likelihood, by the logarithm of each weight."""
        logarithms = self.logarithms.setdefault(situation, {})
        squares = self.squares.setdefault(situation, {})
        for name, slope in gradient.items():
            square = squares[name] = MEMORY * squares.get(name, 0) + slope * slope
            moved = logarithms.get(name, 0) + RATE * slope / sqrt(1 + square)
            if abs(moved) < REACH:
                logarithms[name] = moved

    def published(self) -> "Weights":
        """Copy the weights for the rule book, without the state of the learning."""
        return Weights({situation: dict(each) for situation, each in self.logarithms.items()})


class Vote(NamedTuple):
    """One source's counts of next pages, and their weight."""

    source: str
    after: Pages
    followers: dict[str, float]
    worth: float  # of one count
    total: float
    unnamed: float  # the part of the total that is not among the followers
    smoothing: float  # k / (n + k)


class Blend:
    """The scores of the next pages at one page view. `other` is that of all unnamed pages."""

    def __init__(
        self,
        context: Context,
        cluster: str,
        time: int,
        book: Callable[[CountKey], Counts | None],
        weights: Mapping[str, float],
    ) -> None:
        self._weights = weights
        self._page, self._traits = context.page, traits(context)
        self._votes: list[Vote] = []
        self._sums: defaultdict[str, float] = defaultdict(float)
        self.other = weights["other"]
        for source, key in keys_to_ask(context, cluster):
            if counts := book(key):
                left = counts.left_at(time)
                if left * counts.total >= LEAST_COUNT:
                    self._add(source, key[-1], counts.followers, counts.total, left)
        if followers := in_session(context):
            self._add("session", (self._page,), followers, sum(followers.values()), 1)
        self._sums.pop(self._page, None)
        self._power = min(MOST_POWER, weights["power"])
        self.scores = {page: total**self._power for page, total in self._sums.items()}
        for page in self._traits.keys() & self.scores.keys():
            for trait in self._traits[page]:
                self.scores[page] *= weights[trait]

    def main_source(self, page: str) -> Vote:
        """Give the vote that did most for the page."""
        return max(self._votes, key=lambda each: each.worth * each.followers.get(page, 0))

    def is_own(self, page: str) -> bool:
        """Tell whether the visitor has opened the page itself."""
        own = (vote for vote in self._votes if PROFILES.get(vote.source) == "personal")
        return page in self._traits or any(page in vote.followers for vote in own)

    def gradients(self, opened: str) -> tuple[dict[str, float], dict[str, float]]:
        """Give the gradient of the log chance of `opened`: by contextual weights, and the rest."""
        whole = self.other + sum(self.scores.values())
        errors = {page: (page == opened) - score / whole for page, score in self.scores.items()}
        pulls = {page: self._power * error / self._sums[page] for page, error in errors.items()}
        other_pull = (opened not in self.scores) / self.other - 1 / whole

        by_context: defaultdict[str, float] = defaultdict(float)
        by_context["other"] = other_pull * self._weights["other"]
        plain = {"power": self._power * sum(e * log(self._sums[p]) for p, e in errors.items())}
        for source, _, followers, worth, _, unnamed, smoothing in self._votes:
            pull = sum(count * pulls.get(page, 0) for page, count in followers.items())
            by_context[source] = worth * (pull + unnamed * other_pull)
            plain[f"{source} doubt"] = -smoothing * by_context[source]
        for page, names in self._traits.items():
            for trait in names:
                by_context[trait] += errors.get(page, 0)
        return by_context, plain

    def _add(
        self, source: str, after: Pages, followers: dict[str, float], total: float, left: float
    ) -> None:
        k = self._weights[f"{source} doubt"]  # the stored name of its smoothing
        n = left * max(0, total - followers.get(self._page, 0))
        worth = self._weights[source] * left / (n + k)
        unnamed = max(0, total - sum(followers.values()))
        self._votes.append(Vote(source, after, followers, worth, total, unnamed, k / (n + k)))
        self.other += worth * unnamed
        for page, count in followers.items():
            self._sums[page] += worth * count
