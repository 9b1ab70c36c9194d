"""How far each source of the blend is trusted, and how that is learned."""

from collections import defaultdict
from collections.abc import Mapping
from math import exp, sqrt

from msgspec import Struct

# AdaGrad: a weight moves less the more it has been pushed. The pushes fade over a few thousand
# clicks, so that it can still follow a site that changes.
RATE = 0.3
MEMORY = 0.9995
# No logarithm goes further from 0, so that no run of clicks silences a source for good.
REACH = 4.0

ALWAYS = "always"


class Weights(Struct, array_like=True, gc=False):
    """Every weight starts at 1. It has a factor that always applies, and one for each situation."""

    logarithms: dict[str, dict[str, float]] = {}  # by situation, then by name
    pushes: dict[str, dict[str, float]] = {}  # the sums of the squares of their slopes

    def under(self, situations: tuple[str, ...]) -> Mapping[str, float]:
        weights: defaultdict[str, float] = defaultdict(lambda: 1.0)
        for situation in situations:
            for name, logarithm in self.logarithms.get(situation, {}).items():
                weights[name] *= exp(logarithm)
        return weights

    def push(self, situation: str, slopes: Mapping[str, float]) -> None:
        """`slopes` are those of the log-likelihood, by the logarithm of each weight."""
        logarithms, pushes = (
            self.logarithms.setdefault(situation, {}),
            self.pushes.setdefault(situation, {}),
        )
        for name, slope in slopes.items():
            pushed = pushes[name] = MEMORY * pushes.get(name, 0) + slope * slope
            moved = logarithms.get(name, 0) + RATE * slope / sqrt(1 + pushed)
            if abs(moved) < REACH:
                logarithms[name] = moved

    def published(self) -> "Weights":
        return Weights({situation: dict(each) for situation, each in self.logarithms.items()})
