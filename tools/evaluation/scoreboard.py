"""Scoring next-page predictions, and two baselines that any predictor should beat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from footfall.models.prediction.patterns import Pages
from footfall.tools.evaluation.result_tables import Row, percent_of

TOPS = 1, 2, 3
CALIBRATION_BINS = 10


class Guess(NamedTuple):
    """One entry of a prediction."""

    pages: Pages
    confidence: float


class Scoreboard:
    """The hit rates and the calibration of one method's predictions."""

    def __init__(self) -> None:
        self.clicks = 0
        self._ranks: Counter[int] = Counter()  # of the hits, from 1
        self._guessed = 0
        self._gaps = [0.0] * CALIBRATION_BINS  # hits less confidences, of the first guesses

    def add(self, guesses: Sequence[Guess], actual: Pages) -> None:
        """Score the guesses for one click, best first, against the pages that followed."""
        self.clicks += 1
        self._ranks.update(n for n, guess in enumerate(guesses, 1) if guess.pages == actual)
        if guesses:
            pages, confidence = guesses[0]
            self._guessed += 1
            bin = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
            self._gaps[bin] += (pages == actual) - confidence

    def row(self) -> Row:
        row: Row = {"clicks": self.clicks}
        for top in TOPS:
            hits = sum(count for rank, count in self._ranks.items() if rank <= top)
            row[f"top_{top}_percent"] = percent_of(hits, self.clicks)
        error = round(sum(map(abs, self._gaps)) / self._guessed, 3) if self._guessed else None
        return row | {
            "listed_percent": percent_of(self._ranks.total(), self.clicks),
            "coverage_percent": percent_of(self._guessed, self.clicks),
            "calibration_error": error,
        }


class _Ranking:
    """Counts pages, and keeps the top few in order. Of equals, the one seen first leads."""

    def __init__(self) -> None:
        self.counts: dict[str, tuple[int, int]] = {}  # negated, and the order of first sight
        self._total = 0
        self._best: list[str] = []

    def add(self, page: str) -> None:
        count, order = self.counts.get(page, (0, self._total))
        self.counts[page] = count - 1, order
        self._total += 1
        self._best = sorted({*self._best, page}, key=self.counts.__getitem__)[: max(TOPS) + 1]

    def guesses(self, but: str | None = None) -> list[Guess]:
        total = self._total + self.counts.get(but or "", (0, 0))[0]
        best = [page for page in self._best if page != but][: max(TOPS)]
        return [Guess((page,), -self.counts[page][0] / total) for page in best]


class MarkovChain:
    """Predicts the pages that most often followed this one."""

    def __init__(self) -> None:
        self._rankings: defaultdict[tuple[str, str], _Ranking] = defaultdict(_Ranking)

    @property
    def size(self) -> int:
        return sum(len(ranking.counts) for ranking in self._rankings.values())

    def learn(self, host: str, page: str, following: str) -> None:
        self._rankings[host, page].add(following)

    def guess(self, host: str, page: str) -> list[Guess]:
        return self._rankings[host, page].guesses()


class MostPopular(MarkovChain):
    """Predicts the other pages that clicks most often led to."""

    def learn(self, host: str, page: str, following: str) -> None:
        super().learn(host, "", following)

    def guess(self, host: str, page: str) -> list[Guess]:
        return self._rankings[host, ""].guesses(but=page)
