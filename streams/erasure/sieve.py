"""Dropping what is still on its way of the clients that were erased.

On Kafka, their lines and all that was made of them stay on the topics for days. What is dated
after an erasure is a new visitor's, and passes.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from footfall.models.defence.swarms import Window
from footfall.models.erasure import VISITOR, Erasure, Trace, digest_of
from footfall.models.prediction.clicks import Click
from footfall.models.request import Requests
from footfall.models.robots.labels import Example
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import ClosedSession
from footfall.models.time import END_OF_TIME
from footfall.models.traffic.campaigns import Observation
from footfall.models.traffic.minutes import Minute
from footfall.streams.archive.rows import AlertRow, CarriedCost, Merge, RequestRows, SessionPages
from footfall.streams.stages.site import InputQuality

_NEVER = -END_OF_TIME


class Sieve:
    """Filters the erased clients out of any stream's items."""

    def __init__(self, erasures: Mapping[str, Erasure]) -> None:
        # The visitors that it comes across and that no erasure lists, by the erasure's id.
        self.found = defaultdict[str, set[str]](set)
        self.erasures = erasures
        self._ids: dict[str, str] = {}  # of each name's last erasure
        self._checksums: dict[int, int] = {}  # the time of each one's last erasure
        self._visitors: dict[str, int] = {}  # likewise
        self._latest = _NEVER
        for id, erasure in sorted(erasures.items(), key=lambda entry: entry[1].time):
            self._ids |= dict.fromkeys(erasure.names, id)
            self._visitors |= dict.fromkeys(erasure.visitors, erasure.time)
            self._checksums[erasure.checksum] = self._latest = erasure.time

    def sift(self, items: list[Any], sent: int = END_OF_TIME) -> list[Any]:
        """Give what may pass. Nothing is later than when it was `sent`, whatever its date."""
        if not self._ids:
            return items
        return [kept for item in items if (kept := self._sifted(item, sent)) is not None]

    def _sifted(self, item: Any, sent: int) -> Any:
        match item:
            case Requests() | RequestRows():
                return self._rows(item, sent)
            case Verdict():
                start = min(item.start, sent)
                return None if self._drops(item.client, start, item.session) else item
            case ClosedSession():
                return None if self._drops(item.client, item.start) else item
            case Example():
                return None if self._drops(item.client, item.time) else item
            case Click():
                return None if self._drops(item.context.client, item.time) else item
            case Observation():
                return None if item.time <= self._checksums.get(item.address, _NEVER) else item
            case SessionPages() | Merge() | CarriedCost():
                erased = self._visitors.get(item.session.partition("-")[0], _NEVER)
                return None if min(item.time, sent) <= erased else item
            case Minute() | Window():
                return self._since(item.start).unnamed(item) if item.start <= self._latest else item
            case AlertRow():
                return self._since(min(int(item.alert.start.timestamp()), sent)).unnamed(item)
            case InputQuality():
                for example in item.rejected.values():
                    example.text *= not self._since(_NEVER).is_quoted(example.text)
        return item

    def _rows(self, rows: Requests | RequestRows, sent: int) -> Any:
        times = np.minimum(rows.time, sent)
        if times.min(initial=END_OF_TIME) > self._latest:
            return rows
        if not (is_erased := times <= rows.client.map(self._time_of, np.int64)).any():
            return rows
        if isinstance(rows, RequestRows):
            own = rows[is_erased]
            for client, session in set(zip(own.client.tolist(), own.session.tolist(), strict=True)):
                self._drops(client, _NEVER + 1, session)
        return rows[~is_erased].compact()

    def _drops(self, client: str, time: int, session: str = "") -> bool:
        if time > self._latest or time > self._time_of(client):
            return False
        id, visitor = self._ids[digest_of(client)], VISITOR.match(session)
        if visitor and self._visitors.get(visitor[0], _NEVER) < self.erasures[id].time:
            self._visitors[visitor[0]] = self.erasures[id].time
            self.found[id].add(visitor[0])
        return True

    def _time_of(self, client: str) -> int:
        id = self._ids.get(digest_of(client))
        return self.erasures[id].time if id else _NEVER

    def _since(self, time: int) -> Trace:
        names = (name for name, id in self._ids.items() if self.erasures[id].time >= time)
        return Trace(Erasure(time, frozenset(names)))
