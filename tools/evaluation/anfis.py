"""ANFIS, after Jang: fitting a Sugeno system by gradient descent and least squares.

It lowers the same cost as the particle swarm, so that the two differ in their search alone.
"""

import numpy as np

from footfall.models.robots.fuzzy import Array, Sugeno, assemble, parts
from footfall.models.robots.training import Dataset

# The cost has all but stopped falling by then.
EPOCHS = 50
# The length of a step, in inputs that run from 0 to 1. As in Jang's rule, it grows while the cost
# falls and shrinks when it does not.
FIRST_STEP = 0.1
GROWTH, SHRINKAGE = 1.2, 0.5
# A membership with no width has no gradient.
NARROWEST = 0.05


def anfis(dataset: Dataset, base: Array, prior: Array) -> Array:
    """Fit memberships by descent and proposals by least squares. The cost never rises."""
    system, step = base, FIRST_STEP
    for _ in range(EPOCHS):
        slope = gradient(dataset, system, prior)
        centres, widths, proposals = parts(system - step * slope / (np.linalg.norm(slope) or 1))
        moved = assemble(centres, widths.clip(NARROWEST), proposals)
        refitted = _refit(dataset, moved, prior)
        candidate = min(moved, refitted, key=lambda each: cost(dataset, each, prior))
        if cost(dataset, candidate, prior) < cost(dataset, system, prior):
            system, step = candidate, step * GROWTH
        else:
            step *= SHRINKAGE
    return system


def cost(dataset: Dataset, system: Array, prior: Array) -> float:
    """Give the squared error, plus a penalty for straying from the prior."""
    return dataset.error(system) ** 2 + dataset.ridge * float(np.square(system - prior).sum())


def gradient(dataset: Dataset, system: Array, prior: Array) -> Array:
    """Give the cost's gradient along the centres and widths, with 0 along the proposals."""
    centres, widths, proposals = parts(system)
    firings = Sugeno(system).firings(dataset.terms)
    shares = firings / firings.sum(axis=0)
    proposed = proposals @ dataset.terms[-proposals.shape[1] :]
    outputs = (shares * proposed).sum(axis=0)
    unclipped = (outputs > 0) & (outputs < 1)
    # Along the logarithm of each rule's firing, for each example.
    pulls = (
        2
        * dataset.weights
        * unclipped
        * (outputs - dataset.targets)
        * shares
        * (proposed - outputs)
    )
    distances = (dataset.rows - centres[:, None]) / widths[:, None]
    along_centres, along_widths = (
        np.einsum("re,rei->ri", pulls, distances**power) / widths + 2 * dataset.ridge * strayed
        for power, strayed in enumerate(parts(system - prior)[:2], 1)
    )
    return assemble(along_centres, along_widths, np.zeros_like(proposals))


def _refit(dataset: Dataset, system: Array, prior: Array) -> Array:
    """Do one round of least squares, on the examples whose clipped scores miss the target."""
    centres, widths, proposals = parts(system)
    outputs = Sugeno(system).outputs(dataset.terms)
    short = dataset.only(np.where(dataset.targets, outputs < 1, outputs > 0))
    firings = Sugeno(system).firings(short.terms)
    inputs = short.terms[-proposals.shape[1] :]
    design = ((firings / firings.sum(axis=0))[:, None] * inputs).reshape(proposals.size, -1)
    weighted = design * short.weights
    normal = weighted @ design.T + dataset.ridge * np.eye(proposals.size)
    best = np.linalg.solve(
        normal, weighted @ short.targets + dataset.ridge * parts(prior)[2].ravel()
    )
    return assemble(centres, widths, best.reshape(proposals.shape))
