"""The visitors stage: requests in; predictions, verdicts and closed sessions out.

A batch is cut into parts, and each part goes through these passes:

1. `Sessions` assigns the requests to sessions, and closes those that are due.
2. `Part` updates the sessions' counts, and lists the events.
3. `ContextStore` finds each event's context and campaign.
4. `Verdicts` classifies the *cases*: the events that call for a verdict.
5. `Predictions` predicts the next page at each page view, and updates the rules stage.
6. `Minutes` sums up the traffic, and `Newcomers` counts who might be challenged.
7. `OutcomeCounter` counts how the predictions and prefetches fared.

No pass reads what a later one writes, and every event sees its session as it was at the time. So
where a batch or a part ends changes nothing.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from footfall.models.columns import objects, rows_of
from footfall.models.errors import FootfallError
from footfall.models.request import Requests
from footfall.models.robots.lists import Lists
from footfall.models.time import END_OF_TIME
from footfall.models.traffic.minutes import Role
from footfall.streams.archive.rows import RequestRows, Row, SessionPages
from footfall.streams.retraining import ADOPTION_SECONDS
from footfall.streams.settings import Settings
from footfall.streams.stages.base import GlobalState, Output, Stage, Stream
from footfall.streams.stages.context_store import ContextStore
from footfall.streams.stages.events import CLOSE, OPEN, STEP, Part
from footfall.streams.stages.page_views import Fragments, PrefetchTracker
from footfall.streams.stages.predictions import OutcomeCounter, Predictions, standing_of
from footfall.streams.stages.sessions import Assignment, Sessions
from footfall.streams.stages.traffic_counts import Minutes, Newcomers, running_roles
from footfall.streams.stages.verdicts import AuditedCases, Verdicts
from footfall.streams.state.store import Store

# Larger parts are no quicker. Tables are trimmed at each multiple of this many requests.
PART_REQUESTS = 16_000

_NO_REQUESTS = Requests.of([])


class Backlog(Struct):
    """The requests yet to be processed, for a checkpoint between two parts."""

    batches: list[Requests] = []


class Visitors(Stage):
    """The visitors stage. Unless it `teaches`, it feeds no rules, training or site map."""

    def __init__(
        self, store: Store, settings: Settings, tables: GlobalState, *, teaches: bool = True
    ) -> None:
        self._settings, self._tables, self._teaches = settings, tables, teaches
        self.sessions = Sessions(store, settings.sessions)
        self.progress = self.sessions.progress
        if self.progress.key not in (None, settings.privacy.fingerprint):
            raise FootfallError(
                "this state was made with another privacy.key, or with none, and its clients "
                "cannot be converted; set the same key, or start a new state"
            )
        self.predictions = Predictions(store, tables.book.reader, settings, teaches=teaches)
        self.prefetches = PrefetchTracker(store, settings.sessions)
        self.minutes = Minutes(store)
        self.backlog = store.cell("visitors.backlog", Backlog)
        self._context = ContextStore(store, settings, tables)
        self._newcomers = Newcomers(store)
        self._lists = Lists(settings.lists)
        self._fragments = Fragments(store) if settings.pages.fragments else None
        self.audit: Callable[[AuditedCases], None] = lambda _: None
        self._stride = self._part_size = min(PART_REQUESTS, settings.sessions.most_visitors)

    def reconfigure(self, settings: Settings) -> None:
        self._settings, self._lists = settings, Lists(settings.lists)
        self._context.reconfigure(settings)

    def process(self, batch: list[Requests]) -> Iterator[Output]:
        if len(requests := Requests.joined(batch or [_NO_REQUESTS])):
            self.progress.key = self._settings.privacy.fingerprint
            if not (is_named := requests.visitor.filled).all():
                anonymous, requests = requests[~is_named], requests[is_named]
                yield Stream.ARCHIVE, [RequestRows.from_requests(anonymous, anonymous.visitor)]
        if len(requests):
            self.backlog.batches.append(self.prefetches.with_implied_views(requests))
        while batches := self.backlog.batches:
            size = min(self._part_size, self._stride - self.progress.requests % self._stride)
            clocks = batches[0].clock[:size]
            yield from self._begin_period(int(clocks[0]))
            # With several sources, the clock falls back when a slow one is heard again.
            is_break = (np.diff(clocks) < 0) | (np.diff(clocks // ADOPTION_SECONDS) > 0)
            size = int(np.append(is_break, True).argmax()) + 1
            assigned = self.sessions.assign(batches[0][:size])
            taken = len(assigned.requests)
            rest = batches[0][taken:]
            batches[:1] = [rest] if len(rest) else []
            # A shuffled log cuts many parts short, and each cut wastes the work on what follows.
            grown = min(2 * self._part_size, self._stride)
            self._part_size = 2 * (taken + 1) if taken < size else grown
            yield from self._process_part(assigned)
            if taken and not self.progress.requests % self._stride:
                self._expire()
            if batches:
                yield Stream.PAUSE, []

    def on_watermark(self, time: int) -> Iterator[Output]:
        """Move the clock on with no request. It makes no line late, so it suits a quiet source."""
        yield from self.process([])
        clock = time + self._settings.sessions.lateness
        if time != END_OF_TIME:
            yield from self._begin_period(clock)
        while True:
            assigned = self.sessions.assign(_NO_REQUESTS, clock)
            if assigned.sessions or clock // self._settings.sessions.step != self.progress.step:
                yield from self._process_part(assigned)
            if assigned.is_whole:
                return
            yield Stream.PAUSE, []

    def _begin_period(self, clock: int) -> Iterator[Output]:
        if clock // ADOPTION_SECONDS != self.progress.period:
            self.progress.period = clock // ADOPTION_SECONDS
            self._expire()
            yield Stream.EXAMPLES, clock

    def _expire(self) -> None:
        self.sessions.expire()
        self._context.memory.expire(self.progress.watermark)

    def _process_part(self, assigned: Assignment) -> Iterator[Output]:
        progress, r = self.progress, assigned.requests
        progress.requests += len(r)
        progress.late += int(np.count_nonzero((r.time < r.watermark) & ~r.is_implied))
        part = Part(assigned, self._lists, self._fragments)
        events = part.events(progress, self._settings.sessions)
        context = yield from self._context.look_up(part, events, progress.period * ADOPTION_SECONDS)
        earlier = [session.verdict for session in part.sessions]
        cases = np.flatnonzero(events.is_case)
        verdicts = Verdicts(part, events[cases], context.cases, self._tables.model, self._settings)
        closed = verdicts.closed()
        self.audit(verdicts.audited)

        standings, closing = np.full((2, len(events)), None)  # at each event
        standings[cases[verdicts.cases]] = list(map(standing_of, verdicts.all.tolist()))
        closing[events.kind == CLOSE] = objects(each if each.pages else None for each in closed)
        yield from self.predictions.follow(part, events, earlier, standings, closing, context)
        roles = np.select(
            [standings == "robot", standings == "human", standings.astype(bool)],
            [Role.ROBOT, Role.PERSON, context.roles],
            np.where(events.kind == OPEN, context.roles, -1),
        )
        role, earlier_role = running_roles(part, events, roles)
        self.minutes.add(part, role, earlier_role)
        yield Stream.TRAFFIC, self._newcomers.add(part, events[cases], verdicts.audited.cases)

        outcomes, is_visit = OutcomeCounter(), closing.astype(bool) & (standings != "robot")
        outcomes.add_requests(part, role)
        for number, visit in rows_of(events.session[is_visit], closing[is_visit]):
            outcomes.add_visit(part.sessions[number], visit)

        pages = [SessionPages(s.id, s.end, s.pages, s.pages_cut) for s in closed if s.pages]
        requests = [RequestRows.from_requests(part.requests, part.id[assigned.owners])] if r else []
        rows: list[Row] = [*assigned.merges, *requests, *verdicts.published, *pages]
        rows += [each.row(*minute) for minute, each in outcomes.by_minute.items()]
        visits = closing[is_visit].tolist() if self._teaches else []
        yield Stream.VERDICTS, verdicts.published
        yield Stream.SESSIONS, closed
        yield Stream.ARCHIVE, rows
        yield Stream.SITE_EVENTS, [*verdicts.all.tolist(), *visits, *outcomes.by_minute.values()]
        if self._teaches:
            yield Stream.EXAMPLES, [example for each in closed for example in each.examples]
        last_step = events[events.kind == STEP][-1:]
        for clock, watermark in rows_of(last_step.clock, last_step.value):
            until = clock - (lateness := self._settings.sessions.lateness)
            yield Stream.TRAFFIC, self.minutes.close(until)
            yield Stream.TRAFFIC, until
            yield Stream.SITE_EVENTS, watermark + lateness if until == END_OF_TIME else until
            yield Stream.ARCHIVE, watermark
