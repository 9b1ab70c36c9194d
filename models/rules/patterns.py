"""Patterns in a session's pages.

A rule `A -(gap)-> C` says: after the run of pages A, skip `gap` pages, and the run C follows.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

# The longest antecedent or consequent. Longer runs hardly ever repeat.
LONGEST_RUN = 5

Pages = tuple[str, ...]
Shape = tuple[int, int, int]  # (length of A, gap, length of C)


def without_reloads(pages: Sequence[str]) -> Pages:
    return tuple(page for page, _ in groupby(pages))


def patterns(pages: Pages, shape: Shape) -> dict[Pages, Counter[Pages]]:
    """Each antecedent in `pages`, with how often each consequent follows it.

    >>> patterns(("a", "b", "c"), (1, 1, 1))
    {('a',): Counter({('c',): 1}), ('b',): Counter(), ('c',): Counter()}
    """
    before, gap, after = shape
    found: dict[Pages, Counter[Pages]] = {}
    for end in range(before, len(pages) + 1):
        followers = found.setdefault(pages[end - before : end], Counter())
        if end + gap + after <= len(pages):
            followers[pages[end + gap : end + gap + after]] += 1
    return found
