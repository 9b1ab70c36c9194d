"""Assigning requests to sessions as they arrive, and closing sessions as the clock moves on.

Most requests come in order and soon after their visitor's last, and simply join its session. Only
the first of each such *run* is handled one by one.
"""

from bisect import insort
from collections import defaultdict
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from footfall.models.columns import Column, Scan, Texts, previous, rows_of
from footfall.models.request import Requests
from footfall.models.robots.agents import is_declared
from footfall.models.robots.context import History
from footfall.models.sessions.settings import LONGEST_SECONDS, SessionSettings
from footfall.models.sessions.visitor import Session, Visitor, remembered_until
from footfall.streams.archive.rows import Merge
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import TimerQueue, TtlTable

# A million sessions may close at once. This many take some tens of megabytes.
PART_CLOSES = 4000
# A timer is its time and the first digit of its visitor's key, which splits up a busy second.
_DIGITS = 16


class VisitorsProgress(Struct):
    """How far the visitors stage has come."""

    watermark: int = 0
    late: int = 0  # requests that arrived behind it
    open_sessions: int = 0
    key: str | None = None  # the privacy key's fingerprint, once there are clients to hash
    requests: int = 0
    step: int = 0  # the clock's latest
    period: int = 0  # of the clock; the model changes only when a new one begins
    # Sessions to look at again: when, visitor, session, and whether to judge it.
    reviews: list[tuple[int, str, str, bool]] = []


class Assignment(NamedTuple):
    """Some requests in their sessions. A session's *number* is its place in `sessions`."""

    requests: Requests
    clock: int  # at their end
    is_whole: bool  # whether every session that is due by then has closed
    sessions: list[Session]
    histories: list[History]  # of each session
    owners: Column  # the number of each request's session
    opened: Column  # the places of the requests that opened one
    closed: Column  # the sessions' numbers, in order
    closing_times: Column
    reviews: list[tuple[int, int, bool]]  # that fell due: when, number, and whether to judge
    merges: list[Merge]


