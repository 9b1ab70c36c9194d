"""The robot model: a fuzzy system over named features, its threshold and its settings."""

from functools import cached_property, lru_cache
from typing import Annotated, Self
from zlib import crc32

import numpy as np
from msgspec import Meta, Struct, json

from footfall.models.robots.features import FEATURES, columns_of
from footfall.models.robots.fuzzy import Array, Sugeno, assemble, parts, terms_of
from footfall.models.settings import Section, Share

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

# Raise this when an older release would misread a model. A new feature is no such change.
FORMAT = 1
# More decimals change no score, and make a model's file hard to read.
DECIMALS = 5
# Blocking a person costs more than missing a robot, so a tie goes to the person.
HUMAN_SCORE = 0.5

_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Width = Annotated[float, Meta(ge=1e-4, le=1e9)]


class RobotSettings(Section, frozen=True):
    """The `[robots]` section."""

    model: str = ""  # a file to start from; blank for the shipped model
    pin: str = ""  # the version of a model in the state, to use in place of any newer
    retrain: bool = True
    false_budget: Annotated[float, Meta(gt=0, le=0.5)] = 0.005
    fuzzy_rules: Annotated[int, Meta(ge=1, le=64)] = 2  # more did no better on unseen sites
    # The particle swarm's size and length are the paper's.
    particles: Annotated[int, Meta(ge=1, le=1_000)] = 100
    iterations: Annotated[int, Meta(ge=0, le=100_000)] = 500
    # Sessions kept for retraining, half of each class. The paper had 2,224.
    sample_size: Annotated[int, Meta(ge=200, le=100_000)] = 2_000


def false_rates(scores: Array) -> tuple[float, ...]:
    """Estimate the share of people at or above each of SCORES, from unseen people's scores.

    Ten people who all score 0 do not show that none in a thousand scores 0.6, so the fewer there
    are, the nearer the result stays to ASSUMED.
    """
    reached = np.less_equal.outer(SCORES, scores).sum(axis=1)
    rates = (reached + ASSUMED_PEOPLE * np.array(ASSUMED)) / (len(scores) + ASSUMED_PEOPLE)
    return tuple(rates.round(6).tolist())


@lru_cache  # every batch asks
def least_score(rates: tuple[float, ...], budget: float) -> float:
    """Give the score that `budget` of people reach.

    >>> [least_score(ASSUMED, budget) for budget in (0.5, 0.005, 0.0025, 1e-9)]
    [0.667, 0.7, 0.8, 0.9]
    """
    return max(LEAST_SCORE, round(float(np.interp(budget, rates[::-1], SCORES[::-1])), 3))


class FuzzyRule(Struct, frozen=True):
    """One rule of a model. Each tuple has a number for each of the model's features."""

    centres: tuple[_Number, ...]
    widths: tuple[_Width, ...]
    slopes: tuple[_Number, ...]
    intercept: _Number


class RobotModel(Struct, frozen=True, kw_only=True, dict=True):
    """A trained model, as a model file holds it. default.json is the shipped one."""

    format: int = FORMAT
    version: str
    features: tuple[str, ...]
    rules: Annotated[tuple[FuzzyRule, ...], Meta(min_length=1)]
    false_rates: tuple[Share, ...] = ASSUMED  # the share of people that reach each of SCORES

    def __post_init__(self) -> None:
        if unknown := [name for name in self.features if name not in FEATURES]:
            raise ValueError(f"this release has no feature named {unknown[0]!r}")
        for rule in self.rules:
            if {len(rule.centres), len(rule.widths), len(rule.slopes)} != {len(self.features)}:
                raise ValueError("a rule needs one centre, width and slope for each feature")
        rates = list(self.false_rates)
        if len(rates) != len(SCORES) or rates != sorted(rates, reverse=True):
            raise ValueError(f"false_rates needs {len(SCORES)} shares, the largest first")

    @classmethod
    def of(cls, system: Array, false_rates: tuple[float, ...], features: tuple[str, ...]) -> Self:
        """Make the model of a system. Its version is a checksum of its numbers."""
        centres, widths, proposals = parts(system.astype(np.float64).round(DECIMALS))
        rules = tuple(
            FuzzyRule(tuple(centre), tuple(width), tuple(proposal[:-1]), proposal[-1])
            for centre, width, proposal in zip(
                centres.tolist(), widths.tolist(), proposals.tolist(), strict=True
            )
        )
        version = f"{crc32(json.encode((rules, false_rates))):08x}"
        return cls(version=version, features=features, rules=rules, false_rates=false_rates)

    @cached_property
    def system(self) -> Array:
        """The system over all of FEATURES. One that the model does not name has no effect.

        It has no slope, and the same membership in every rule, which cancels out in their mean.
        """
        columns = columns_of(self.features)
        shape = len(self.rules), len(FEATURES)
        centres, widths, slopes = np.zeros(shape), np.ones(shape), np.zeros(shape)
        centres[:, columns] = [rule.centres for rule in self.rules]
        widths[:, columns] = [rule.widths for rule in self.rules]
        slopes[:, columns] = [rule.slopes for rule in self.rules]
        intercepts = [rule.intercept for rule in self.rules]
        return assemble(centres, widths, np.column_stack([slopes, intercepts]))

    @cached_property
    def sugeno(self) -> Sugeno:
        return Sugeno(self.system)

    @cached_property
    def middle(self) -> Array:
        """The mean of the rules' centres."""
        middle: Array = parts(self.system)[0].mean(axis=0)
        return middle

    @cached_property
    def slopes(self) -> Array:
        return parts(self.system)[2][:, :-1].copy()

    def threshold(self, budget: float) -> float:
        """Give the least score of a robot, at which about `budget` of people are taken for one."""
        return least_score(self.false_rates, budget)

    def scores(self, rows: Array) -> Array:
        """Score scaled features from 0, a person, to 1, a robot.

        They are rounded, because the last bits of a matrix product depend on how many rows it has.
        """
        scores: Array = np.clip(self.sugeno.outputs(terms_of(rows)), 0, 1).round(3)
        return scores
