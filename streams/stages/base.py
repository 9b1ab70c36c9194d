"""What the stages share: their streams, their interface, and the global tables."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, Protocol
from zlib import crc32

from footfall.models.prediction.audiences import AUDIENCE
from footfall.models.prediction.blend import Weights
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.patterns import RuleKey, RuleSet
from footfall.models.prediction.predictor import Book, BookChanges
from footfall.models.records import OUTPUTS, Record
from footfall.models.robots.model import RobotModel
from footfall.models.traffic.campaigns import GroupKey, GroupLabel
from footfall.streams.decisions import Decisions
from footfall.streams.settings import Settings
from footfall.streams.state.store import Changes, Table, encoded

_RULES, _COUNTS, _WEIGHTS = "book.rules", "book.counts", "book.weights"


class Stream(StrEnum):
    """A stream of a stage's outputs. Its value is the name of its Kafka topic."""

    # To a stage.
    LINES = "raw"
    REQUESTS = "requests"
    RULE_UPDATES = "lessons"
    EXAMPLES = "examples"
    TRAFFIC = "minutes"
    SITE_EVENTS = "news"
    ARCHIVE = "archive"
    # To a global table.
    RULE_BOOK = "rulebook"
    MODEL = "model"
    LABELS = "signs"
    # To the user.
    SESSIONS = "sessions"
    PREDICTIONS = "predictions"
    VERDICTS = "verdicts"
    ALERTS = "alerts"
    REJECTS = "rejects"
    LINKS = "links"
    SCOPES = "scopes"  # a line for the operator, as each begins and ends
    # To the runner: the state is consistent here, so a checkpoint may follow.
    PAUSE = "pause"


# A batch of items for a stream, or the stream's new watermark.
Output = tuple[Stream, list[Any] | int]


class Stage:
    """One step of the topology. It keeps its state in a Store, and does not know its runner.

    The embedded runner delivers each output before the stage goes on, so what comes back through
    the global tables takes effect at points that the log alone fixes.
    """

    def process(self, batch: list[Any]) -> Iterator[Output]:
        raise NotImplementedError

    def on_watermark(self, time: int) -> Iterator[Output]:
        """Do what is due by this time. END_OF_TIME is a flush."""
        yield from ()

    def reconfigure(self, settings: Settings) -> None:
        """Apply reloaded settings."""


class StoredBook:
    """The rule book's tables: in the state when embedded, on a compacted topic on Kafka."""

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
    """Encode changes to the rule book as a store would commit them."""
    entries = encoded(_RULES, changes.rules) | encoded(_COUNTS, changes.counts)
    return entries | encoded(_WEIGHTS, [("", changes.weights)])


class GlobalState(Protocol):
    """The global tables: what is learned site-wide, for every visitors partition to read."""

    book: StoredBook
    model: RobotModel
    labels: dict[GroupKey, GroupLabel]
    decisions: Decisions


def records_in(stream: Stream, batch: list[Any]) -> list[Record]:
    """Give a batch's output records. An internal stream has none."""
    if stream is Stream.VERDICTS or stream is Stream.SESSIONS:
        return [each.record() for each in batch]
    return batch if stream in OUTPUTS or stream is Stream.LINKS else []


def partition_of(name: str, count: int) -> int:
    """Hash a name to a partition. The stored state depends on this hash, so it cannot change."""
    return crc32(name.encode()) % count
