"""Scoring several predictors side by side on a stream of page views."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from footfall.models.prediction.clicks import Context
from footfall.models.sessions.closed import ClosedSession
from footfall.tools.evaluation.scoreboard import Guess, Scoreboard

Distance = tuple[int, int]  # pages skipped, and pages named
NEXT_PAGE: Distance = 0, 1

Guesses = Mapping[Distance, list[Guess]]
Method = Callable[[Context, int], Guesses | None]  # None where it does not apply
K = TypeVar("K", bound=Hashable)


class _View(NamedTuple):
    time: int
    page: str
    guesses: list[Guesses | None]  # of each method


class Trials(Generic[K]):
    """Asks each method at every page view, and scores its guesses when the session closes."""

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
        """Forget a closed session's page views, after scoring them if it `counts`."""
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
                    actual = pages[after + gap : after + gap + length]
                    if guesses is not None and len(actual) == length:
                        board.add(guesses.get((gap, length), []), actual)
