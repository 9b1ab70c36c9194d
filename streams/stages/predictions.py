"""Predicting the next page at each page view, and counting how predictions fare."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from footfall.models.columns import Column, rows_of
from footfall.models.prediction.audiences import (
    CRAWLER_KINDS,
    Crawl,
    admits,
    audience_key,
    crawler_member,
)
from footfall.models.prediction.clicks import Click, Context, PageStatus
from footfall.models.prediction.persons import Evidence, PersonRates, stratum_of
from footfall.models.prediction.predictor import Book, Predictor
from footfall.models.prediction.sources import gone_key, known_keys
from footfall.models.records import Prediction, utc
from footfall.models.robots.cases import EARLY_PAGES
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.models.sessions.visitor import Session
from footfall.models.time import END_OF_TIME, MINUTE
from footfall.models.traffic.minutes import Role
from footfall.models.trimming import trimmed
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.context_store import EventContext
from footfall.streams.stages.events import CHECK, CLOSE, GONE, REVIEW, STEP, VIEW, Events, Part
from footfall.streams.stages.rule_miner import RuleUpdate
from footfall.streams.stages.site import Outcomes
from footfall.streams.state.store import Store

# A session that is still undecided after this many clicks is taken for a person's.
MOST_HELD_CLICKS = 16
REMEMBERED_REPORTS = 100

Viewed = tuple[int, str, str]  # a time, a page, and the page that its referer names


class _Reports(Struct):
    """The latest pages reported gone. One may be back before the rule book is updated."""

    pages: dict[tuple[str, str], None] = {}


class Predictions:
    """Makes the predictions, and the updates for the rules stage."""

    def __init__(self, store: Store, book: Book, settings: Settings, *, teaches: bool) -> None:
        self._made: list[Prediction] = []
        self._updates: list[RuleUpdate] = []
        self.observers: list[Callable[[Context, int], None]] = []  # of each view
        self._predictor, self._counts = Predictor(book, settings.rules), book.counts
        self._settings, self._lateness = settings.rules, settings.sessions.lateness
        self._teaches = teaches
        self._rates = store.cell("person_rates", PersonRates)
        self._reported = store.cell("gone", _Reports)

    def follow(
        self,
        part: Part,
        events: Events,
        verdicts: list[str],
        standings: Column,
        closing: Column,
        context: EventContext,
    ) -> Iterator[Output]:
        """Predict at each page view. `verdicts` has each session's, and follows `standings`.

        The rules stage learns at each step of the clock, so no prediction uses a later line.
        """
        kinds = events.kind
        is_undeclared = ~np.append(part.is_declared, True)[events.session]
        evidences = _evidence(part, events, context.roles)
        may_release = (kinds == REVIEW) | ((kinds == CHECK) & (evidences == Evidence.ASSETS))
        is_needed = np.isin(kinds, (VIEW, GONE, STEP)) & ~context.is_suspect
        is_needed |= (standings.astype(bool) | may_release) & is_undeclared
        at = np.flatnonzero(is_needed | closing.astype(bool))
        events = events[at]
        viewed = events[np.isin(events.kind, (VIEW, GONE))]
        r = part.requests[viewed.position - 1]
        views = rows_of(r.time, r.page.where(r.page.filled, r.gone), r.came_from)
        browsing = iter(part.running.browsed[part.rows(viewed)].tolist())
        columns = events.kind, events.clock, events.session, events.value
        for kind, clock, number, value, verdict, closed, evidence in rows_of(
            *columns, standings[at], closing[at], evidences[at]
        ):
            if kind == STEP:
                yield from self._rule_updates()
                yield Stream.RULE_UPDATES, value + self._lateness if clock >= END_OF_TIME else clock
                continue
            session = part.sessions[number]
            if verdict:
                verdicts[number] = verdict
                if session.held_clicks and verdict != "suspected":
                    self._release_clicks(session, is_robot=verdict == "robot")
            is_robot = verdicts[number] in ("robot", "suspected")
            evidence = Evidence.VERDICT if verdicts[number] == "human" else evidence
            if closed:
                self._close(session, closed)
            elif kind in (VIEW, GONE):
                view, browsed = next(views), next(browsing)
                if kind == GONE:
                    self._gone(session.host, view)
                elif is_robot:
                    session.held_prediction = None
                else:
                    may_teach = browsed or verdicts[number] == "human"
                    self._view(session, view, value, evidence, may_teach=may_teach)
            elif kind != CLOSE and not is_robot:
                self._offer(session, evidence)
        yield from self._rule_updates()
        made, self._made = self._made, []
        yield Stream.PREDICTIONS, made

    def _rule_updates(self) -> list[Output]:
        updates, self._updates = self._updates, []
        return [(Stream.RULE_UPDATES, updates)] if updates and self._teaches else []

    def _view(
        self, session: Session, view: Viewed, number: int, evidence: int, *, may_teach: bool
    ) -> None:
        """Predict the next page. The session holds its clicks back until it `may_teach`."""
        host, (time, page, came_from) = session.host, view
        if (host, page) in self._reported.pages or self._counts(gone_key(host, page)):
            self._reported.pages.pop((host, page), None)
            self._updates.append(PageStatus(time, host, page, gone=False))
        context = session.context = self._move(session, view)
        session.expected, session.held_prediction = (), None
        for observer in self.observers:
            observer(context, time)
        if predicted := self._predictor.predict(context, time):
            ids = f"{session.id}-p{number}", session.id, session.client
            prediction = Prediction(*ids, utc(time), page, predicted, host or None, 0)
            session.held_prediction = prediction, bool(came_from)
            self._offer(session, evidence)
        if may_teach or session.user_agent is None or len(session.held_clicks) >= MOST_HELD_CLICKS:
            self._release_clicks(session, is_robot=False)

    def _offer(self, session: Session, evidence: int) -> None:
        """Publish a session's held prediction, unless visitors like it are mostly robots."""
        if not (session.held_prediction and session.context):
            return
        prediction, is_referred = session.held_prediction
        is_first = session.context.move == "entry"
        stratum = stratum_of(evidence, is_first=is_first, is_referred=is_referred)
        session.strata |= 1 << stratum
        chance = self._rates.chance(stratum)
        if chance >= self._settings.min_person or evidence > Evidence.WAITED:
            prediction.person, session.held_prediction = round(chance, 2), None
            session.expected = tuple([e.pages[0] for e in prediction.next if e.is_next_page])
            self._made.append(prediction)

    def _close(self, session: Session, closed: ClosedSession) -> None:
        """Learn from a closed session. A crawler's only adds to its pages' audiences."""
        self._rates.learn(session.strata, closed.verdict)
        if closed.teaches_rules:
            self._updates.append(closed)
        elif closed.kind in CRAWLER_KINDS and closed.actor:
            member, size = crawler_member(closed.actor), self._settings.min_visitors
            found = {page: self._counts(audience_key(closed.host, page)) for page in closed.pages}
            pages = [page for page, each in found.items() if each and admits(each, member, size)]
            if pages:
                self._updates.append(Crawl(closed.end, closed.host, member, pages))

    def _release_clicks(self, session: Session, *, is_robot: bool) -> None:
        """Let a session's clicks teach the blend, unless it has turned out to be a robot."""
        if not is_robot:
            self._updates += session.held_clicks
        session.held_clicks = ()

    def _gone(self, host: str, view: Viewed) -> None:
        """Report a page as gone, if it is known. Scanners ask for endless others."""
        (time, page, _), reported = view, self._reported
        if any(map(self._counts, known_keys(host, page))):
            reported.pages = trimmed(reported.pages | {(host, page): None}, REMEMBERED_REPORTS)
            self._updates.append(PageStatus(time, host, page, gone=True))

    def _move(self, session: Session, view: Viewed) -> Context:
        """Give the context after a view, and score its click against the last prediction."""
        (time, page, came_from), context = view, session.context
        if context is None:
            who = session.host, session.visitor, session.client
            return Context(*who, session.origin, (page,), (page,), "entry")
        if context.page == page:
            return context.after(page, came_from) if self._settings.keep_reloads else context
        session.clicks = session.clicks or Clicks()
        session.clicks.add(Clicks(1, session.expected[:1] == (page,), page in session.expected))
        if not 0 < session.cut_at < time:
            session.held_clicks += (Click(time, context, page, came_from),)
        return context.after(page, came_from)