class Sessions:
    """The visitors and their open sessions. Nothing here reads a verdict or a count."""

    def __init__(self, store: Store, settings: SessionSettings) -> None:
        self.progress = store.cell("visitors", VisitorsProgress)
        self._settings, self._step = settings, settings.step
        self._expiring = TtlTable[str, Visitor](
            store, "visitors", str, Visitor, lambda _, v: remembered_until(v.last_end), version=2
        )
        self.visitors = self._expiring.table
        self._timers = TimerQueue(store, "visitors.timers", list[str])
        self._touched: dict[str, tuple[Session, Visitor, History]] = {}  # in this call, by id
        self._closing: list[tuple[int, str, int, str]] = []  # timer, visitor, start and id

    def assign(self, requests: Requests, clock: int = 0) -> Assignment:
        """Assign as many of the requests as fit in one part. With none, advance to `clock`."""
        self._touched, self._closing = {}, []
        closing = int(requests.closing[-1]) if len(requests) else clock - self._settings.lateness
        limit, due = self._pop_timers(_last_timer(closing))
        if len(requests) and limit < _last_timer(closing):
            clock, closing = int(requests.clock[0]), int(requests.closing[0])
            requests = requests[: np.count_nonzero(_last_timer(requests.closing) <= limit)]
        owners, opened, merges = self._join(requests)
        if len(requests := requests[: len(owners)]):
            clock, closing = int(requests.clock[-1]), int(requests.closing[-1])
        is_whole, limit = limit >= _last_timer(closing), min(limit, _last_timer(closing))
        reviews = self._due_reviews(clock)
        visitors = {s.visitor: visitor for s, visitor, _ in self._touched.values()} | due
        for key, visitor in visitors.items():
            self._close_due(key, visitor, limit)
        self.arm(visitors)
        self._closing.sort()
        for _, key, _, id in self._closing:
            session, visitor, _ = self._touched[id]
            if not visitor.is_expiring:
                visitor.is_expiring = True
                self._expiring.add(key, visitor, remembered_until(session.end))
        self.progress.open_sessions += len(opened) - len(self._closing) - len(merges)

        numbers = {id: number for number, id in enumerate(self._touched)}
        timers = np.fromiter(map(itemgetter(0), self._closing), np.int64, len(self._closing))
        return Assignment(
            requests,
            clock,
            is_whole,
            [session for session, _, _ in self._touched.values()],
            [history for _, _, history in self._touched.values()],
            owners.map(numbers.__getitem__, np.int64),
            np.array(opened, np.int64),
            np.array([numbers[id] for *_, id in self._closing], np.int64),
            timers // _DIGITS,
            [(time, numbers[id], judges) for time, id, judges in reviews],
            merges,
        )

    def arm(self, visitors: dict[str, Visitor]) -> None:
        """Set each visitor's timer to when its first session would time out."""
        armed: defaultdict[int, list[str]] = defaultdict(list)
        for key, visitor in visitors.items():
            if visitor.sessions:
                timer = min(map(self._timer, visitor.sessions))
                if not 0 < visitor.timer <= timer:
                    visitor.timer = timer
                    armed[timer].append(key)
        for timer, keys in armed.items():
            self._timers.add(timer, keys)

    def expire(self) -> None:
        """Forget the visitors that have long been gone, and those that there is no room for."""
        most = self._settings.most_visitors
        for key, visitor in self._expiring.expire(self.progress.watermark, most):
            if visitor.sessions:  # it is back, and is queued again when it leaves
                visitor.is_expiring, self.visitors[key] = False, visitor

    def _join(self, r: Requests) -> tuple[Texts, list[int], list[Merge]]:
        """Join the requests to sessions. Gives their ids, the opening requests, and the merges."""
        keys, settings, touched = r.visitor.distinct(), self._settings, self._touched
        visitors = [self.visitors.ensure(key, Visitor) for key in keys.values.tolist()]
        scan = Scan(keys.codes, len(visitors))
        firsts, runs = self._runs(r, scan, visitors)
        # The visitor's request before each run, if there is one, ended another run.
        earlier = scan.rows[firsts] - 1
        earlier_runs = np.where(scan.is_item[earlier], runs[scan.items[earlier]], -1)
        earlier_times = r.time[scan.items[earlier]]
        who = keys, r.host, r.client, r.user_agent, r.owner
        columns = keys.codes, r.time, r.closing, r.watermark, r.user_agent.map(is_declared, bool)

        sessions: list[Session] = []
        opened, merges, size = [], [], len(r)
        for place, run, end, number, time, closing, watermark, declared, *names in rows_of(
            firsts, earlier_runs, earlier_times, *[each[firsts] for each in (*columns, *who)]
        ):
            (key, host, client, agent, owner), visitor, session = names, visitors[number], None
            if visitor.sessions:
                if run >= 0 and end > sessions[run].end:
                    sessions[run].end = end
                self._close_due(key, visitor, _last_timer(closing))
                session = visitor.session_at(time, settings)
            if session is None:
                id = visitor.begin(key, time, settings)
                if time < watermark and self._may_have_forgotten(time, watermark):
                    id += f"-r{self.progress.requests + place}"
                session = Session(id, key, host, client, agent, time, time, declared, owner)
                insort(visitor.sessions, session, key=_by_start)
                opened.append(place)
            elif len(visitor.sessions) > 1 and (later := visitor.bridged(session, time, settings)):
                if place:  # only stored counts can be merged
                    size = place
                    break
                session.absorb(later)
                visitor.sessions.remove(later)
                merges.append(Merge(time, later.id, session.id))
            if time > session.end:
                session.end = time
            elif time < session.start:
                session.start = time
            if time < watermark:
                session.held_until = watermark + settings.timeout
            sessions.append(session)
            touched[session.id] = session, visitor, visitor.history

        ends = np.zeros(len(sessions), np.int64)
        np.maximum.at(ends, runs[:size], r.time[:size])
        for session, end in zip(sessions, ends.tolist(), strict=True):
            if end > session.end:
                session.end = end
        ids = Texts.of([session.id for session in sessions])
        return ids[runs[:size]], opened, merges

    def _may_have_forgotten(self, time: int, watermark: int) -> bool:
        """Whether a session of this time may have closed, and left no trace of its id."""
        return self._expiring.occupancy.evicted > 0 or remembered_until(time) <= watermark

    def _runs(self, r: Requests, scan: Scan, visitors: list[Visitor]) -> tuple[Column, Column]:
        """Give the place of each run's first request, and each request's run."""
        if not len(r):
            return scan.rows, scan.rows
        settings, time = self._settings, r.time[scan.items]
        first = r.time[scan.items[scan.heads + 1]]
        oldest = np.array([each.sessions[0].start if each.sessions else 0 for each in visitors])
        newest = np.array([each.sessions[-1].start if each.sessions else 0 for each in visitors])
        is_in_order = scan.is_item & (time == scan.max(newest, time))
        is_in_order &= time >= r.closing[scan.items]
        follows = is_in_order & previous(is_in_order) & (time - previous(time) < settings.timeout)
        if settings.mode == "tumbling":
            follows &= time // settings.timeout == previous(time) // settings.timeout
        # No session can have begun earlier than this, or be about to reach its greatest length.
        earliest = np.where(oldest, np.minimum(oldest, first), first)
        np.minimum.at(earliest, scan.groups[scan.rows], r.time)
        follows &= time < earliest[scan.groups] + LONGEST_SECONDS
        is_first = ~follows[scan.rows]
        numbers = (is_first.cumsum() - 1)[scan.items]
        return np.flatnonzero(is_first), scan.last(oldest, numbers, ~follows)[scan.rows]

    def _timer(self, session: Session) -> int:
        deadline = max(self._settings.deadline(session.start, session.end), session.held_until)
        return (deadline + -deadline % self._step) * _DIGITS + int(session.id[0], _DIGITS)

    def _pop_timers(self, limit: int) -> tuple[int, dict[str, Visitor]]:
        """Pop the timers up to `limit`, or fewer. Gives the limit reached, and their visitors."""
        due: dict[str, Visitor] = {}
        while (timer := self._timers.first()) is not None and timer <= limit:
            if len(due) >= PART_CLOSES:
                return timer - 1, due
            for key in self._timers.pop():
                if (visitor := self.visitors[key]) and visitor.timer == timer:
                    visitor.timer, due[key] = 0, visitor
        return limit, due

    def _close_due(self, key: str, visitor: Visitor, limit: int) -> None:
        still_open = []
        for session in visitor.sessions:
            if (timer := self._timer(session)) > limit:
                still_open.append(session)
                continue
            self._touched[session.id] = session, visitor, visitor.history
            self._closing.append((timer, key, session.start, session.id))
            visitor.closed += 1
            if session.end > visitor.last_end:
                visitor.last_end = session.end
        visitor.sessions = still_open

    def _due_reviews(self, clock: int) -> list[tuple[int, str, bool]]:
        reviews, due = self.progress.reviews, []
        self.progress.reviews = [review for review in reviews if review[0] > clock]
        for time, key, id, judges in reviews:
            if time <= clock and (visitor := self.visitors[key]):
                for session in visitor.sessions:
                    self._touched[session.id] = session, visitor, visitor.history
                if id in self._touched:
                    due.append((time, id, judges))
        return due


def _last_timer(closing: Any) -> Any:
    """Give the last timer that is due at a time, or at each of a column of times."""
    return (closing + 1) * _DIGITS - 1


_by_start = attrgetter("start")
