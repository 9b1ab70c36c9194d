"""Particle swarm optimisation of multipliers, after Ordouei and Namdar.

A particle is a vector of multipliers for the parameters of a base solution, each between 1/10 and
10. The whole swarm moves, and is costed, in one step of array arithmetic.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

# The paper's range of multipliers.
LOWEST, HIGHEST = 0.1, 10.0
# Clerc and Kennedy's constriction values, with which a swarm converges.
INERTIA = 0.7298
ATTRACTION = 1.49618
# The base is already a fair solution. In hundreds of dimensions, particles scattered over the
# whole range, or free to cross it in a step, never find their way back to anything as good.
SCATTER = 0.1
MAX_SPEED = 0.2


def minimise(
    costs: Callable[[Vectors], Vectors],
    base: Vectors,
    particles: int,
    iterations: int,
    random: np.random.Generator,
) -> Vectors:
    """Search for the cheapest multiple of `base`. It is never worse than `base` itself.

    `costs` takes one candidate a row, and returns a cost for each.

    >>> bowl = lambda points: ((points - [2, -3]) ** 2).sum(axis=1)
    >>> minimise(bowl, np.float32([1, -1]), 20, 100, np.random.default_rng(0)).round(2)
    array([ 2., -3.], dtype=float32)
    """
    shape = particles, len(base)
    positions = np.exp(SCATTER * random.standard_normal(shape, np.float32))
    positions[0] = 1
    velocities = np.zeros_like(positions)
    bests, best_costs = positions.copy(), costs(positions * base)
    for _ in range(iterations):
        own, social = ATTRACTION * random.random((2, *shape), np.float32)
        velocities *= INERTIA
        velocities += own * (bests - positions)
        velocities += social * (bests[best_costs.argmin()] - positions)
        velocities.clip(-MAX_SPEED, MAX_SPEED, out=velocities)
        positions += velocities
        positions.clip(LOWEST, HIGHEST, out=positions)
        new_costs = costs(positions * base)
        improved = new_costs < best_costs
        bests[improved], best_costs[improved] = positions[improved], new_costs[improved]
    best: Vectors = bests[best_costs.argmin()] * base
    return best
