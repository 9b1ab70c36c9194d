"""Training a model: clustering and least squares, then tuning by a particle swarm."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from statistics import fmean
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from footfall.models.robots.features import (
    FIXED_SLOPES,
    OF_OWNER,
    SIGNS,
    columns_of,
    scale,
    without,
)
from footfall.models.robots.fuzzy import Array, Sugeno, assemble, parts, terms_of
from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotModel, RobotSettings, false_rates
from footfall.models.robots.particle_swarm import Vectors, minimise
from footfall.models.robots.reservoir import behaviour_of

# One client in this many is never trained on, so no model of the site has seen it.
HOLD_OUT = 4
# With fewer clients of either class on either side, a comparison of two models is chance.
MIN_CLIENTS = 5
# A behaviour with this many held-out robots is common. A new model may lose one of them by chance.
COMMON = 20
# Moving a parameter by 1 from where it started costs as much as this many wrong answers. People
# are few, and without a penalty the fit follows their quirks.
RIDGE = 20
# Added to each cluster's spread: a product of dozens of narrow memberships would be a crisp border.
BLUR = 0.5
# For calibration, each fifth of the clients is scored by a system fitted to the others.
FOLDS = 5
CLUSTERING_ROUNDS = 20
FITTING_ROUNDS = 30
# Particles are scored on this many sessions at a time, which fit in the processor's cache.
BLOCK = 256


class TrainingJob(Struct, frozen=True):
    """All that a retraining needs: the same job gives the same result."""

    seed: int
    settings: RobotSettings
    current: RobotModel
    examples: list[Example]


class Dataset:
    """Groups of examples as arrays. Each class of each group has the same total weight."""

    def __init__(
        self, groups: Sequence[Sequence[Example]], signs: Mapping[str, int] = SIGNS
    ) -> None:
        """`signs` names the inputs, each with the sign of its slopes, or 0 for either."""
        classes = [
            [e for e in group if e.robot is robot] for group in groups for robot in (False, True)
        ]
        examples = [example for members in classes for example in members]
        rows = scale([example.features for example in examples])
        # Most sites have no network database, so half of the examples do without.
        is_blind = np.array([crc32(example.id.encode()) % 2 for example in examples], bool)
        rows[is_blind] = without(rows[is_blind], OF_OWNER)
        self.rows, self.signs = rows[:, columns_of(signs)], list(signs.values())
        self.is_stripped = np.array([example.is_stripped for example in examples], bool)
        self.terms = terms_of(self.rows)
        self.targets = np.array([example.robot for example in examples], np.float64)
        weights = np.array([1 / len(members) for members in classes for _ in members])
        self.weights = weights / weights.sum()
        self.ridge = RIDGE / len(examples)
        self.folds = np.array([crc32(example.client.encode()) % FOLDS for example in examples])

    def only(self, chosen: NDArray[np.bool_]) -> Self:
        """Select some of the examples."""
        part = copy(self)
        part.rows, part.terms = self.rows[chosen], self.terms[:, chosen]
        part.targets, part.folds = self.targets[chosen], self.folds[chosen]
        part.weights = self.weights[chosen]
        return part

    def error(self, system: Array) -> float:
        """Give the root mean square error of a system's scores."""
        scores = Sugeno(system).outputs(self.terms).clip(0, 1)
        return float(np.sqrt((scores - self.targets) ** 2 @ self.weights))


class TrainingSteps(NamedTuple):
    """The system after each step of training."""

    prior: Array  # the ridge penalty pulls towards it
    base: Array
    tuned: Array


def retrain(job: TrainingJob) -> RobotModel | None:
    """Train a model for this site. Gives None unless it wins on held-out clients."""
    trained_on = [example for example in job.examples if not is_held_out(example.client)]
    held_out = [example for example in job.examples if is_held_out(example.client)]
    if not (has_both_classes(trained_on) and has_both_classes(held_out)):
        return None
    # Tuning takes most of the time, and seldom turns a poor base into a good model.
    base = train([trained_on], replace(job.settings, iterations=0), job.seed, job.current)
    if not _beats(base, job.current, held_out):
        return None
    model = train([trained_on], job.settings, job.seed, job.current)
    budget = job.settings.false_budget
    if _lets_robots_go(model, job.current, held_out, budget):
        return None
    return model if _beats(model, job.current, held_out) else None


