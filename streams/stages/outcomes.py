"""Counting how predictions and prefetches fare, by minute and site.

A session notes how much of its prefetching is counted, and each count adds only the rest. So what
had to wait, for a first page or while the session was taken for a robot, counts once, and later.
"""

from collections import defaultdict

import numpy as np

from footfall.models.columns import Column, rows_of
from footfall.models.sessions.closed import ClosedSession, Prefetches
from footfall.models.sessions.visitor import Session
from footfall.models.time import MINUTE
from footfall.models.traffic.minutes import Role
from footfall.streams.archive.rows import OutcomeRow
from footfall.streams.stages.events import Part
from footfall.streams.stages.site import Outcomes


class OutcomeCounter:
    """The outcomes of one part."""

    def __init__(self) -> None:
        self._minutes = defaultdict[tuple[int, str], Outcomes](Outcomes)

    def add_requests(self, part: Part, roles: Column) -> None:
        """Count the prefetches and their use. `roles` has the session's role at each row."""
        b = part.running
        has_prefetched = (b.prefetches + b.used_prefetches > 0) & part.scan.is_item
        if not has_prefetched.any():
            return
        r = part.grouped
        is_visit = (roles != Role.ROBOT) & (b.pages > 0)
        at = np.flatnonzero(has_prefetched & is_visit & (r.prefetched.filled | r.page.filled))
        columns = b.prefetches, b.prefetch_size, b.used_prefetches, b.used_prefetch_size
        for number, time, *so_far in rows_of(
            *(c[at] for c in (part.scan.groups, r.time, *columns))
        ):
            self._add_prefetches(part.sessions[number], time, Prefetches(*so_far))

    def add_visit(self, session: Session, closed: ClosedSession) -> None:
        """Count a closed session's clicks, and what is left of its prefetches."""
        if closed.clicks.total:
            self._minute(closed.end, closed.host).clicks.add(closed.clicks)
        if closed.prefetches.pages or closed.prefetches.hits:
            self._add_prefetches(session, closed.end, closed.prefetches)

    def rows(self) -> list[OutcomeRow]:
        return [each.row(time, host) for (time, host), each in self._minutes.items()]

    def sums(self) -> list[Outcomes]:
        """Give their sum for the site stage, unless there are none."""
        total = Outcomes()
        for each in self._minutes.values():
            total.clicks.add(each.clicks)
            total.prefetches.add(each.prefetches)
        return [total] if self._minutes else []

    def _add_prefetches(self, session: Session, time: int, so_far: Prefetches) -> None:
        if so_far != (counted := session.counted or Prefetches()):
            self._minute(time, session.host).prefetches.add(so_far.since(counted))
            session.counted = so_far

    def _minute(self, time: int, host: str) -> Outcomes:
        return self._minutes[time - time % MINUTE, host]
