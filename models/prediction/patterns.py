"""Patterns in a session's pages.

A rule `A -(gap)-> C` says: after the run of pages A, skip `gap` pages, and the run C follows.
"""

from collections.abc import Sequence
from itertools import groupby

# The longest antecedent or consequent. Longer runs hardly ever repeat.
LONGEST_RUN = 5

Pages = tuple[str, ...]
Shape = tuple[int, int, int]  # (length of A, gap, length of C)


def without_reloads(pages: Sequence[str]) -> Pages:
    return tuple(page for page, _ in groupby(pages))


def patterns(pages: Pages, shape: Shape) -> dict[Pages, dict[Pages, int]]:
    """Each antecedent in `pages`, with how often each consequent follows it.

    >>> patterns(("a", "b", "c"), (1, 1, 1))
    {('a',): {('c',): 1}, ('b',): {}, ('c',): {}}
    """
    before, gap, after = shape
    found: dict[Pages, dict[Pages, int]] = {}
    for end in range(before, len(pages) + 1):
        followers = found.setdefault(pages[end - before : end], {})
        if end + gap + after <= len(pages):
            consequent = pages[end + gap : end + gap + after]
            followers[consequent] = followers.get(consequent, 0) + 1
    return found
