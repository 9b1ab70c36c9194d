"""The rule book's tables: in the state when embedded, and on a compacted topic on Kafka."""

from collections.abc import Callable
from typing import Any

from footfall.models.rules.book import Book, BookChanges
from footfall.models.rules.counters import RuleKey, RuleSet
from footfall.models.rules.counts import CountKey, Counts
from footfall.models.rules.weights import Weights
from footfall.streams.store import Changes, Table


class StoredBook:
    def __init__(self, table: Callable[[str, Any, Any], Table[Any, Any]]) -> None:
        self._rules = table("book.rules", RuleKey, RuleSet)
        self._counts = table("book.counts", CountKey, Counts)
        self._weights = table("book.weights", str, Weights)
        self.tables = self._rules, self._counts, self._weights
        self.reader = Book(
            self._rules.peek, self._counts.peek, lambda: self._weights.peek("") or Weights()
        )

    def update(self, changes: BookChanges) -> None:
        self._rules.update(changes.rules)
        self._counts.update(changes.counts)
        self._weights[""] = changes.weights

    def encode(self, changes: BookChanges) -> Changes:
        entries = self._rules.encode(changes.rules) | self._counts.encode(changes.counts)
        return entries | self._weights.encode([("", changes.weights)])
