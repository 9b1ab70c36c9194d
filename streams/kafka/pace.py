"""Pacing a backlog, so that the visitors stage does not outrun the rule book that it teaches.

Each visitors task reports to the rules task how far it has come in the log's time. The rules task
publishes the book with the slowest report, as the *book's clock*. A task that gets too far ahead of
that clock waits. The slowest task is ahead by nothing, so it can always go on.

The lead is counted in requests, so a sparse log needs no more rounds than a dense one.
"""

import time
from collections import deque

import numpy as np

from footfall.models.columns import Column
from footfall.streams.settings import Settings
from footfall.streams.summary import RECENT_SECONDS

# A task may lead by this share of the backlog that it has done: a young book changes quickly.
LEAD_SHARE = 0.3
# In requests. Each round costs two transactions in a row, however few requests it has.
LEAST_LEAD, MOST_LEAD = 50, 4000
# How long a task waits for a book that stands still, after a dead worker's tasks have moved.
STALL_SECONDS = 15
# A backlog would never end behind a book whose clock is not this much faster than real time.
LEAST_SPEED = 2


class Pace:
    """One visitors task's lead. It is not stored: a task that starts again counts from nothing."""

    def __init__(self, settings: Settings) -> None:
        self._refresh = settings.rules.refresh
        self._stall_seconds = settings.kafka.session_timeout + STALL_SECONDS
        self._ahead = deque[Column]()  # the clocks of requests that the book has yet to learn
        self._done = 0  # requests of this backlog
        self._asked = time.monotonic()  # a task that waits asks every second
        self._reported = self._unreported = 0  # a clock, and the requests since
        self._wait: tuple[float, int] | None = None  # when it began, and the book's clock then

    @property
    def _lead(self) -> int:
        return min(max(LEAST_LEAD, int(LEAD_SHARE * self._done)), MOST_LEAD)

    def admit(self, clocks: Column, book_clock: int) -> int:
        """Tell how many of the next requests may be worked on now, and count them as done."""
        is_live = clocks[0] >= time.time() - RECENT_SECONDS
        asked, self._asked = self._asked, time.monotonic()
        if is_live or self._asked - asked > self._stall_seconds:  # any earlier backlog is over
            self._ahead.clear()
            self._done, self._wait = 0, None
        if is_live:
            return len(clocks)
        # A report and a new book may each be a refresh in coming, as they are for live traffic.
        learned = book_clock + 2 * self._refresh
        while self._ahead and self._ahead[0][-1] <= learned:
            self._ahead.popleft()
        # The clock falls back when a slow source is heard, and the book's then waits for it.
        ahead = ((each > learned) & (each <= clocks[0]) for each in self._ahead)
        room = self._lead - sum(map(np.count_nonzero, ahead))
        free = int(np.append(clocks > learned, True).argmax())
        count = min(len(clocks), free + max(0, int(room)))
        if count < len(clocks) and self._is_book_stalled(book_clock):
            self._ahead.clear()
            count = len(clocks)
        elif count < min(len(clocks), self._lead // 2):
            count = 0  # a few requests cost as much as some hundreds
        if count:
            self._ahead.append(clocks[:count])
        self._done += count
        self._unreported += count
        return count

    def report(self, clock: int, *, is_waiting: bool) -> tuple[bool, bool]:
        """Tell whether to report this clock, and whether that cannot wait for the next checkpoint.

        Reporting at half the lead spares a replay that the rules keep up with any wait.
        """
        if abs(clock - self._reported) < (1 if is_waiting else self._refresh):
            return False, False
        is_urgent = is_waiting or 2 * self._unreported >= self._lead
        self._reported, self._unreported = clock, 0 if is_urgent else self._unreported
        return True, is_urgent

    def _is_book_stalled(self, book_clock: int) -> bool:
        now = time.monotonic()
        if not self._wait or book_clock - self._wait[1] > LEAST_SPEED * (now - self._wait[0]):
            self._wait = now, book_clock
        return now - self._wait[0] > self._stall_seconds
