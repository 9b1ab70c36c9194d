"""Every profile and policy on one log, read from the rule book of the real pipeline."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise, product
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.prediction.book import Book
from footfall.models.prediction.context import Click, Context
from footfall.models.prediction.predictor import Predictor
from footfall.models.prediction.profiles import OCCASIONAL, Profile
from footfall.models.prediction.settings import Policy
from footfall.models.request import Request
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.streams.stages.rules import LENGTH_FILTER_FACTOR, RuleUpdate
from footfall.tools.evaluation.baselines import MarkovChain, MostPopular
from footfall.tools.evaluation.scoreboard import TOPS
from footfall.tools.evaluation.tables import Row, Tables
from footfall.tools.evaluation.trials import (
    NEXT_PAGE,
    Guesses,
    Method,
    Trials,
    of_baseline,
    of_predictor,
)

FREQUENT = "personal, frequent visitors"
SWEPT_SUPPORTS = 0.0, 0.001, 0.003, 0.01
SWEPT_CONFIDENCES = 0.0, 0.01, 0.05, 0.2


class Entrant(NamedTuple):
    table: str
    name: str
    profile: Literal["blended", Profile] | None = None  # None for a baseline
    policy: Policy = "confidence"
    min_support: float = 0
    min_confidence: float = 0


class PredictionEvaluation:
    """With `paper`, learning stops when the test begins; otherwise it goes on, as it does live."""

    def __init__(self, settings: Settings, *, paper: bool, sweep: bool) -> None:
        least = 1 if paper else settings.rules.min_visitors  # the paper keeps no page private
        self._rules = replace(
            settings.rules, top=max(*TOPS, settings.rules.top), min_visitors=least
        )
        # The book holds every rule, and each entrant applies its own thresholds.
        unfiltered = replace(settings.rules, min_support=0, min_confidence=0)
        self._settings = replace(settings, rules=unfiltered)
        self._paper = paper
        self._sweep = sweep
        self._baselines = {"most popular": MostPopular(), "Markov chain": MarkovChain()}
        self._sessions = self._pages = 0  # learned from, under the paper's protocol

    def run(self, train: Iterable[Request], test: Iterable[Request]) -> Tables:
        with Replay(self._settings) as learner:
            pipeline = learner.pipeline
            if self._paper:
                learner.observe(Stream.SESSIONS, self._learn_sessions)
            else:
                learner.observe(Stream.RULE_UPDATES, self._learn_clicks)
            learner.feed(train)
            distances = {NEXT_PAGE, *(shape[1:] for shape in self._rules.shapes)}
            methods = {each: self._method(each, pipeline.book.reader) for each in self._entrants()}
            trials = Trials(methods, distances, keep_reloads=self._rules.keep_reloads)
            with self._tester(learner) as tester:
                tester.pipeline.visitors.predictions.observers.append(trials.view)
                tester.observe(Stream.SESSIONS, lambda closed: self._close(trials, closed))
                tester.feed(test)
                tester.finish()
            return self._tables(trials, learner)

    @contextmanager
    def _tester(self, learner: Replay) -> Iterator[Replay]:
        if not self._paper:
            yield learner
            return
        learner.finish()
        with Replay(self._settings) as tester:
            yield tester

    def _entrants(self) -> Iterator[Entrant]:
        rules = self._rules
        least = rules.min_support, rules.min_confidence
        yield from (Entrant("methods", name) for name in self._baselines)
        if not self._paper:
            yield Entrant("methods", "blended", "blended", "confidence", *least)
        for profile, policy in product(get_args(Profile), get_args(Policy)):
            yield Entrant("methods", profile, profile, policy, *least)
        yield Entrant("methods", FREQUENT, "personal", "confidence", *least)
        if self._sweep:
            profile = "global" if rules.profile == "blended" else rules.profile
            for least in product(SWEPT_SUPPORTS, SWEPT_CONFIDENCES):
                yield Entrant("sweep", profile, profile, rules.policy, *least)

    def _method(self, entrant: Entrant, book: Book) -> Method:
        if entrant.profile is None:
            return of_baseline(self._baselines[entrant.name])
        rules = replace(
            self._rules,
            profile=entrant.profile,
            policy=entrant.policy,
            min_support=entrant.min_support,
            min_confidence=entrant.min_confidence,
        )
        predictor = Predictor(book, rules, fallback=not self._paper)
        ask = of_predictor(predictor)

        def if_frequent(context: Context, time: int) -> Guesses | None:
            return None if predictor.cluster(context) == OCCASIONAL else ask(context, time)

        return if_frequent if entrant.name == FREQUENT else ask

    def _learn_clicks(self, updates: list[RuleUpdate]) -> None:
        clicks = (update for update in updates if isinstance(update, Click))
        for click, baseline in product(clicks, self._baselines.values()):
            baseline.learn(click.context.host, click.context.page, click.page)

    def _learn_sessions(self, sessions: list[ClosedSession]) -> None:
        for session in sessions:
            if session.teaches_rules:
                self._sessions += 1
                self._pages += len(session.pages)
            if self._counts(session):
                for pair, baseline in product(pairwise(session.pages), self._baselines.values()):
                    baseline.learn(session.host, *pair)

    def _counts(self, session: ClosedSession) -> bool:
        is_long = len(session.pages) * self._sessions > LENGTH_FILTER_FACTOR * self._pages
        return session.teaches_rules and not (self._paper and is_long)

    def _close(self, trials: Trials[Entrant], sessions: list[ClosedSession]) -> None:
        for session in sessions:
            trials.close(session, counts=self._counts(session))

    def _tables(self, trials: Trials[Entrant], learner: Replay) -> Tables:
        if not any(boards[NEXT_PAGE].clicks for boards in trials.boards.values()):
            raise FootfallError(
                "nobody but robots went from one page to another in the part that is tested; "
                "pass a longer log"
            )
        stage = learner.pipeline.rules

        @cache
        def shares(profile: Profile) -> list[tuple[float, float]]:
            return [(rule.support, rule.confidence) for rule in stage.listing(profile)]

        def size(entrant: Entrant) -> int:
            if entrant.profile is None:
                return self._baselines[entrant.name].size
            if entrant.profile == "blended":
                return stage.clicks.size
            support, confidence = entrant.min_support, entrant.min_confidence
            return sum(s > support and c > confidence for s, c in shares(entrant.profile))

        tables: Tables = {"methods": [], "distances": [], "sweep": []}
        for entrant, boards in trials.boards.items():
            table, name, profile, policy, support, confidence = entrant
            head: Row = {"method": name, "policy": profile and policy}
            if table == "sweep":
                head |= {"min_support": support, "min_confidence": confidence}
            tables[table].append(head | boards[NEXT_PAGE].row() | {"rules": size(entrant)})
            if len(boards) > 1 and table == "methods" and head["policy"] == "confidence":
                tables["distances"] += [
                    {"method": name, "gap": gap, "pages": pages, **board.row()}
                    for (gap, pages), board in sorted(boards.items(), key=lambda b: b[0][::-1])
                ]
        return {name: rows for name, rows in tables.items() if rows}
