"""Why the model gave a score, in plain words.

A score is the firing-weighted mean of the rules' linear proposals, so a feature's part in it is
its firing-weighted slope, times how far the session lies from the middle of the rules' centres.
The features that push hardest towards the session's side are put into words.
"""

import numpy as np

from footfall.models.columns import Column
from footfall.models.robots.features import FEATURES, scaled
from footfall.models.robots.fuzzy import terms_of
from footfall.models.robots.model import HUMAN_SCORE, RobotModel
from footfall.models.robots.wordings import OF_PEOPLE, OF_ROBOTS, Wording, in_general

MOST_REASONS = 3
# A smaller part of the score would not be worth an operator's time.
LEAST_PUSH = 0.005
# The last bits of a matrix product depend on how many rows it has, and must not settle a tie.
PRECISION = 1e6

_WORDINGS = [
    {column: side[name] for column, name in enumerate(FEATURES) if name in side}
    for side in (OF_PEOPLE, OF_ROBOTS)
]
_IS_WORDED = np.array([[name in side for name in FEATURES] for side in (OF_PEOPLE, OF_ROBOTS)])


def reasons_for(model: RobotModel, features: Column, scores: Column) -> list[tuple[str, ...]]:
    """Word each row's reasons for its score: the strongest first, each on another topic."""
    rows, as_robot = scaled(features), scores > HUMAN_SCORE
    firings = model.sugeno.firings(terms_of(rows))
    pushes = (firings.T @ model.slopes) * (rows - model.middle)
    pushes *= (np.where(as_robot, 1, -1) / firings.sum(axis=0))[:, None]
    ranks = np.rint(pushes * -PRECISION) * _IS_WORDED[as_robot.astype(int)]
    ranked = ranks.argsort(axis=1, kind="stable").tolist()
    counts = (ranks <= -LEAST_PUSH * PRECISION).sum(axis=1).tolist()
    return [
        _worded(dict(zip(FEATURES, values, strict=True)), _WORDINGS[side], columns[:count])
        for values, side, columns, count in zip(
            features.tolist(), as_robot.tolist(), ranked, counts, strict=True
        )
    ]


def _worded(
    values: dict[str, float], wordings: dict[int, Wording], strong: list[int]
) -> tuple[str, ...]:
    by_topic: dict[str, str] = {}
    for topic, word in map(wordings.__getitem__, strong):
        if topic not in by_topic and (reason := word(values)):
            by_topic[topic] = reason
            if len(by_topic) == MOST_REASONS:
                break
    return tuple(by_topic.values()) or (in_general(values),)
