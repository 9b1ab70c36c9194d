"""The rule book's tables: in the state when embedded, and on a compacted topic on Kafka."""

from collections.abc import Callable
from typing import Any

from footfall.models.prediction.audiences import AUDIENCE
from footfall.models.prediction.book import Book, BookChanges
from footfall.models.prediction.counters import RuleKey, RuleSet
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.weights import Weights
from footfall.streams.state.store import Changes, Table, encoded

_RULES, _COUNTS, _WEIGHTS = "book.rules", "book.counts", "book.weights"


class StoredBook:
    def __init__(self, table: Callable[[str, Any, Any], Table[Any, Any]]) -> None:
        self._rules = table(_RULES, RuleKey, RuleSet)
        self._counts = table(_COUNTS, CountKey, Counts)
        self._weights = table(_WEIGHTS, str, Weights)
        self.reader = Book(
            self._rules.peek, self._counts.peek, lambda: self._weights.peek("") or Weights()
        )

    @property
    def has_audiences(self) -> bool:
        """Whether it counts who opened each page. One of format 1 does not until it is run."""
        return any(self._counts.scan(AUDIENCE))

    def update(self, changes: BookChanges) -> None:
        self._rules.update(changes.rules)
        self._counts.update(changes.counts)
        self._weights[""] = changes.weights

    def refresh(self) -> None:
        for table in self._rules, self._counts, self._weights:
            table.refresh()


def book_changes(changes: BookChanges) -> Changes:
    entries = encoded(_RULES, changes.rules) | encoded(_COUNTS, changes.counts)
    return entries | encoded(_WEIGHTS, [("", changes.weights)])
