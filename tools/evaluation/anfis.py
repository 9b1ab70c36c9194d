"""ANFIS, after Jang: a Sugeno system's memberships by gradient descent, its proposals by least
squares. It lowers the same cost as the swarm, so that the two differ in their search alone.
"""

import numpy as np

from footfall.models.robots.fuzzy import Array, Sugeno, assemble, parts
from footfall.models.robots.training import Lesson

# The cost has all but stopped falling by then.
EPOCHS = 50
# The length of a step, in inputs that run from 0 to 1. As in Jang's rule, it grows while the cost
# falls and shrinks when it does not.
FIRST_STEP = 0.1
GROWTH, SHRINKAGE = 1.2, 0.5
# A membership with no width has no gradient.
NARROWEST = 0.05


def anfis(lesson: Lesson, base: Array, prior: Array) -> Array:
    """Never costlier than `base`."""
    system, step = base, FIRST_STEP
    for _ in range(EPOCHS):
        slope = gradient(lesson, system, prior)
        centres, widths, proposals = parts(system - step * slope / (np.linalg.norm(slope) or 1))
        moved = assemble(centres, widths.clip(NARROWEST), proposals)
        refitted = _refit(lesson, moved, prior)
        candidate = min(moved, refitted, key=lambda each: cost(lesson, each, prior))
        if cost(lesson, candidate, prior) < cost(lesson, system, prior):
            system, step = candidate, step * GROWTH
        else:
            step *= SHRINKAGE
    return system


def cost(lesson: Lesson, system: Array, prior: Array) -> float:
    return lesson.error(system) ** 2 + lesson.ridge * float(np.square(system - prior).sum())


def gradient(lesson: Lesson, system: Array, prior: Array) -> Array:
    """Of the cost, along the centres and widths; 0 along the proposals."""
    centres, widths, proposals = parts(system)
    firings = Sugeno(system).firings(lesson.terms)
    shares = firings / firings.sum(axis=0)
    proposed = proposals @ lesson.terms[-proposals.shape[1] :]
    outputs = (shares * proposed).sum(axis=0)
    unclipped = (outputs > 0) & (outputs < 1)
    # Along the logarithm of each rule's firing, for each example.
    pulls = (
        2 * lesson.weights * unclipped * (outputs - lesson.targets) * shares * (proposed - outputs)
    )
    distances = (lesson.rows - centres[:, None]) / widths[:, None]
    along_centres, along_widths = (
        np.einsum("re,rei->ri", pulls, distances**power) / widths + 2 * lesson.ridge * strayed
        for power, strayed in enumerate(parts(system - prior)[:2], 1)
    )
    return assemble(along_centres, along_widths, np.zeros_like(proposals))


def _refit(lesson: Lesson, system: Array, prior: Array) -> Array:
    """One round of least squares, on the examples whose clipped scores are short of the target."""
    centres, widths, proposals = parts(system)
    outputs = Sugeno(system).outputs(lesson.terms)
    short = lesson.only(np.where(lesson.targets, outputs < 1, outputs > 0))
    firings = Sugeno(system).firings(short.terms)
    inputs = short.terms[-proposals.shape[1] :]
    design = ((firings / firings.sum(axis=0))[:, None] * inputs).reshape(proposals.size, -1)
    weighted = design * short.weights
    normal = weighted @ design.T + lesson.ridge * np.eye(proposals.size)
    best = np.linalg.solve(
        normal, weighted @ short.targets + lesson.ridge * parts(prior)[2].ravel()
    )
    return assemble(centres, widths, best.reshape(proposals.shape))
