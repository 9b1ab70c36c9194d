"""Running the product on requests, and keeping what it said of each session."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from footfall.models.request import Request
from footfall.models.robots.features import scale
from footfall.models.robots.model import HUMAN_SCORE
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.tools.evaluation.terms import Visitor

_start = attrgetter("start")


class FirstVerdict(NamedTuple):
    requests: int
    seconds: int
    early: bool  # while the session was open
    verdict: str


class Outcome(NamedTuple):
    start: int
    end: int
    verdict: str
    model_verdict: str  # by the score alone
    first: FirstVerdict | None = None  # None if it was never decided
    changed: bool = False


MISSING = Outcome(0, 0, "missing", "missing")


class Outcomes:
    def __init__(self, requests: Iterable[Request], settings: Settings) -> None:
        self._settings = settings
        self._closed: dict[Visitor, list[Outcome]] = defaultdict(list)
        self._firsts: dict[str, FirstVerdict] = {}
        self._changed: set[str] = set()
        with Replay(settings) as replay:
            self._pipeline = replay.pipeline
            replay.observe(Stream.VERDICTS, self._hear)
            replay.observe(Stream.SESSIONS, self._close)
            replay.feed(requests)
            replay.finish()

    def at(self, visitor: Visitor, time: int) -> Outcome:
        """That of the session that this visitor was in at this time."""
        outcomes = self._closed[visitor]
        begun = reversed(range(bisect_right(outcomes, time, key=_start)))
        return next((outcomes[n] for n in begun if time <= outcomes[n].end), MISSING)

    def _hear(self, verdicts: list[Verdict]) -> None:
        for given in verdicts:
            if first := self._firsts.get(given.session):
                if given.verdict != first.verdict:
                    self._changed.add(given.session)
            elif given.verdict != "undecided":
                self._firsts[given.session] = self._first(given)

    def _first(self, given: Verdict) -> FirstVerdict:
        """A final verdict bears the time of the last request, but waits for the session to end."""
        start, time = given.start, given.time
        if given.final:
            time = self._settings.sessions.deadline(start, time)
        return FirstVerdict(given.requests, time - start, not given.final, given.verdict)

    def _close(self, sessions: list[ClosedSession]) -> None:
        for session, model_verdict in zip(sessions, self._by_score(sessions), strict=True):
            first, changed = self._firsts.pop(session.id, None), session.id in self._changed
            insort(
                self._closed[Visitor(session.client, session.user_agent or "")],
                Outcome(session.start, session.end, session.verdict, model_verdict, first, changed),
                key=_start,
            )

    def _by_score(self, sessions: list[ClosedSession]) -> Iterable[str]:
        """Tell what the model in force makes of each, with no other rule."""
        model = self._pipeline.model
        threshold = model.threshold(self._settings.robots.false_budget)
        scores = model.scores(scale([session.features for session in sessions]))
        for session, score in zip(sessions, scores, strict=True):
            if session.features and score >= threshold:
                yield "robot"
            else:
                yield "human" if session.features and score <= HUMAN_SCORE else "undecided"
