"""A model's fuzzy rules, cut down to what a person can read."""

from typing import Literal

import numpy as np
from msgspec import Struct

from footfall.models.robots.features import FEATURES
from footfall.models.robots.model import HUMAN_SCORE, FuzzyRule, RobotModel

# A rule has a term for every feature, and a reader can hold about this many.
MOST_TERMS = 5

Level = Literal["low", "medium", "high"]


class Condition(Struct):
    """One term of a rule's premise."""

    feature: str
    level: Level  # beside the other rules
    about: float  # the centre, in the feature's own unit


class Outline(Struct):
    """A fuzzy rule, cut down to its strongest terms."""

    conditions: list[Condition]  # those that set it apart from the other rules the most
    verdict: str
    score: float  # what it proposes at its centre
    raised_by: dict[str, float]  # the change in that, from a feature's 0 to its ceiling
    lowered_by: dict[str, float]


def outlines_of(model: RobotModel) -> list[Outline]:
    """Outline each rule of a model."""
    return [_outline(rule, model) for rule in model.rules]


def _outline(rule: FuzzyRule, model: RobotModel) -> Outline:
    score = float(np.clip(np.dot(rule.slopes, rule.centres) + rule.intercept, 0, 1))
    rising = sorted(zip(model.features, rule.slopes, strict=True), key=lambda term: term[1])
    return Outline(
        _conditions(rule, model),
        "robot" if score > HUMAN_SCORE else "human",
        round(score, 3),
        {name: slope for name, slope in rising[::-1][:MOST_TERMS] if slope > 0},
        {name: slope for name, slope in rising[:MOST_TERMS] if slope < 0},
    )


def _conditions(rule: FuzzyRule, model: RobotModel) -> list[Condition]:
    """Pick the features in which the other rules' centres lie the most widths away."""
    centres = np.array([each.centres for each in model.rules])
    apart = np.abs(centres - rule.centres).sum(axis=0) / rule.widths
    conditions = []
    for column in np.argsort(-apart, kind="stable")[:MOST_TERMS]:
        if apart[column]:
            name, centre, all_ = model.features[column], rule.centres[column], centres[:, column]
            place = (centre - all_.min()) / np.ptp(all_)
            ceiling, _ = FEATURES[name]
            about = float(np.expm1(np.clip(centre, 0, 1) * np.log1p(ceiling)))
            level: Level = "low" if place < 1 / 3 else "high" if place > 2 / 3 else "medium"
            conditions.append(Condition(name, level, round(about, 2)))
    return conditions