def _evidence(part: Part, events: Events, roles: Column) -> Column:
    """Give the evidence that each event's visitor is a person, its verdict aside."""
    has_loaded, is_own = np.zeros(len(events), bool), events.kind != STEP
    has_loaded[is_own] = part.running.loaded_assets[part.rows(events[is_own])]
    return np.select(
        [has_loaded, roles == Role.PERSON, roles == Role.EXEMPT, events.kind == REVIEW],
        [Evidence.ASSETS, Evidence.EARLIER_ASSETS, Evidence.EXEMPT, Evidence.WAITED],
        Evidence.NONE,
    )


def standing_of(verdict: Verdict) -> str:
    """Give the verdict, or "suspected" if it is a robot's and too early to act on."""
    is_early = verdict.pages < EARLY_PAGES and not (verdict.final or verdict.is_sure)
    return "suspected" if is_early and verdict.verdict == "robot" else verdict.verdict


class OutcomeCounter:
    """Counts how one part's predictions and prefetches fared, by minute and site.

    A session notes how much of its prefetching is counted, and each count adds only the rest. So
    what waited, for a first page or while the session seemed a robot's, still counts once.
    """

    def __init__(self) -> None:
        self.by_minute = defaultdict[tuple[int, str], Outcomes](Outcomes)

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

    def _add_prefetches(self, session: Session, time: int, so_far: Prefetches) -> None:
        if so_far != (counted := session.counted or Prefetches()):
            self._minute(time, session.host).prefetches.add(so_far.since(counted))
            session.counted = so_far

    def _minute(self, time: int, host: str) -> Outcomes:
        return self.by_minute[time - time % MINUTE, host]
