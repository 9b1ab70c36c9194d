"""How well answers match labels. Robot is the positive class."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


def measures(said: Flags, truth: Flags) -> dict[str, float]:
    """In per cent. `truth` has both classes. Never saying robot has a precision of 0.

    >>> measures(np.bool_([1, 0, 0, 0]), np.bool_([1, 1, 0, 0]))  # doctest: +ELLIPSIS
    {'precision': 100.0, 'recall': 50.0, 'f': 66.66..., 'accuracy': 75.0, 'specificity': 100.0}
    """
    hits = (said & truth).sum()
    shares = {
        "precision": hits / max(said.sum(), 1),
        "recall": hits / truth.sum(),
        "f": 2 * hits / (said.sum() + truth.sum()),
        "accuracy": (said == truth).mean(),
        "specificity": (~said[~truth]).mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()}
