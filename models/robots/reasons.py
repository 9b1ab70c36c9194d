"""Why the model gave a score, in plain words.

A score is the firing-weighted mean of the rules' linear proposals, so a feature's part in it is
its firing-weighted slope, times how far the session lies from the middle of the rules' centres.
The features that push hardest towards the session's side are put into words.
"""

from collections.abc import Sequence

import numpy as np

from footfall.models.robots.features import FEATURES, scale, unpack
from footfall.models.robots.fuzzy import Array, parts, terms_of
from footfall.models.robots.model import RobotModel
from footfall.models.robots.wordings import OF_PEOPLE, OF_ROBOTS, Wording, in_general

MOST_REASONS = 3
# A smaller part of the score would not be worth an operator's time.
LEAST_PUSH = 0.005
# The last bits of a matrix product depend on how many rows it has, and must not settle a tie.
DECIMALS = 6

_WORDINGS = [[side.get(name) for name in FEATURES] for side in (OF_PEOPLE, OF_ROBOTS)]


def reasons_for(
    model: RobotModel, snapshots: Sequence[bytes], as_robots: Sequence[bool]
) -> list[tuple[str, ...]]:
    """The strongest first, each on another topic."""
    if not snapshots:
        return []
    pushes = _pushes(model, scale(snapshots))
    pushes[np.logical_not(as_robots)] *= -1
    orders = np.argsort(-pushes, kind="stable").tolist()
    counts = (pushes >= LEAST_PUSH).sum(axis=1).tolist()
    return [
        _worded(unpack(features), [_WORDINGS[as_robot][column] for column in order[:count]])
        for features, as_robot, order, count in zip(
            snapshots, as_robots, orders, counts, strict=True
        )
    ]


def _pushes(model: RobotModel, rows: Array) -> Array:
    """One row a session, one column a feature: what it adds to the score."""
    centres, _, proposals = parts(model.system)
    firings = model.sugeno.firings(terms_of(rows))
    firings /= firings.sum(axis=0)
    pushes: Array = (firings.T @ proposals[:, :-1]) * (rows - centres.mean(axis=0))
    return pushes.round(DECIMALS)


def _worded(values: dict[str, float], wordings: list[Wording | None]) -> tuple[str, ...]:
    by_topic: dict[str, str] = {}
    for topic, word in filter(None, wordings):
        if topic not in by_topic and (reason := word(values)):
            by_topic[topic] = reason
            if len(by_topic) == MOST_REASONS:
                break
    return tuple(by_topic.values()) or (in_general(values),)
