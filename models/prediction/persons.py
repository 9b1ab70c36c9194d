"""The chance that a page view is a person's, learned from how such views' sessions ended."""

from enum import IntEnum

from msgspec import Struct


class Evidence(IntEnum):
    """The best evidence so far that a visitor is a person. The numbers are stored."""

    NONE = 0
    WAITED = 1  # its assets were due, and it is still not judged a robot
    EXEMPT = 2  # nobody's assets are in this log, or it is on a list
    EARLIER_ASSETS = 3
    ASSETS = 4
    VERDICT = 5


# What a new site goes by, worth as much as this many sessions.
_PRIORS, PRIOR_SESSIONS = (0.7, 0.7, 0.7, 0.9, 0.9, 0.95), 20
# The counts follow about this many of a stratum's last sessions.
RECENT_SESSIONS = 500
_WORTH = {"human": 1.0, "undecided": 0.5, "robot": 0.0}


def stratum_of(evidence: int, *, is_first: bool, is_referred: bool) -> int:
    """Number a kind of page view. It is below 64, so that a set of them fits in one number."""
    return 4 * evidence + 2 * is_first + is_referred


class PersonRates(Struct):
    """The share of people among recent sessions, for each stratum of page view."""

    counts: dict[int, tuple[float, float]] = {}  # by stratum: people, and sessions

    def chance(self, stratum: int) -> float:
        people, sessions = self.counts.get(stratum, (0, 0))
        return (people + _PRIORS[stratum // 4] * PRIOR_SESSIONS) / (sessions + PRIOR_SESSIONS)

    def learn(self, strata: int, verdict: str) -> None:
        """Count a closed session. `strata` has a bit for each that it had a view in."""
        kept = 1 - 1 / RECENT_SESSIONS
        for stratum in range(strata.bit_length()):
            if strata >> stratum & 1:
                people, sessions = self.counts.get(stratum, (0, 0))
                self.counts[stratum] = kept * people + _WORTH[verdict], kept * sessions + 1
