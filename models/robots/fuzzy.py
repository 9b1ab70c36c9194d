"""A first-order Sugeno fuzzy system with Gaussian memberships.

A rule fires with the product of its memberships, exp(-((x - centre) / width)² / 2) for each input,
and proposes a linear function of the inputs. The output is the firing-weighted mean of the
proposals. The logarithm of a firing is linear in (x², x, 1) and a proposal in (x, 1), so any
number of rules, systems and sessions take two matrix products.

A system is an array with one row a rule: centres, widths, slopes, then the intercept.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

# A rule that fires e⁻³⁰ times as strongly as the best has no effect, and going lower would reach
# the subnormal numbers, on which processors crawl.
FAINTEST = -30.0


def assemble(centres: Array, widths: Array, proposals: Array) -> Array:
    """Join the parts of a system."""
    return np.concatenate([centres, widths, proposals], axis=-1)


def parts(system: Array) -> tuple[Array, Array, Array]:
    """Split a system into centres, widths, and proposals (slopes, then intercept)."""
    inputs = system.shape[-1] // 3
    return system[..., :inputs], system[..., inputs : 2 * inputs], system[..., 2 * inputs :]


def terms_of(rows: Array) -> Array:
    """Give a column of (x², x, 1) for each row of inputs."""
    count, inputs = rows.shape
    terms = np.empty((2 * inputs + 1, count), rows.dtype)
    np.square(rows.T, out=terms[:inputs])
    terms[inputs:-1], terms[-1] = rows.T, 1
    return terms


class Sugeno:
    """One system, shaped (rules, parameters), or many, shaped (rules, systems, parameters).

    >>> low, high = [0.0, 0.5, 0.0, 10.0], [1.0, 0.5, 0.0, 20.0]
    >>> Sugeno(np.array([low, high])).outputs(terms_of(np.array([[0.5]])))
    array([15.])
    """

    def __init__(self, system: Array) -> None:
        self._shape = (*system.shape[:-1], -1)
        centres, widths, self._proposals = parts(system.reshape(-1, system.shape[-1]))
        curvature = -0.5 / widths**2
        constant = (curvature * centres**2).sum(axis=1, keepdims=True)
        self._premises = np.hstack([curvature, -2 * curvature * centres, constant])

    def firings(self, terms: Array) -> Array:
        """Give each rule's firing relative to the strongest, so that a far input still has one."""
        logs: Array = (self._premises @ terms).reshape(self._shape)
        logs -= logs.max(axis=0)
        np.maximum(logs, FAINTEST, out=logs)
        return np.exp(logs, out=logs)

    def outputs(self, terms: Array) -> Array:
        firings = self.firings(terms)
        proposals = (self._proposals @ terms[len(terms) // 2 :]).reshape(self._shape)
        proposals *= firings
        outputs: Array = proposals.sum(axis=0) / firings.sum(axis=0)
        return outputs
