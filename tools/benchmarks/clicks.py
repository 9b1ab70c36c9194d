"""The click score: how often the page that a person opened next had been predicted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from footfall.tools.benchmarks.latency import feed
from footfall.tools.benchmarks.logs import NASA, files_of, lines_of
from footfall.tools.benchmarks.outputs import View, predictions_in
from footfall.tools.benchmarks.programs import run_footfall
from footfall.tools.benchmarks.rig import rigged
from footfall.tools.evaluation.baselines import MarkovChain
from footfall.tools.evaluation.labels import evident_humans
from footfall.tools.evaluation.scoreboard import Guess, Scoreboard
from footfall.tools.evaluation.tables import Row
from footfall.tools.evaluation.terms import Session, entries_of, sessions_of

# The earlier clicks are there to learn from, and are not scored.
WARM_UP_PERCENT = 70


class Click(NamedTuple):
    line: int  # that of the second page view
    source: View
    target: str
    repeats: int  # later page views with the same visitor, second and page as `source`


class ClickTest:
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._files = files_of(folder, name)
        sessions = sessions_of(entries_of(lines_of(self._files)))
        if name == NASA:
            # Without user agents nobody is an evident human, so everybody counts.
            self._clicks = clicks_of(sessions)
            july = max(entry.line for entry in entries_of(lines_of(self._files[:-1])))
            self._warm_up = sum(click.line <= july for click in self._clicks)
        else:
            humans = evident_humans(sessions)
            self._clicks = clicks_of(s for s in sessions if s.visitor in humans)
            self._warm_up = len(self._clicks) * WARM_UP_PERCENT // 100

    def baselines(self) -> list[Row]:
        return [self._score("Markov chain", markov_guesses(self._clicks))]

    def product(self, scratch: Path, settings: Sequence[str]) -> list[Row]:
        run_footfall(self._files, scratch, settings)
        return [self._score_output("footfall", scratch)]

    async def on_kafka(self, scratch: Path, settings: Sequence[str], broker: str, rate: int) -> Row:
        """The lines go to one raw partition, as those of one machine do, at `rate` a second."""
        lines = list(filter(str.strip, lines_of(self._files)))
        async with rigged(broker, scratch) as rig, rig.shipper() as producer:
            rig.start_worker(settings)
            await rig.wait_until_ready()
            await feed(producer, rig.raw, lines, rate, key=b"log")
            await rig.flush()
            await rig.catch_up(len(lines))
            for name in "sessions", "predictions":
                await rig.save(name, scratch)
        return self._score_output("footfall on Kafka", scratch)

    def _score_output(self, method: str, out: Path) -> Row:
        predictions = predictions_in(out)
        return self._score(method, (guesses_for(click, predictions) for click in self._clicks))

    def _score(self, method: str, guesses: Iterable[list[Guess]]) -> Row:
        scored = list(zip(self._clicks, guesses, strict=True))[self._warm_up :]

        board = Scoreboard()
        for click, made in scored:
            board.add(made, (click.target,))
        return {"log": self._name, "method": method, **board.row()}


def clicks_of(sessions: Iterable[Session]) -> list[Click]:
    """In the order of the log."""
    clicks = []
    for session in sessions:
        views = session.views
        remaining = Counter((view.time, view.page) for view in views)
        for first, second in pairwise(views):
            remaining[first.time, first.page] -= 1
            if first.page != second.page:
                source = View(session.visitor, first.time, first.page)
                repeats = remaining[first.time, first.page]
                clicks.append(Click(second.line, source, second.page, repeats))
    return sorted(clicks)


def guesses_for(click: Click, predictions: Mapping[View, list[list[Guess]]]) -> list[Guess]:
    """Repeats are matched from the end, so that no click gets a prediction made after it."""
    made = predictions.get(click.source, [])
    return made[-1 - click.repeats] if click.repeats < len(made) else []


def markov_guesses(clicks: Iterable[Click]) -> Iterator[list[Guess]]:
    """For each click, the pages that most often followed its first page in earlier clicks."""
    chain = MarkovChain()
    for click in clicks:
        yield chain.guess("", click.source.page)
        chain.learn("", click.source.page, click.target)
