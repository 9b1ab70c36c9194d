"""Storage for the operator's decisions.

They are no part of a stage's state, so that a command can add one while a run holds that state.
"""

import fcntl
import time
from operator import attrgetter
from pathlib import Path
from threading import RLock

from msgspec import DecodeError, Struct, json

from footfall.models.defence.decisions import Decision, DecisionError
from footfall.models.errors import FootfallError
from footfall.streams.files import locked, write_atomically
from footfall.streams.settings import Settings
from footfall.streams.state.directory import EMBEDDED, read_state
from footfall.streams.state.store import Saved, Table

FORMAT = 1
FILE = "decisions.json"
# On Kafka: the name of the topic and of a worker's replica, and the table in it.
TOPIC, TABLE = "decisions", f"decisions.v{FORMAT}"
# Long lists belong in the settings.
MOST_DECISIONS = 1000

DecisionChanges = dict[str, Decision | None]  # by id; None removes


class Decisions:
    """The decisions, in memory. Subclasses persist them."""

    def __init__(self) -> None:
        self._by_id: dict[str, Decision] = {}
        self._lock = RLock()

    def current(self) -> list[Decision]:
        """List the decisions in force, the oldest first."""
        now = time.time()
        found = (each for each in self._read().values() if each.until.timestamp() > now)
        return sorted(found, key=attrgetter("time", "id"))

    def add(self, decision: Decision) -> None:
        """Store a decision, and drop those that have expired."""
        stored, now = self._read(), time.time()
        ended = [id for id, each in stored.items() if each.until.timestamp() <= now]
        if len(stored.keys() - {decision.id, *ended}) >= MOST_DECISIONS:
            raise DecisionError(
                f"{MOST_DECISIONS:,} decisions are in force; remove some, or use lists.allow and "
                "lists.deny"
            )
        self._write({**dict.fromkeys(ended), decision.id: decision})

    def remove(self, id: str) -> Decision:
        for decision in self.current():
            if decision.id == id:
                self._write({id: None})
                return decision
        raise DecisionError(f"no decision in force has the id {id!r}")

    def _read(self) -> dict[str, Decision]:
        return self._by_id

    def _write(self, changes: DecisionChanges) -> None:
        with self._lock:
            self._by_id = {id: each for id, each in (self._by_id | changes).items() if each}


class _Stored(Struct):
    format: int
    decisions: list[Decision] = []


class DecisionFile(Decisions):
    """The decisions in a file of a run's state directory, which any process may change."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._path, self._data = directory / FILE, b""

    def _read(self) -> dict[str, Decision]:
        with self._lock:
            data = self._path.read_bytes() if self._path.exists() else b""
            if data != self._data:
                self._by_id, self._data = self._decode(data) if data else {}, data
            return self._by_id

    def _write(self, changes: DecisionChanges) -> None:
        # A run holds the lock on the state directory, so lock the database's folder instead.
        with locked(self._path.with_name(EMBEDDED), fcntl.LOCK_EX):
            kept = [each for each in (self._read() | changes).values() if each]
            # The service must be able to read what root wrote. The directory keeps others out.
            write_atomically(self._path, json.format(json.encode(_Stored(FORMAT, kept))), 0o644)

    def _decode(self, data: bytes) -> dict[str, Decision]:
        try:
            stored = json.decode(data, type=_Stored)
        except DecodeError as error:
            raise FootfallError(f"{self._path} is damaged ({error}); fix or delete it") from None
        if stored.format > FORMAT:
            raise FootfallError(f"{self._path} is in a newer format; upgrade footfall")
        return {each.id: each for each in stored.decisions}


class DecisionReplica(Decisions):
    """A worker's read-only replica of the decisions topic."""

    def __init__(self, saved: Saved | None) -> None:
        super().__init__()
        self._saved = saved
        self.refresh()

    def refresh(self) -> None:
        if self._saved:
            self._by_id = dict(Table[str, Decision](self._saved, TABLE, str, Decision).scan())

    def _write(self, changes: DecisionChanges) -> None:
        raise FootfallError("a worker's directory only has a copy; give the --url of any worker")


def decisions_in(directory: Path) -> Decisions:
    """Open the decisions of a run's or a worker's state directory."""
    if (directory / EMBEDDED).exists():
        return DecisionFile(directory)
    if not any(directory.glob("*/MANIFEST-*")):
        raise FootfallError(f"{directory} holds no state; make it with `footfall run --state`")
    return DecisionReplica(read_state(directory, TOPIC) if (directory / TOPIC).exists() else None)


def corrections(decisions: list[Decision], settings: Settings) -> dict[tuple[str, str | None], str]:
    """Map each corrected (client as recorded, user agent or None) to its verdict."""
    return {
        (settings.recorded(each.client), each.user_agent): each.action
        for each in decisions
        if each.client and each.is_correction
    }