def train(
    groups: Sequence[Sequence[Example]],
    settings: RobotSettings,
    seed: int,
    start: RobotModel | None = None,
) -> RobotModel:
    """Learn from groups of examples that count equally, such as one group a site.

    What `start` knows is kept wherever the examples are silent, if it has as many rules.
    """
    dataset = Dataset(groups)
    prior, _, tuned = training_steps(dataset, settings, seed, start)
    return RobotModel.of(
        _with_fixed_slopes(tuned), _calibrate(dataset, prior), (*SIGNS, *FIXED_SLOPES)
    )


def training_steps(
    dataset: Dataset, settings: RobotSettings, seed: int, start: RobotModel | None = None
) -> TrainingSteps:
    """Fit a system, from the rules of `start` or else from clusters."""
    random = np.random.default_rng(seed)
    if start is not None and len(start.rules) == settings.fuzzy_rules:
        centres, widths, proposals = parts(start.system)
        learned = columns_of(SIGNS)
        prior = assemble(centres[:, learned], widths[:, learned], proposals[:, [*learned, -1]])
    else:
        prior = _cluster(dataset, settings.fuzzy_rules, random)
    base = _fit_proposals(dataset, prior)
    return TrainingSteps(prior, base, _tune(dataset, base, prior, settings, random))


def is_held_out(client: str) -> bool:
    """Tell whether a client is kept out of training."""
    return crc32(client.encode()) % HOLD_OUT == 0


def has_both_classes(examples: Sequence[Example]) -> bool:
    """Tell whether there are enough clients of each class to learn from."""
    clients = ({e.client for e in examples if e.robot is robot} for robot in (False, True))
    return min(map(len, clients)) >= MIN_CLIENTS


def _beats(model: RobotModel, current: RobotModel, examples: Sequence[Example]) -> bool:
    """Whether its error is lower even without the behaviour on which it gains most.

    A flood is among the held-out clients too, and would vouch for the model that it misled.
    """
    rows = scale([example.features for example in examples])
    sizes = Counter(example.robot for example in examples)
    gains: dict[object, float] = defaultdict(float)
    for example, old, new in zip(examples, current.scores(rows), model.scores(rows), strict=True):
        gain = (old - example.robot) ** 2 - (new - example.robot) ** 2
        gains[example.robot, behaviour_of(example)] += gain / sizes[example.robot]
    return sum(sorted(gains.values())[:-1]) > 0


def _lets_robots_go(
    model: RobotModel, current: RobotModel, examples: Sequence[Example], budget: float
) -> bool:
    """Whether it loses a larger share of some common robot than it spares of the people.

    A few robots labelled as people hardly change the error, but raise the threshold a long way.
    """
    rows = scale([example.features for example in examples])
    before, after = (m.scores(rows) >= m.threshold(budget) for m in (current, model))
    people: list[int] = []
    robots: dict[object, list[int]] = defaultdict(list)
    for example, freed in zip(examples, before.astype(int) - after, strict=True):
        (robots[behaviour_of(example)] if example.robot else people).append(freed)
    allowed = max(0, fmean(people)) + 1 / COMMON
    return any(len(alike) >= COMMON and fmean(alike) > allowed for alike in robots.values())


def _cluster(dataset: Dataset, rules: int, random: np.random.Generator) -> Array:
    """Make a rule for each cluster of a weighted k-means, each proposing 0.5."""
    rows, weights = dataset.rows, dataset.weights
    centres = rows[random.choice(len(rows), rules, p=weights)]
    spreads = np.zeros_like(centres)
    for _ in range(CLUSTERING_ROUNDS):
        nearest = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
        for rule in np.unique(nearest):
            members, shares = rows[nearest == rule], weights[nearest == rule]
            centres[rule] = np.average(members, 0, shares)
            spreads[rule] = np.sqrt(np.average((members - centres[rule]) ** 2, 0, shares))
    proposals = np.column_stack([np.zeros_like(centres), np.full(rules, 0.5)])
    return assemble(centres, spreads + BLUR, proposals)


