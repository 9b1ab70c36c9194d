"""The blend: one chance for each next page, from all that is known.

A source that has seen `n` clicks, `c` of them to a page, gives that page `w * c / (n + k)`. Its
weight `w` and its smoothing `k` are learned. A page's score is the sum over the sources, raised to
a learned power, times a learned factor for each trait that the page has. The chances are the
scores' shares, beside a score for all the pages that no source named.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from math import log
from typing import NamedTuple

from footfall.models.prediction.context import Context
from footfall.models.prediction.counts import LEAST_COUNT, CountKey, Counts
from footfall.models.prediction.patterns import Pages
from footfall.models.prediction.sources import PROFILES, asked, in_session, traits

# Keeps the scores within what a float can hold.
MOST_POWER = 4.0


class Vote(NamedTuple):
    source: str
    after: Pages
    followers: dict[str, float]
    worth: float  # of one count
    total: float
    unnamed: float  # the part of the total that is not among the followers
    smoothing: float  # k / (n + k)


class Blend:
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
        self._votes = list(self._gather(context, cluster, time, book))
        self._sums: defaultdict[str, float] = defaultdict(float)
        self.other = weights["other"]
        for vote in self._votes:
            self.other += vote.worth * vote.unnamed
            for page, count in vote.followers.items():
                self._sums[page] += vote.worth * count
        self._sums.pop(self._page, None)
        self._power = min(MOST_POWER, weights["power"])
        self.scores = {page: total**self._power for page, total in self._sums.items()}
        for page in self._traits.keys() & self.scores.keys():
            for trait in self._traits[page]:
                self.scores[page] *= weights[trait]

    def behind(self, page: str) -> Vote:
        """The source that did most for the page."""
        return max(self._votes, key=lambda each: each.worth * each.followers.get(page, 0))

    def is_own(self, page: str) -> bool:
        """Whether the visitor has opened the page itself."""
        own = (vote for vote in self._votes if PROFILES.get(vote.source) == "personal")
        return page in self._traits or any(page in vote.followers for vote in own)

    def slopes(self, opened: str) -> tuple[dict[str, float], dict[str, float]]:
        """The gradient of the log chance of `opened`: for contextual weights, and for the rest."""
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

    def _gather(
        self, context: Context, cluster: str, time: int, book: Callable[[CountKey], Counts | None]
    ) -> Iterator[Vote]:
        for source, key in asked(context, cluster):
            if counts := book(key):
                left = counts.left_at(time)
                if left * counts.total >= LEAST_COUNT:
                    yield self._weigh(source, key[-1], counts.followers, counts.total, left)
        if followers := in_session(context):
            yield self._weigh("session", (self._page,), followers, sum(followers.values()), 1)

    def _weigh(
        self, source: str, after: Pages, followers: dict[str, float], total: float, left: float
    ) -> Vote:
        k = self._weights[f"{source} doubt"]
        n = left * max(0, total - followers.get(self._page, 0))
        worth = self._weights[source] * left / (n + k)
        unnamed = max(0, total - sum(followers.values()))
        return Vote(source, after, followers, worth, total, unnamed, k / (n + k))
