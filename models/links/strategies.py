"""From a target's searches to the pages that should link to it."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from math import sqrt
from typing import NamedTuple

from footfall.models.links.settings import LinkSettings, Strategy
from footfall.models.links.usage import Usage
from footfall.models.tokens import masked

# Of a page at this place, from 0, among so many that a search turned back at.
SCORES: dict[Strategy, Callable[[int, int], float]] = {
    "first": lambda place, _: float(place == 0),
    "benefit": lambda place, _: 0.5**place,
    "time": lambda place, length: float(length - place),
}

# Standard errors: a share passes if it is above the least with 95 % confidence.
CONFIDENCE = 1.645


class Finding(NamedTuple):
    score: float
    target: str
    expected: str
    actual: str
    backtracks: int  # searches that turned back there
    visits: int
    clicks_saved: float  # by each of them


def findings(
    target: str, usage: Usage, linking: Container[str], settings: LinkSettings
) -> Iterator[Finding]:
    """`linking` has the pages that link to the target already."""
    score, searches = SCORES[settings.strategy], list(usage.searches.values())
    lists = [search.expected for search in searches]
    tried = set()
    while True:
        scores: defaultdict[str, float] = defaultdict(float)
        for search, pages in zip(searches, lists, strict=True):
            for place, page in enumerate(pages):
                if page not in linking and page not in tried:
                    scores[page] += search.count * score(place, len(pages))
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < settings.min_score:
            return
        tried.add(best)
        there = [search for search in searches if best in search.expected]
        count = sum(search.count for search in there)
        if (
            count >= settings.min_backtracks
            and least_share(count, usage.visits) >= settings.min_share
        ):
            saved = sum(search.saved[search.expected.index(best)] for search in there) / count
            actual = masked(max(usage.actual, key=usage.actual.__getitem__))
            yield Finding(scores[best], target, best, actual, count, usage.visits, round(saved, 1))
            # With a link there, these searches would have gone no further.
            lists = [pages[: pages.index(best)] if best in pages else pages for pages in lists]


def least_share(part: int, whole: int) -> float:
    """The lower end of Wilson's interval.

    >>> round(least_share(23, 76), 2), round(least_share(1, 3), 2)
    (0.22, 0.08)
    """
    z = CONFIDENCE
    return (part + z * z / 2 - z * sqrt(part * (whole - part) / whole + z * z / 4)) / (
        whole + z * z
    )
