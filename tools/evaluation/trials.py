"""Predictors on trial: each is asked at every page view, and scored when the session closes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from footfall.models.prediction.context import Context
from footfall.models.prediction.predictor import Predictor
from footfall.models.sessions.closed import ClosedSession
from footfall.tools.evaluation.baselines import MarkovChain
from footfall.tools.evaluation.scoreboard import Guess, Scoreboard

Distance = tuple[int, int]  # pages skipped, and pages named
NEXT_PAGE: Distance = 0, 1

Guesses = Mapping[Distance, list[Guess]]
Method = Callable[[Context, int], Guesses | None]  # None where it does not apply
K = TypeVar("K", bound=Hashable)


def of_predictor(predictor: Predictor) -> Method:
    def method(context: Context, time: int) -> Guesses:
        guesses = defaultdict(list)
        for entry in predictor.predict(context, time):
            guesses[entry.gap, len(entry.pages)].append(Guess(entry.pages, entry.confidence))
        return guesses

    return method


def of_baseline(baseline: MarkovChain) -> Method:
    return lambda context, _: {NEXT_PAGE: baseline.guess(context.host, context.page)}


class _View(NamedTuple):
    time: int
    page: str
    guesses: list[Guesses | None]  # of each method


class Trials(Generic[K]):
    def __init__(
        self, methods: Mapping[K, Method], distances: set[Distance], *, keep_reloads: bool
    ) -> None:
        self.boards = {name: {each: Scoreboard() for each in distances} for name in methods}
        self._methods = methods
        self._keep_reloads = keep_reloads
        self._views: defaultdict[str, list[_View]] = defaultdict(list)  # by visitor

    def view(self, context: Context, time: int) -> None:
        guesses = [method(context, time) for method in self._methods.values()]
        self._views[context.visitor].append(_View(time, context.page, guesses))

    def close(self, session: ClosedSession, *, counts: bool) -> None:
        views = self._views.pop(session.visitor, [])
        if later := [view for view in views if view.time > session.end]:
            self._views[session.visitor] = later
        if counts:
            self._score([view for view in views if view.time <= session.end])

    def _score(self, views: list[_View]) -> None:
        if not self._keep_reloads:  # the prediction of the last reload is the one that stands
            following = [view.page for view in views[1:]] + [""]
            views = [v for v, page in zip(views, following, strict=False) if v.page != page]
        pages = tuple(view.page for view in views)
        for after, view in enumerate(views, 1):
            for boards, guesses in zip(self.boards.values(), view.guesses, strict=True):
                for (gap, length), board in boards.items():
                    outcome = pages[after + gap : after + gap + length]
                    if guesses is not None and len(outcome) == length:
                        board.add(guesses.get((gap, length), []), outcome)
