"""The work of `footfall evaluate predictions`: every profile and policy, on the real pipeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from itertools import pairwise, product
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.prediction.clicks import Click, Context
from footfall.models.prediction.predictor import Book, Predictor
from footfall.models.prediction.profiles import OCCASIONAL, Profile
from footfall.models.prediction.settings import Policy
from footfall.models.request import Request
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import Replay
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.streams.stages.rule_miner import LENGTH_FILTER_FACTOR, RuleUpdate
from footfall.tools.evaluation.result_tables import Row, Tables
from footfall.tools.evaluation.scoreboard import TOPS, Guess, MarkovChain, MostPopular
from footfall.tools.evaluation.trials import NEXT_PAGE, Guesses, Method, Trials

FREQUENT = "personal, frequent visitors"
SWEPT_SUPPORTS = 0.0, 0.001, 0.003, 0.01
SWEPT_CONFIDENCES = 0.0, 0.01, 0.05, 0.2


class _Candidate(NamedTuple):
    table: str
    name: str
    profile: Literal["blended", Profile] | None = None  # None for a baseline
    policy: Policy = "confidence"
    min_support: float = 0
    min_confidence: float = 0


class PredictionEvaluation:
    """Scores predictors beside baselines. With `paper`, learning stops when the test begins."""

    def __init__(self, settings: Settings, *, paper: bool, sweep: bool) -> None:
        least = 1 if paper else settings.rules.min_visitors  # the paper keeps no page private
        self._rules = replace(
            settings.rules, top=max(*TOPS, settings.rules.top), min_visitors=least
        )
        # The book holds every rule, and each candidate applies its own thresholds.
        unfiltered = replace(settings.rules, min_support=0, min_confidence=0)
        self._settings = replace(settings, rules=unfiltered)
        self._paper = paper
        self._sweep = sweep
        self._baselines = {"most popular": MostPopular(), "Markov chain": MarkovChain()}
        self._sessions = self._pages = 0  # learned from, under the paper's protocol

    def run(self, train: Iterable[Request], test: Iterable[Request]) -> Tables:
        """Learn from one stretch of requests, and score the predictions for the next."""
        with Replay(self._settings) as learner:
            pipeline = learner.pipeline
            if self._paper:
                learner.observe(Stream.SESSIONS, self._learn_sessions)
            else:
                learner.observe(Stream.RULE_UPDATES, self._learn_clicks)
            learner.feed(train)
            distances = {NEXT_PAGE, *(shape[1:] for shape in self._rules.shapes)}
            methods = {
                each: self._method(each, pipeline.book.reader) for each in self._candidates()
            }
            trials = Trials(methods, distances, keep_reloads=self._rules.keep_reloads)
            if self._paper:
                learner.finish()
            with Replay(self._settings) if self._paper else nullcontext(learner) as tester:
                tester.pipeline.visitors.predictions.observers.append(trials.view)
                tester.observe(Stream.SESSIONS, lambda closed: self._close(trials, closed))
                tester.feed(test)
                tester.finish()
            return self._tables(trials, learner)

    def _candidates(self) -> Iterator[_Candidate]:
        rules = self._rules
        least = rules.min_support, rules.min_confidence
        yield from (_Candidate("methods", name) for name in self._baselines)
        if not self._paper:
            yield _Candidate("methods", "blended", "blended", "confidence", *least)
        for profile, policy in product(get_args(Profile), get_args(Policy)):
            yield _Candidate("methods", profile, profile, policy, *least)
        yield _Candidate("methods", FREQUENT, "personal", "confidence", *least)
        if self._sweep:
            profile = "global" if rules.profile == "blended" else rules.profile
            for least in product(SWEPT_SUPPORTS, SWEPT_CONFIDENCES):
                yield _Candidate("sweep", profile, profile, rules.policy, *least)

    def _method(self, candidate: _Candidate, book: Book) -> Method:
        if candidate.profile is None:
            baseline = self._baselines[candidate.name]
            return lambda context, _: {NEXT_PAGE: baseline.guess(context.host, context.page)}
        rules = replace(
            self._rules,
            profile=candidate.profile,
            policy=candidate.policy,
            min_support=candidate.min_support,
            min_confidence=candidate.min_confidence,
        )
        predictor = Predictor(book, rules, fallback=not self._paper)

        def ask(context: Context, time: int) -> Guesses | None:
            if candidate.name == FREQUENT and predictor.cluster(context) == OCCASIONAL:
                return None
            guesses = defaultdict(list)
            for entry in predictor.predict(context, time):
                guesses[entry.gap, len(entry.pages)].append(Guess(entry.pages, entry.confidence))
            return guesses

        return ask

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

    def _close(self, trials: Trials[_Candidate], sessions: list[ClosedSession]) -> None:
        for session in sessions:
            trials.close(session, counts=self._counts(session))

    def _tables(self, trials: Trials[_Candidate], learner: Replay) -> Tables:
        if not any(boards[NEXT_PAGE].clicks for boards in trials.boards.values()):
            raise FootfallError(
                "nobody but robots went from one page to another in the part that is tested; "
                "pass a longer log"
            )
        stage = learner.pipeline.rules

        @cache
        def shares(profile: Profile) -> list[tuple[float, float]]:
            return [(rule.support, rule.confidence) for rule in stage.listing(profile)]

        def size(candidate: _Candidate) -> int:
            if candidate.profile is None:
                return self._baselines[candidate.name].size
            if candidate.profile == "blended":
                return stage.clicks.size
            support, confidence = candidate.min_support, candidate.min_confidence
            return sum(s > support and c > confidence for s, c in shares(candidate.profile))

        tables: Tables = {"methods": [], "distances": [], "sweep": []}
        for candidate, boards in trials.boards.items():
            table, name, profile, policy, support, confidence = candidate
            head: Row = {"method": name, "policy": profile and policy}
            if table == "sweep":
                head |= {"min_support": support, "min_confidence": confidence}
            tables[table].append(head | boards[NEXT_PAGE].row() | {"rules": size(candidate)})
            if len(boards) > 1 and table == "methods" and head["policy"] == "confidence":
                tables["distances"] += [
                    {"method": name, "gap": gap, "pages": pages, **board.row()}
                    for (gap, pages), board in sorted(boards.items(), key=lambda b: b[0][::-1])
                ]
        return {name: rows for name, rows in tables.items() if rows}
