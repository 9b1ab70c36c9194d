"""Bringing a state of format 1 up to date, before its stages run.

Each step takes old entries out as it puts the new ones in, and a checkpoint commits both at once.
So nothing marks how far it has come: whatever is left in the old tables is yet to be done.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from msgspec import Raw, Struct, structs

from footfall.models.prediction.audiences import AUDIENCE, person_member
from footfall.models.prediction.clicks import Context
from footfall.models.prediction.predictor import BookChanges
from footfall.models.prediction.profiles import OCCASIONAL
from footfall.models.request import Requests, path_of
from footfall.models.robots.agents import is_declared
from footfall.models.robots.lists import LISTINGS
from footfall.models.robots.reputation import AddressReputation
from footfall.models.sessions.visitor import Session, View, Visitor
from footfall.models.traffic.minutes import Minute, Role
from footfall.streams.archive.rows import Row
from footfall.streams.migrations import census, format1
from footfall.streams.stages.base import Output, Stage, Stream
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.stages.site import SiteStage
from footfall.streams.stages.sitemap import PageKey
from footfall.streams.stages.traffic import Traffic
from footfall.streams.stages.visitors import Visitors
from footfall.streams.state.store import Saved, Store
from footfall.streams.state.ttl import TimerQueue
from footfall.streams.topology import Place

# Entries between two chances of a checkpoint.
STEP_ENTRIES = 10_000
# Whatever is in these has yet to be migrated.
_TABLES = "visitors visitors.deadlines visitors.pending held shares roster.clients roster.reputes"
_CELLS = b"minutes", b"queue"
_ROLES = {"robot": Role.ROBOT, "human": Role.PERSON, "undecided": Role.SUSPECT}

V = TypeVar("V")
Hold = Callable[[Requests], None]


class _Minutes(Struct):
    minutes: dict[int, format1.OldMinute] = {}


class _Queue(Struct):
    runs: list[tuple[list[format1.OldRequest], int | None]] = []


def awaits_migration(saved: Saved) -> bool:
    """Tell whether old entries are left. FORMAT cannot, since it is raised before the work."""
    tables = (f"{name}/".encode() for name in [*_TABLES.split(), "roster.reputes.due"])
    return any(map(saved.get, _CELLS)) or any(any(saved.scan(name)) for name in tables)


def migrate(stage: Stage, place: Place, hold: Hold | None) -> Iterator[Output]:
    """Migrate what a stage has stored. `hold` takes the requests that had yet to reach it."""
    store = place.store
    if isinstance(stage, Visitors) and hold:
        yield from _visitors(stage, place, hold)
    elif isinstance(stage, Traffic):
        for shares in _drain_queue(store, "shares", format1.OldMinute):
            yield from stage.process([item for share in shares for item in share.upgraded()])
    elif isinstance(stage, RuleMiner):
        yield from _count_audiences(stage, place.settings.rules.min_visitors)
    elif isinstance(stage, SiteStage):
        stage.totals.now = stage.totals.now or census.old_totals(store).now
        # The reputations of networks and user agents, whose place the scopes have taken.
        for _ in _drain(store, "roster.reputes", tuple[str, str], Raw):
            yield Stream.PAUSE, []
        for _ in _drain_queue(store, "roster.reputes.due", Raw):
            yield Stream.PAUSE, []
        for entries in _drain(store, "roster.clients", str, format1.OldReputation):
            for client, old in entries:
                verdict = old.opinion.upgraded(
                    client=client, user_agent=old.user_agent, time=old.time
                )
                reputation = AddressReputation(old.time, verdict, old.spared_until)
                stage.reputations.clients.table[client] = reputation
            yield Stream.PAUSE, []


def _count_audiences(stage: RuleMiner, size: int) -> Iterator[Output]:
    """Count audiences from personal rules. A rare page starts anew, lest a visitor count twice."""
    if any(stage.clicks.counts.table.scan(AUDIENCE)):
        return
    found = defaultdict[PageKey, dict[str, int]](dict)
    for (profile, who, host, _, after), tally in stage.tallies.scan("personal"):
        for page in after if (profile, who) != OCCASIONAL else ():
            found[host, page][person_member(who)] = tally.time
    for (host, page), members in found.items():
        for member, time in members.items() if len(members) >= size else ():
            stage.clicks.add_audience(host, [page], member, time)
    if stage.clicks.has_changed:
        yield Stream.RULE_BOOK, [BookChanges([], *stage.clicks.changes())]


def _visitors(stage: Visitors, place: Place, hold: Hold) -> Iterator[Output]:
    store = place.store
    contexts: dict[str, Context] = {}  # before each session's first click that is not counted yet
    chunks = store.table("visitors.pending", tuple[int, int], list[format1.OldRequest]).scan()
    for _, chunk in sorted(chunks, key=lambda entry: entry[0], reverse=True):
        contexts |= {each.session: each.context for each in reversed(chunk) if each.context}
    for entries in _drain(store, "visitors", str, format1.OldVisitor):
        rows = [row for key, old in entries for row in _add_visitor(stage, key, old, contexts)]
        yield Stream.ARCHIVE, rows
        yield Stream.PAUSE, []
    for _ in _drain_queue(store, "visitors.deadlines", str):
        yield Stream.PAUSE, []

    for minute in (store.take_cell("minutes", _Minutes) or _Minutes()).minutes.values():
        for item in minute.upgraded():
            if isinstance(item, Minute):
                stage.minutes.open[item.start] = item
            else:
                yield Stream.TRAFFIC, [item]
    # These have had their predictions, and waited to be counted.
    watermark, late = stage.progress.watermark, stage.progress.late
    for chunk in _drain_queue(store, "visitors.pending", format1.OldRequest):
        r = format1.upgraded_requests(sorted(chunk, key=attrgetter("time")))
        watermarks = np.full(len(r), watermark)
        clock = watermarks + place.settings.sessions.lateness
        r = structs.replace(r, clock=clock, watermark=watermarks, closing=watermarks)
        stage.backlog.batches.append(r)
        yield from (each for each in stage.process([]) if each[0] is not Stream.PREDICTIONS)
        stage.progress.late = late
        yield Stream.PAUSE, []

    if queue := store.take_cell("queue", _Queue):
        hold(format1.upgraded_requests([request for run, _ in queue.runs for request in run]))
    for requests in _drain_queue(store, "held", format1.OldRequest):
        hold(format1.upgraded_requests(requests))
        yield Stream.PAUSE, []


def _add_visitor(
    stage: Visitors, key: str, old: format1.OldVisitor, contexts: dict[str, Context]
) -> list[Row]:
    """Migrate a visitor, and give its session's archive rows. A second record joins the first."""
    own = key.removesuffix(format1.BACKLOG)
    visitor = stage.sessions.visitors.ensure(own, Visitor)
    if key == own:
        visitor.history, visitor.is_expiring = old.history, old.is_expiring
    elif old.is_expiring:  # so that its place in the line is given up when it falls due
        stage.sessions.visitors[key] = Visitor(last_end=old.last_end, is_expiring=True)
    visitor.closed += old.closed
    visitor.last_end = max(visitor.last_end, old.last_end)
    if (trail := old.trail) and trail.prefetched:
        by_path = {path: request.upgraded() for path, request in trail.prefetched.items()}
        stage.prefetches.waiting.use(own, trail.end).by_path = by_path
    if (was := old.session) is None:
        return []

    session = _session(was, own)
    session.view_count = old.views
    if trail and trail.session == was.id:
        session.context, session.expected = trail.context, trail.expected
    session.context = contexts.get(was.id, session.context)
    session.origin = session.context.origin if session.context else ""
    visitor.sessions = sorted([*visitor.sessions, session], key=attrgetter("start"))
    stage.sessions.arm({own: visitor})
    rows: list[Row] = [*was.cost.upgraded(was.id)]
    if was.opinion:
        same = "host", "client", "user_agent", "start", "requests", "size", "listed"
        fields = {name: getattr(was, name) for name in same}
        rows.append(was.opinion.upgraded(session=was.id, time=was.end, **fields))
    return rows


