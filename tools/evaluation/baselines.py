"""Two ways to predict the next page that any predictor should beat."""

from collections import Counter, defaultdict

from footfall.tools.evaluation.scoreboard import TOPS, Guess


class MarkovChain:
    """The pages that most often followed this one."""

    def __init__(self) -> None:
        self._followers: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    @property
    def size(self) -> int:
        return sum(map(len, self._followers.values()))

    def learn(self, host: str, page: str, following: str) -> None:
        self._followers[host, self._state(page)][following] += 1

    def guess(self, host: str, page: str) -> list[Guess]:
        counts = self._followers[host, self._state(page)]
        total = counts.total()
        return [Guess((each,), count / total) for each, count in counts.most_common(max(TOPS))]

    def _state(self, page: str) -> str:
        return page


class MostPopular(MarkovChain):
    """The other pages that clicks most often led to."""

    def guess(self, host: str, page: str) -> list[Guess]:
        counts = self._followers[host, ""]
        total = counts.total() - counts[page]
        best = [each for each, _ in counts.most_common(max(TOPS) + 1) if each != page]
        return [Guess((each,), counts[each] / total) for each in best[: max(TOPS)]]

    def _state(self, page: str) -> str:
        return ""
