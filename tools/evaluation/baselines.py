"""Two ways to predict the next page that any predictor should beat."""

from collections import defaultdict

from footfall.tools.evaluation.scoreboard import TOPS, Guess


class _Ranking:
    """Counts, with the best few kept in order. Of equals, the one seen first leads."""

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
    """The pages that most often followed this one."""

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
    """The other pages that clicks most often led to."""

    def learn(self, host: str, page: str, following: str) -> None:
        super().learn(host, "", following)

    def guess(self, host: str, page: str) -> list[Guess]:
        return self._rankings[host, ""].guesses(but=page)