def _session(old: format1.OldSession, key: str) -> Session:
    who = old.id, key, old.host, old.client, old.user_agent
    session = Session(*who, old.start, old.end, is_declared(old.user_agent), folder=old.folder)
    session.behaviour, session.opening, session.paths = old.counts()
    session.listing = LISTINGS.tolist().index(old.listed)
    session.current_path = old.referer if old.referer.startswith("/") else path_of(old.referer)
    # The places keep the order of views within one second.
    for place, (page, view) in enumerate(zip(old.pages, old.views, strict=True)):
        came_from = "" if view.source is None else old.pages[view.source]
        fields = page, "", page, came_from, view.load, view.is_public
        session.views.append(View(view.time, place - len(old.pages), *fields))
    session.characters, session.cut_at = old.page_characters, old.last_view * old.pages_cut
    session.verdict, session.kind, session.role = old.verdict, old.kind, _ROLES[old.verdict]
    session.verdict_requests = old.requests if old.opinion else 0
    session.is_sure = bool(old.opinion and old.opinion.is_sure)
    session.held_until, session.observed = old.held_until, old.looks
    session.clicks, session.held_clicks = old.clicks, old.held_clicks
    return session


def _drain(store: Store, name: str, key: Any, value: type[V]) -> Iterator[list[tuple[Any, V]]]:
    """Empty a table, some entries at a time."""
    table = store.table(name, key, value)
    scan = table.scan()
    while entries := list(islice(scan, STEP_ENTRIES)):
        table.update((key, None) for key, _ in entries)
        yield entries


def _drain_queue(store: Store, name: str, item: type[V]) -> Iterator[list[V]]:
    """Empty a timer queue, in order."""
    queue = TimerQueue(store, name, list[item])  # type: ignore[valid-type]
    while queue.first() is not None:
        items: list[V] = []
        while len(items) < STEP_ENTRIES and queue.first() is not None:
            items += queue.pop()
        yield items
