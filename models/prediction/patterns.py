"""Sequential association rules, after Frías-Martínez and Karamcheti.

A rule `A -(gap)-> C` says: after the run of pages A, skip `gap` pages, and the run C follows.
The counters suffice for any thresholds, so the log is never reread.
"""

from collections.abc import Sequence
from heapq import nsmallest
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from footfall.models.prediction.profiles import Profile
from footfall.models.trimming import trimmed

# The longest antecedent or consequent. Longer runs hardly ever repeat.
LONGEST_RUN = 5

# Rules kept for one antecedent, best first. It bounds a rule book's entry and a prediction.
MOST_RULES = 100
# An antecedent with more consequents than this keeps the better half.
MOST_CONSEQUENTS = 2000

Pages = tuple[str, ...]
Shape = tuple[int, int, int]  # (length of A, gap, length of C)


# (profile, who is in the cluster, site, shape, antecedent). Every session contains the empty
# antecedent, so its counter is the cluster's number of sessions.
RuleKey = tuple[Profile, str, str, Shape, Pages]


def without_reloads(pages: Sequence[str]) -> Pages:
    """Drop each page that repeats the one before it."""
    return tuple(page for page, _ in groupby(pages))


def patterns(pages: Pages, shape: Shape) -> dict[Pages, dict[Pages, int]]:
    """Map each antecedent in `pages` to how often each consequent follows it.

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


class Rule(NamedTuple):
    """A consequent and its counts."""

    consequent: Pages
    sessions: int  # that contain the pattern
    occurrences: int


class RuleSet(Struct, array_like=True, gc=False):
    """The kept rules of one antecedent, best first."""

    sessions: int  # that contain the antecedent
    rules: list[Rule]


class Tally(Struct, array_like=True, gc=False):
    """The counters of one antecedent in one cluster."""

    sessions: int = 0
    followers: dict[Pages, tuple[int, int]] = {}  # sessions and occurrences
    kept: int = 0  # its rules in the book
    time: int = 0  # of its last session

    def add(self, followers: dict[Pages, int], sign: int = 1) -> None:
        """Count one session, or take it back with a `sign` of -1."""
        self.sessions = max(0, self.sessions + sign)  # what is taken back may have been pruned
        for consequent, times in followers.items():
            sessions, occurrences = self.followers.get(consequent, (0, 0))
            if sessions + sign > 0:
                self.followers[consequent] = sessions + sign, occurrences + sign * times
            else:
                self.followers.pop(consequent, None)
        if len(self.followers) > MOST_CONSEQUENTS:
            self.followers = trimmed(self.followers, MOST_CONSEQUENTS // 2, tuple)

    def keep(self, min_confidence: float, most: int = MOST_RULES) -> RuleSet:
        """Select the best rules above `min_confidence`.

        Support is left to whoever reads them. It moves with every session of the cluster, so
        applying it here would make every entry change every time.
        """
        kept = (
            Rule(consequent, sessions, occurrences)
            for consequent, (sessions, occurrences) in self.followers.items()
            if sessions / max(sessions, self.sessions) > min_confidence
        )
        best = nsmallest(most, kept, key=lambda r: (-r.sessions, -r.occurrences, r.consequent))
        return RuleSet(self.sessions, best)
