"""The robot model as it is stored: a fuzzy system over named features."""

from functools import cached_property, lru_cache
from typing import Annotated, Self
from zlib import crc32

import numpy as np
from msgspec import Meta, Struct, json

from footfall.models.robots.calibration import ASSUMED, SCORES, least_score
from footfall.models.robots.features import FEATURES
from footfall.models.robots.fuzzy import Array, Sugeno, assemble, parts, terms_of

# Raise this when an older release would misread a model. A new feature is no such change.
FORMAT = 1
# More decimals change no score, and make a model's file hard to read.
DECIMALS = 5
# Blocking a person costs more than missing a robot, so doubt counts for the person.
HUMAN_SCORE = 0.5

_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Width = Annotated[float, Meta(ge=1e-4, le=1e9)]
_Share = Annotated[float, Meta(ge=0, le=1)]

_least_score = lru_cache(least_score)  # asked for every batch


class FuzzyRule(Struct, frozen=True):
    """Each tuple has one number for each of the model's features."""

    centres: tuple[_Number, ...]
    widths: tuple[_Width, ...]
    slopes: tuple[_Number, ...]
    intercept: _Number


class RobotModel(Struct, frozen=True, kw_only=True, dict=True):
    format: int = FORMAT
    version: str
    features: tuple[str, ...]
    rules: Annotated[tuple[FuzzyRule, ...], Meta(min_length=1)]
    false_rates: tuple[_Share, ...] = ASSUMED  # the share of people that reach each of SCORES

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
    def of(
        cls,
        system: Array,
        false_rates: tuple[float, ...] = ASSUMED,
        features: tuple[str, ...] = (*FEATURES,),
    ) -> Self:
        """The model of a system over these features. Its version is a checksum of its numbers."""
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
        """Over all of FEATURES. One that the model does not name has no effect.

        It has no slope, and the same membership in every rule, which cancels out in their mean.
        """
        columns = [list(FEATURES).index(name) for name in self.features]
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
        """Of the rules' centres."""
        middle: Array = parts(self.system)[0].mean(axis=0)
        return middle

    @cached_property
    def slopes(self) -> Array:
        return parts(self.system)[2][:, :-1].copy()

    def threshold(self, budget: float) -> float:
        """The least score of a robot, at which about `budget` of people are taken for one."""
        return _least_score(self.false_rates, budget)

    def scores(self, rows: Array) -> Array:
        """Score scaled features from 0, a person, to 1, a robot.

        They are rounded, because the last bits of a matrix product depend on how many rows it has.
        """
        scores: Array = np.clip(self.sugeno.outputs(terms_of(rows)), 0, 1).round(3)
        return scores
