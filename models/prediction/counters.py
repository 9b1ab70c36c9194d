"""The counters behind the rules. They suffice for any thresholds, so the log is never reread."""

from heapq import nsmallest
from typing import NamedTuple

from msgspec import Struct

from footfall.models.prediction.patterns import Pages, Shape
from footfall.models.prediction.profiles import Profile
from footfall.models.trimming import trimmed

# Rules kept for one antecedent, best first. It bounds a rule book's entry and a prediction.
MOST_RULES = 100
# An antecedent with more consequents than this keeps the better half.
MOST_CONSEQUENTS = 2000

# (profile, who is in the cluster, site, shape, antecedent). Every session contains the empty
# antecedent, so its counter is the cluster's number of sessions.
RuleKey = tuple[Profile, str, str, Shape, Pages]


class Rule(NamedTuple):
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
        """The rules above `min_confidence`.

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
