"""How a method's predictions fared."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from footfall.models.prediction.patterns import Pages
from footfall.tools.evaluation.tables import Row, percent

TOPS = 1, 2, 3
CALIBRATION_BINS = 10


class Guess(NamedTuple):
    pages: Pages
    confidence: float


class Scoreboard:
    def __init__(self) -> None:
        self.clicks = 0
        self._ranks: Counter[int] = Counter()  # of the hits, from 1
        self._guessed = 0
        self._gaps = [0.0] * CALIBRATION_BINS  # hits less confidences, of the first guesses

    def add(self, guesses: Sequence[Guess], outcome: Pages) -> None:
        self.clicks += 1
        self._ranks.update(n for n, guess in enumerate(guesses, 1) if guess.pages == outcome)
        if guesses:
            pages, confidence = guesses[0]
            self._guessed += 1
            bin = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
            self._gaps[bin] += (pages == outcome) - confidence

    def row(self) -> Row:
        row: Row = {"clicks": self.clicks}
        for top in TOPS:
            hits = sum(count for rank, count in self._ranks.items() if rank <= top)
            row[f"top_{top}_percent"] = percent(hits, self.clicks)
        error = round(sum(map(abs, self._gaps)) / self._guessed, 3) if self._guessed else None
        return row | {
            "listed_percent": percent(self._ranks.total(), self.clicks),
            "coverage_percent": percent(self._guessed, self.clicks),
            "calibration_error": error,
        }
