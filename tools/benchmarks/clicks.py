"""The click score: how often the page that a person opened next had been predicted."""

import json
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from footfall.streams.settings import Settings
from footfall.tools.benchmarks.programs import execute, footfall_command
from footfall.tools.benchmarks.rig import open_rig
from footfall.tools.benchmarks.workloads import Workload, lines_of
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.result_tables import Row
from footfall.tools.evaluation.rule_labels import evident_humans
from footfall.tools.evaluation.scoreboard import Guess, MarkovChain, Scoreboard
from footfall.tools.evaluation.terms import ScorerSession, ScorerVisitor, entries_from, sessions_of

# The earlier clicks are there to learn from, and are not scored.
WARM_UP_PERCENT = 70


class PageVisit(NamedTuple):
    """What matches a page view to its prediction."""

    visitor: ScorerVisitor
    time: int
    page: str


class ScoredClick(NamedTuple):
    """Two consecutive, different page views of a session."""

    line: int  # that of the second page view
    source: PageVisit
    target: str
    repeats: int  # later page views with the same visitor, second and page as `source`


class ClickTest:
    """Scores predictions on the last 30 % of a log's clicks, or on those of its last file."""

    def __init__(self, log: Workload, not_pages: Container[str]) -> None:
        self._log = log
        requests = requests_in(log.files, Settings())
        sessions = sessions_of(entries_from(requests, not_pages=not_pages))
        # Without user agents nobody is an evident human, so everybody counts.
        if any(each.visitor.user_agent for each in sessions):
            humans = evident_humans(sessions)
            sessions = [each for each in sessions if each.visitor in humans]
        self._clicks = clicks_of(sessions)
        self._warm_up = len(self._clicks) * WARM_UP_PERCENT // 100
        if earlier := log.files[:-1]:
            lines = sum(1 for _ in requests_in(earlier, Settings()))
            self._warm_up = sum(click.line < lines for click in self._clicks)

    def baseline(self) -> Row:
        """Score a Markov chain."""
        return self._score("Markov chain", markov_guesses(self._clicks))

    def embedded(self) -> Row:
        """Score `footfall run`."""
        log = self._log
        execute(footfall_command(log.settings, "run", *log.files, "--out", log.scratch))
        return self._score_output("footfall")

    async def on_kafka(self, broker: str, rate: int) -> Row:
        """Score one worker. The lines go to one raw partition, as those of one machine do."""
        lines = list(filter(str.strip, lines_of(*self._log.files)))
        async with open_rig(broker, self._log) as rig:
            rig.start_worker()
            await rig.wait_until_ready()
            await rig.send_singly(lines, rate, key=b"log")
            await rig.flush()
            await rig.catch_up(len(lines))
            for name in "sessions", "predictions":
                await rig.save(name, self._log.scratch)
        return self._score_output("footfall on Kafka")

    def _score_output(self, method: str) -> Row:
        predictions = predictions_in(self._log.scratch)
        return self._score(method, (guesses_for(click, predictions) for click in self._clicks))

    def _score(self, method: str, guesses: Iterable[list[Guess]]) -> Row:
        board = Scoreboard()
        for click, made in list(zip(self._clicks, guesses, strict=True))[self._warm_up :]:
            board.add(made, (click.target,))
        return {"log": self._log.name, "method": method, **board.row()}


def clicks_of(sessions: Iterable[ScorerSession]) -> list[ScoredClick]:
    """List the clicks of some sessions, in the order of the log."""
    clicks = []
    for session in sessions:
        views = session.views
        remaining = Counter((view.time, view.page) for view in views)
        for first, second in pairwise(views):
            remaining[first.time, first.page] -= 1
            if first.page != second.page:
                source = PageVisit(session.visitor, first.time, first.page)
                repeats = remaining[first.time, first.page]
                clicks.append(ScoredClick(second.line, source, second.page, repeats))
    return sorted(clicks)


def guesses_for(
    click: ScoredClick, predictions: Mapping[PageVisit, list[list[Guess]]]
) -> list[Guess]:
    """Find a click's prediction. Repeats match from the end, so none gets one made after it."""
    made = predictions.get(click.source, [])
    return made[-1 - click.repeats] if click.repeats < len(made) else []


def markov_guesses(clicks: Iterable[ScoredClick]) -> Iterator[list[Guess]]:
    """Guess for each click the pages that most often followed its first page before."""
    chain = MarkovChain()
    for click in clicks:
        yield chain.guess("", click.source.page)
        chain.learn("", click.source.page, click.target)


def predictions_in(out: Path) -> dict[PageVisit, list[list[Guess]]]:
    """Read the guesses that a run wrote. A page seen twice in a second has two lists of them."""
    visitors = {
        record["id"]: ScorerVisitor(record["client"], record["user_agent"] or "")
        for record in _records(out / "sessions.jsonl")
    }
    predictions = defaultdict(list)
    for record in _records(out / "predictions.jsonl"):
        if visitor := visitors.get(record["session"]):
            time = int(datetime.fromisoformat(record["time"]).timestamp())
            # An entry is one guess: taking all its pages would reward long ones.
            guesses = [Guess((each["pages"][0],), each["confidence"]) for each in record["next"]]
            predictions[PageVisit(visitor, time, record["page"])].append(guesses)
    return predictions


def _records(path: Path) -> Iterable[dict[str, Any]]:
    return map(json.loads, lines_of(path)) if path.exists() else ()
