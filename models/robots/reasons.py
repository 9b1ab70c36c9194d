"""Why the model gave a score, in plain words.

A score is the firing-weighted mean of the rules' linear proposals, so a feature's part in it is
its firing-weighted slope, times how far the session lies from the middle of the rules' centres.
The features that push hardest towards the session's side are put into words.
"""

from collections.abc import Sequence

from footfall.models.robots.features import FEATURES, scale, unpack
from footfall.models.robots.fuzzy import terms_of
from footfall.models.robots.model import RobotModel, as_scores
from footfall.models.robots.wordings import OF_PEOPLE, OF_ROBOTS, Wording, in_general

MOST_REASONS = 3
# A smaller part of the score would not be worth an operator's time.
LEAST_PUSH = 0.005
# The last bits of a matrix product depend on how many rows it has, and must not settle a tie.
DECIMALS = 6

_WORDINGS = [[side.get(name) for name in FEATURES] for side in (OF_PEOPLE, OF_ROBOTS)]


class Appraisal:
    """A model's scores for some snapshots, and on demand the reasons for one of them."""

    def __init__(self, model: RobotModel, snapshots: Sequence[bytes]) -> None:
        self._model, self._snapshots = model, snapshots
        self._rows = scale(snapshots)
        terms = terms_of(self._rows)
        self._firings = model.sugeno.firings(terms)
        self.scores = as_scores(model.sugeno.weighed(terms, self._firings))

    def reasons(self, row: int, *, as_robot: bool) -> tuple[str, ...]:
        """The strongest first, each on another topic."""
        firings = self._firings[:, row]
        pushes = (firings @ self._model.slopes) * (self._rows[row] - self._model.middle)
        pushes *= (1 if as_robot else -1) / sum(firings.tolist())
        ranked = sorted(
            (-round(push, DECIMALS), column)
            for column, push in enumerate(pushes.tolist())
            if push >= LEAST_PUSH
        )
        wordings = [_WORDINGS[as_robot][column] for _, column in ranked]
        return _worded(unpack(self._snapshots[row]), wordings)


def _worded(values: dict[str, float], wordings: list[Wording | None]) -> tuple[str, ...]:
    by_topic: dict[str, str] = {}
    for topic, word in filter(None, wordings):
        if topic not in by_topic and (reason := word(values)):
            by_topic[topic] = reason
            if len(by_topic) == MOST_REASONS:
                break
    return tuple(by_topic.values()) or (in_general(values),)