def _fit_proposals(dataset: Dataset, prior: Array) -> Array:
    """Ridge regression towards the prior's proposals, under its memberships.

    Scores are clipped, so an output beyond its target is no error. Each round therefore leaves out
    the sessions that are already there, and the fit is spent on the doubtful ones.
    """
    centres, widths, proposals = parts(prior)
    firings = Sugeno(prior).firings(dataset.terms)
    inputs = dataset.terms[-proposals.shape[1] :]
    design = ((firings / firings.sum(axis=0))[:, None] * inputs).reshape(proposals.size, -1)
    start, signs = proposals.ravel(), np.tile([*dataset.signs, 0], len(prior))
    solution = np.where(start * signs < 0, 0, start)
    for _ in range(FITTING_ROUNDS):
        outputs = solution @ design
        short = np.where(dataset.targets, outputs < 1, outputs > 0)
        doubtful = design[:, short]
        weighted = doubtful * dataset.weights[short]
        normal = weighted @ doubtful.T + dataset.ridge * np.eye(len(start))
        best = _solve(normal, weighted @ dataset.targets[short] + dataset.ridge * start, signs)
        solution = (solution + best) / 2  # whole steps can cycle between two sets of sessions
    return assemble(centres, widths, solution.reshape(proposals.shape))


def _solve(normal: Array, wanted: Array, signs: Array) -> Array:
    """Solve the normal equations, holding at 0 each unknown that comes out with the wrong sign."""
    is_free = np.ones(len(signs), bool)
    while True:
        solution = np.zeros(len(signs))
        solution[is_free] = np.linalg.solve(normal[np.ix_(is_free, is_free)], wanted[is_free])
        if not (is_wrong := solution * signs < 0).any():
            return solution
        is_free &= ~is_wrong


def _with_fixed_slopes(system: Array) -> Array:
    """Add the features of FIXED_SLOPES, with the same membership in every rule."""
    centres, widths, proposals = parts(system)
    ones = np.ones((len(system), len(FIXED_SLOPES)))
    slopes = np.hstack([proposals[:, :-1], ones * [*FIXED_SLOPES.values()], proposals[:, -1:]])
    return assemble(np.hstack([centres, 0 * ones]), np.hstack([widths, ones]), slopes)


def _calibrate(dataset: Dataset, prior: Array) -> tuple[float, ...]:
    """Cross-validate the false rates. Base systems score much as tuned ones do, and cost less."""
    scores = np.zeros_like(dataset.targets)
    for fold in range(FOLDS):
        unseen = dataset.folds == fold
        system = _fit_proposals(dataset.only(~unseen), prior)
        scores[unseen] = Sugeno(system).outputs(dataset.terms[:, unseen])
    # Unweighted, or the few people of a small site would set the threshold for all.
    return false_rates(scores[(dataset.targets == 0) & ~dataset.is_stripped])


def _tune(
    dataset: Dataset,
    base: Array,
    prior: Array,
    settings: RobotSettings,
    random: np.random.Generator,
) -> Array:
    """Let the particles move every parameter, memberships too, under the same ridge penalty."""
    terms, targets, weights, anchor = (
        array.astype(np.float32)
        for array in (dataset.terms, dataset.targets, dataset.weights, prior)
    )
    blocks = [slice(first, first + BLOCK) for first in range(0, len(targets), BLOCK)]

    def costs(candidates: Vectors) -> Vectors:
        systems = candidates.reshape(-1, *base.shape)
        sugeno = Sugeno(systems.swapaxes(0, 1))
        squares: Vectors = dataset.ridge * np.square(systems - anchor).sum(axis=(1, 2))
        for block in blocks:
            errors = sugeno.outputs(terms[:, block]).clip(0, 1) - targets[block]
            squares += np.square(errors) @ weights[block]
        return np.sqrt(squares)

    flat = base.astype(np.float32).ravel()
    tuned = minimise(costs, flat, settings.particles, settings.iterations, random)
    return tuned.reshape(base.shape)
