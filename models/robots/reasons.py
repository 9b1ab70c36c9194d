"""Why the model gave a score, in plain words.

A score is the firing-weighted mean of the rules' linear proposals, so a feature's part in it is
its firing-weighted slope, times how far the session lies from the middle of the rules' centres.
The features that push hardest towards the session's side are put into words.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from footfall.models.robots.features import FEATURES, scale, unpack
from footfall.models.robots.fuzzy import Array, terms_of
from footfall.models.robots.model import RobotModel, as_scores
from footfall.models.robots.wordings import OF_PEOPLE, OF_ROBOTS, Wording, in_general

MOST_REASONS = 3
# A smaller part of the score would not be worth an operator's time.
LEAST_PUSH = 0.005
# The last bits of a matrix product depend on how many rows it has, and must not settle a tie.
PRECISION = 1e6

_WORDINGS = [[side.get(name) for name in FEATURES] for side in (OF_PEOPLE, OF_ROBOTS)]


class Appraisal(Struct, gc=False):
    """A model's score for a snapshot, and on demand the reasons for it."""

    model: RobotModel
    snapshot: bytes
    score: float
    scaled: Array
    firings: Array

    def reasons(self, *, as_robot: bool) -> tuple[str, ...]:
        """The strongest first, each on another topic."""
        pushes = (self.firings @ self.model.slopes) * (self.scaled - self.model.middle)
        pushes *= (1 if as_robot else -1) / sum(self.firings.tolist())
        ranked = np.rint(pushes * -PRECISION).argsort(kind="stable").tolist()
        strengths, wordings = pushes.tolist(), _WORDINGS[as_robot]
        strong = [wordings[column] for column in ranked if strengths[column] >= LEAST_PUSH]
        return _worded(unpack(self.snapshot), strong)


def appraise(model: RobotModel, snapshots: Sequence[bytes]) -> Iterator[Appraisal]:
    """All in one pass through the model, when the first is asked for."""
    rows = scale(snapshots)
    terms = terms_of(rows)
    firings = model.sugeno.firings(terms)
    for row, score in enumerate(as_scores(model.sugeno.weighed(terms, firings))):
        yield Appraisal(model, snapshots[row], score, rows[row], firings[:, row])


def _worded(values: dict[str, float], wordings: list[Wording | None]) -> tuple[str, ...]:
    by_topic: dict[str, str] = {}
    for topic, word in filter(None, wordings):
        if topic not in by_topic and (reason := word(values)):
            by_topic[topic] = reason
            if len(by_topic) == MOST_REASONS:
                break
    return tuple(by_topic.values()) or (in_general(values),)
