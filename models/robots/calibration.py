"""How many people reach each score, and so the score at which a robot begins."""

from collections.abc import Sequence

import numpy as np

from footfall.models.robots.fuzzy import Array

# Below the first, a session is more like a person than a robot. The last is one that plain robots
# still reach, so that no budget switches the model off.
SCORES = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
# Labelled people are the easy ones, and few of them score near 0.5. Those with a warm cache or a
# slow line do, so whatever was measured, a robot is at least twice as near to 1 as to 0.
LEAST_SCORE = 0.667
# The share of people that reach each score where nothing was measured: 0.5 % at 0.7, and half as
# many for each 0.1 more.
ASSUMED = tuple(0.005 * 2 ** (10 * (0.7 - score)) for score in SCORES)
# The assumption counts as this many people: it takes as many to expect one in 0.5 %.
ASSUMED_PEOPLE = 200


def false_rates(scores: Array) -> tuple[float, ...]:
    """The share of people at or above each of SCORES, from scores of people not trained on.

    Ten people who all score 0 do not show that none in a thousand scores 0.6, so the fewer there
    are, the nearer the result stays to ASSUMED.
    """
    reached = np.less_equal.outer(SCORES, scores).sum(axis=1)
    rates = (reached + ASSUMED_PEOPLE * np.array(ASSUMED)) / (len(scores) + ASSUMED_PEOPLE)
    return tuple(rates.round(6).tolist())


def least_score(rates: Sequence[float], budget: float) -> float:
    """
    >>> [least_score(ASSUMED, budget) for budget in (0.5, 0.005, 0.0025, 1e-9)]
    [0.667, 0.7, 0.8, 0.9]
    """
    return max(LEAST_SCORE, round(float(np.interp(budget, rates[::-1], SCORES[::-1])), 3))
