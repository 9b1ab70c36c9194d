"""Running the pipeline on requests, and keeping the verdicts on each session."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, dropwhile
from operator import attrgetter
from typing import NamedTuple

from footfall.models.request import Requests
from footfall.models.robots.features import scale
from footfall.models.robots.model import HUMAN_SCORE
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.tools.evaluation.ablation import Ablation, VerdictHistory
from footfall.tools.evaluation.result_tables import Row, percent_of
from footfall.tools.evaluation.terms import ScorerVisitor

_start = attrgetter("start")


class FirstVerdict(NamedTuple):
    """How long a session took to get its first verdict of robot or human."""

    requests: int
    seconds: int
    early: bool  # while the session was open


class SessionResult(NamedTuple):
    """The verdicts that the pipeline gave one session."""

    start: int
    end: int
    history: VerdictHistory
    model_verdict: str  # by the score alone
    first: FirstVerdict | None = None  # None if it was never decided
    rule: str = ""  # these two only with an ablation
    histories_without: Mapping[str, VerdictHistory] = {}

    @property
    def verdict(self) -> str:
        return self.history[-1][1]

    @property
    def changed(self) -> bool:
        """Whether its first verdict of robot or human gave way to another."""
        return len({*dropwhile("undecided".__eq__, (verdict for _, verdict in self.history))}) > 1

    @property
    def was_ever_robot(self) -> bool:
        return any(verdict == "robot" for _, verdict in self.history)

    def verdict_at(self, time: int) -> str:
        return next(
            (verdict for when, verdict in reversed(self.history) if when <= time), "undecided"
        )

    def without(self, rule: str) -> "SessionResult":
        """Give the result that it would have had without a rule."""
        history = self.histories_without.get(rule)
        return self._replace(history=history) if history else self


MISSING = SessionResult(0, 0, ((0, "missing"),), "missing")


class ScoredRun:
    """One run of the pipeline. If it `ablates`, it also has the verdicts without each rule."""

    def __init__(self, log: Iterable[Requests], settings: Settings, *, ablates: bool) -> None:
        self._settings = settings
        self._closed: dict[ScorerVisitor, list[SessionResult]] = defaultdict(list)
        self._firsts: dict[str, FirstVerdict] = {}
        self._histories: dict[str, VerdictHistory] = defaultdict(tuple)
        self._ablation = Ablation(settings.robots.false_budget) if ablates else None
        with Replay(settings) as replay:
            self._pipeline = replay.pipeline
            if self._ablation:
                replay.pipeline.visitors.audit = self._ablation.add
            replay.observe(Stream.VERDICTS, self._record)
            replay.observe(Stream.SESSIONS, self._close)
            replay.feed_batches(log)
            replay.finish()

    def __iter__(self) -> Iterator[SessionResult]:
        return chain.from_iterable(self._closed.values())

    def at(self, visitor: ScorerVisitor, time: int) -> SessionResult:
        """Give the result of the session that this visitor was in at this time."""
        results = self._closed[visitor]
        begun = reversed(range(bisect_right(results, time, key=_start)))
        return next((results[n] for n in begun if time <= results[n].end), MISSING)

    def _record(self, verdicts: list[Verdict]) -> None:
        for each in verdicts:
            self._histories[each.session] += ((each.decided, each.verdict),)
            if each.verdict != "undecided" and each.session not in self._firsts:
                seconds = max(each.decided, each.time) - each.start
                self._firsts[each.session] = FirstVerdict(each.requests, seconds, not each.final)

    def _close(self, sessions: list[ClosedSession]) -> None:
        for session, by_score in zip(sessions, self._by_score(sessions), strict=True):
            history, first = self._histories.pop(session.id), self._firsts.pop(session.id, None)
            rule, others = self._ablation.close(session.id) if self._ablation else ("", {})
            insort(
                self._closed[ScorerVisitor(session.client, session.user_agent or "")],
                SessionResult(session.start, session.end, history, by_score, first, rule, others),
                key=_start,
            )

    def _by_score(self, sessions: list[ClosedSession]) -> Iterable[str]:
        """Classify sessions by the current model's score alone."""
        model = self._pipeline.model
        threshold = model.threshold(self._settings.robots.false_budget)
        scores = model.scores(scale([session.features for session in sessions]))
        for session, score in zip(sessions, scores, strict=True):
            if session.features and score >= threshold:
                yield "robot"
            else:
                yield "human" if session.features and score <= HUMAN_SCORE else "undecided"


class Figure(NamedTuple):
    """The share of some sessions that meet a condition, with all rules or without one."""

    results: Sequence[SessionResult]
    condition: Callable[[SessionResult], bool]

    def percent(self, without: str = "") -> float | None:
        count = sum(self.condition(result.without(without)) for result in self.results)
        return percent_of(count, len(self.results))


def ending_as(verdict: str, results: Sequence[SessionResult]) -> Figure:
    """Make the figure for the sessions whose final verdict is this one."""
    return Figure(results, lambda result: result.verdict == verdict)


def verdict_shares(results: Sequence[SessionResult], *others: str) -> Row:
    """Give the percentage of sessions that end with each verdict."""
    verdicts = "robot", "human", "undecided", *others
    return {f"{each}_percent": ending_as(each, results).percent() for each in verdicts}
