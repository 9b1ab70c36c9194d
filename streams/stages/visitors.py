"""The visitors stage: requests in; predictions, verdicts and closed sessions out.

A batch is worked through in parts, and each part in passes:

1. `Sessions` assigns the requests to sessions, and closes those that are due.
2. `Part` counts down each session's requests, and lists the events among them.
3. `ContextStore` finds each event's context, and the campaigns.
4. `Verdicts` classifies all that call for a verdict.
5. `_predict` predicts the next page at each page view, and teaches the rules stage.
6. `Minutes` sums up the traffic, and `Newcomers` counts who might be challenged.
7. `OutcomeCounter` counts how the predictions and prefetches fared.

No pass reads what a later one writes, and every event sees its session as it was at the time. So
where a batch or a part ends changes nothing.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from footfall.models.columns import Column, objects, rows_of
from footfall.models.errors import FootfallError
from footfall.models.prediction.persons import Evidence
from footfall.models.request import Requests
from footfall.models.robots.lists import Lists
from footfall.models.robots.rules import EARLY_PAGES
from footfall.models.robots.verdict import Verdict
from footfall.models.time import END_OF_TIME
from footfall.models.traffic.minutes import Role
from footfall.streams.archive.rows import Pages, RequestRows
from footfall.streams.retraining import ADOPTION_SECONDS
from footfall.streams.settings import Settings
from footfall.streams.stages.base import GlobalTables, Output, Stream
from footfall.streams.stages.context import ContextStore, Findings
from footfall.streams.stages.events import CLOSE, GONE, LOOK, OPEN, REVIEW, STEP, VIEW, Events, Part
from footfall.streams.stages.fragments import Fragments
from footfall.streams.stages.minutes import Minutes, running_roles
from footfall.streams.stages.newcomers import Newcomers
from footfall.streams.stages.outcomes import OutcomeCounter
from footfall.streams.stages.predictions import Predictions
from footfall.streams.stages.prefetches import Prefetches
from footfall.streams.stages.sessions import Assignment, Sessions
from footfall.streams.stages.verdicts import Judged, Verdicts
from footfall.streams.state.store import Store

# Larger parts are no quicker. Tables are trimmed at each multiple of this many requests.
PART_REQUESTS = 16_000

_NO_REQUESTS = Requests.of([])
# A robot's verdict that rests on too little to count in an alert, or to drop the session's clicks.
_SUSPECTED = "suspected"


class Backlog(Struct):
    batches: list[Requests] = []  # what a checkpoint between two parts finds undone


class Visitors:
    def __init__(
        self, store: Store, settings: Settings, tables: GlobalTables, *, teaches: bool = True
    ) -> None:
        """Without `teaches`, the rules, the training and the site map learn nothing from it."""
        self._settings, self._tables, self._teaches = settings, tables, teaches
        self.sessions = Sessions(store, settings.sessions)
        self.progress = self.sessions.progress
        if self.progress.key not in (None, settings.privacy.fingerprint):
            raise FootfallError(
                "this state was made with another privacy.key, or with none, and its clients "
                "cannot be converted; set the same key, or start a new state"
            )
        self.predictions = Predictions(store, tables.book.reader, settings.rules)
        self.prefetches = Prefetches(store, settings.sessions)
        self.minutes = Minutes(store)
        self.backlog = store.cell("visitors.backlog", Backlog)
        self._context = ContextStore(store, settings, tables)
        self._newcomers = Newcomers(store)
        self._lists = Lists(settings.lists)
        self._fragments = Fragments(store) if settings.pages.fragments else None
        self.audit: Callable[[Judged], None] = lambda _: None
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
            given = self.sessions.assign(batches[0][:size])
            rest = batches[0][len(given.requests) :]
            batches[:1] = [rest] if len(rest) else []
            # A shuffled log cuts many parts short, and each cut wastes the work on what follows.
            self._part_size = (
                2 * (len(given.requests) + 1)
                if len(given.requests) < size
                else (min(2 * self._part_size, self._stride))
            )
            yield from self._work(given)
            if len(given.requests) and not self.progress.requests % self._stride:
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
            given = self.sessions.assign(_NO_REQUESTS, clock)
            if given.sessions or clock // self._settings.sessions.step != self.progress.step:
                yield from self._work(given)
            if given.is_whole:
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

    def _work(self, given: Assignment) -> Iterator[Output]:
        progress, r = self.progress, given.requests
        progress.requests += len(r)
        progress.late += int(np.count_nonzero((r.time < r.watermark) & ~r.is_implied))
        part = Part(given, self._lists, self._fragments)
        events = part.events(progress, self._settings.sessions)
        found = yield from self._context.walk(part, events, progress.period * ADOPTION_SECONDS)
        earlier = [session.verdict for session in part.sessions]
        cases = np.flatnonzero(events.is_case)
        verdicts = Verdicts(part, events[cases], found.cases, self._tables.model, self._settings)
        closed = verdicts.closed()

        self.audit(verdicts.judged)

        said, ended = np.full((2, len(events)), None)  # at each event
        said[cases[verdicts.cases]] = list(map(_standing, verdicts.given.tolist()))
        ended[events.kind == CLOSE] = objects(each if each.pages else None for each in closed)
        yield from self._predict(part, events, earlier, said, ended, found)
        roles = np.select(
            [said == "robot", said == "human", said.astype(bool)],
            [Role.ROBOT, Role.PERSON, found.roles],
            np.where(events.kind == OPEN, found.roles, -1),
        )
        role, earlier_role = running_roles(part, events, roles)
        self.minutes.add(part, role, earlier_role)
        yield Stream.TRAFFIC, self._newcomers.add(part, events[cases], verdicts.judged.cases)

        outcomes, is_visit = OutcomeCounter(), ended.astype(bool) & (said != "robot")
        outcomes.add_requests(part, role)
        for number, visit in rows_of(events.session[is_visit], ended[is_visit]):
            outcomes.add_visit(part.sessions[number], visit)

        made, self.predictions.made = self.predictions.made, []
        pages = [Pages(s.id, s.end, s.pages, s.pages_cut) for s in closed if s.pages]
        requests = [RequestRows.from_requests(part.requests, part.id[given.owners])] if r else []
        rows = [*given.merges, *requests, *verdicts.published, *pages, *outcomes.rows()]
        visits = ended[is_visit].tolist() if self._teaches else []
        yield Stream.PREDICTIONS, made
        yield Stream.VERDICTS, verdicts.published
        yield Stream.SESSIONS, closed
        yield Stream.ARCHIVE, rows
        yield Stream.SITE_EVENTS, [*verdicts.given.tolist(), *visits, *outcomes.sums()]
        if self._teaches:
            yield Stream.EXAMPLES, [example for each in closed for example in each.examples]
        last_step = events[events.kind == STEP][-1:]
        for clock, watermark in rows_of(last_step.clock, last_step.value):
            until = clock - (lateness := self._settings.sessions.lateness)
            yield Stream.TRAFFIC, self.minutes.close(until)
            yield Stream.TRAFFIC, until
            yield Stream.SITE_EVENTS, watermark + lateness if until == END_OF_TIME else until
            yield Stream.ARCHIVE, watermark

    def _predict(
        self,
        part: Part,
        events: Events,
        verdicts: list[str],
        said: Column,
        ended: Column,
        found: Findings,
    ) -> Iterator[Output]:
        """Follow the page views. `verdicts` has each session's, and moves on with what is `said`.

        The rules stage learns at each step of the clock, so no prediction uses a later line.
        """
        predictions, r, kinds = self.predictions, part.requests, events.kind
        is_visit = ~np.append(part.is_declared, True)[events.session]
        evidence = _evidence(part, events, found.roles)
        is_news = (kinds == REVIEW) | ((kinds == LOOK) & (evidence == Evidence.ASSETS))
        matters = np.isin(kinds, (VIEW, GONE, STEP)) & ~found.is_suspect
        at = np.flatnonzero(
            matters | ((said.astype(bool) | is_news) & is_visit) | ended.astype(bool)
        )
        events = events[at]
        asked = events[np.isin(events.kind, (VIEW, GONE))]
        r = r[asked.position - 1]
        views = rows_of(r.time, r.page.where(r.page.filled, r.gone), r.came_from)
        browsing = iter(part.running.browsed[part.rows(asked)].tolist())
        for kind, clock, number, value, verdict, closed, shown in rows_of(
            events.kind,
            events.clock,
            events.session,
            events.value,
            said[at],
            ended[at],
            evidence[at],
        ):
            if kind == STEP:
                if predictions.updates:
                    yield from self._teach()
                lateness = self._settings.sessions.lateness
                yield Stream.RULE_UPDATES, value + lateness if clock >= END_OF_TIME else clock
                continue
            session = part.sessions[number]
            if verdict:
                verdicts[number] = verdict
                if session.held_clicks and verdict != _SUSPECTED:
                    predictions.release_clicks(session, is_robot=verdict == "robot")
            is_robot = verdicts[number] in ("robot", _SUSPECTED)
            shown = Evidence.VERDICT if verdicts[number] == "human" else shown
            if closed:
                predictions.close(session, closed)
            elif kind in (VIEW, GONE):
                view, browsed = next(views), next(browsing)
                if kind == GONE:
                    predictions.gone(session.host, view[1], view[0])
                elif is_robot:
                    session.held_prediction = None
                else:
                    may_teach = browsed or verdicts[number] == "human"
                    predictions.view(session, view, value, shown, may_teach=may_teach)
            elif kind != CLOSE and not is_robot:
                predictions.offer(session, shown)
        yield from self._teach()

    def _teach(self) -> list[Output]:
        updates, self.predictions.updates = self.predictions.updates, []
        return [(Stream.RULE_UPDATES, updates)] if updates and self._teaches else []


def _evidence(part: Part, events: Events, roles: Column) -> Column:
    """Give what speaks for each event's visitor, its verdict aside."""
    has_loaded, is_own = np.zeros(len(events), bool), events.kind != STEP
    has_loaded[is_own] = part.running.loaded_assets[part.rows(events[is_own])]
    return np.select(
        [has_loaded, roles == Role.PERSON, roles == Role.EXEMPT, events.kind == REVIEW],
        [Evidence.ASSETS, Evidence.EARLIER_ASSETS, Evidence.EXEMPT, Evidence.WAITED],
        Evidence.NONE,
    )


def _standing(verdict: Verdict) -> str:
    is_early = verdict.pages < EARLY_PAGES and not (verdict.final or verdict.is_sure)
    return _SUSPECTED if is_early and verdict.verdict == "robot" else verdict.verdict
