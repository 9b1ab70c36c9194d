"""One part of a batch: its sessions' running counts, and its events in order."""

from itertools import chain, compress
from operator import attrgetter
from typing import Final

import numpy as np
from msgspec import structs

from footfall.models.columns import Column, Columns, Ints, Mask, Scan, Texts, objects, rows_of
from footfall.models.resources import ASSETS, Resource
from footfall.models.robots.behaviour import (
    Behaviour,
    count,
    first_visits,
    is_hit,
    path_checksum,
    source_checksum,
)
from footfall.models.robots.cases import EARLY_PAGES, EARLY_REQUESTS
from footfall.models.robots.lists import Lists
from footfall.models.robots.probes import probe_weights
from footfall.models.sessions.settings import SessionSettings
from footfall.models.sessions.visitor import views_of
from footfall.models.traffic.campaigns import folder_of
from footfall.streams.stages.page_views import Fragments
from footfall.streams.stages.sessions import Assignment, VisitorsProgress

# The kinds of event, in their order. They are compared too often for an enum.
OPEN: Final = 0  # these five follow a request
PROBE: Final = 1  # `value` is its weight
CHECK: Final = 2  # a verdict is due at once; `value` is ROUTINE if only the count calls for it
GONE: Final = 3  # a page answered 404 or 410
VIEW: Final = 4  # of a page, by no declared robot; `value` numbers its prediction
REVIEW: Final = 5  # some seconds after a request; `value` tells whether a verdict is due
CLOSE: Final = 6
STEP: Final = 7  # of the clock; `value` is the watermark, and it has no session

ROUTINE: Final = 2

# An open session is judged at these numbers of requests and then at each doubling, so cost grows
# as the log of its length.
CHECKED_COUNTS = np.array([4, 8, 12, 16, 24, *(1 << power for power in range(5, 40))])
# A slow phone has asked for a page's first assets by then.
REVIEW_SECONDS = 6
# Reviews fall on multiples of this, so that one serves a page and the redirect before it.
REVIEW_STEP = 2


class Events(Columns):
    """The moments in a part at which something must be done, one row each."""

    kind: Ints
    position: Ints  # how many of the part's requests came before it, its own included
    clock: Ints
    due: Ints  # by the log, however long the next line stored in coming
    session: Ints  # its number
    value: Ints

    @property
    def is_case(self) -> Mask:
        """Which events call for a verdict."""
        kind = self.kind
        return np.isin(kind, (CHECK, CLOSE)) | ((kind == REVIEW) & (self.value > 0))


class Part:
    """Some requests with their sessions' counts, which making a part updates.

    `running` has a row for each session as it was stored, and then one after each of its requests.
    """

    def __init__(self, assigned: Assignment, lists: Lists, fragments: Fragments | None) -> None:
        self.assigned = assigned
        self.sessions = sessions = assigned.sessions
        self.scan = scan = Scan(assigned.owners, len(sessions))
        self.id, self.host, self.client, self.user_agent, self.owner = (
            Texts(objects(map(attrgetter(name), sessions)), np.arange(len(sessions)))
            for name in ("id", "host", "client", "user_agent", "owner")
        )
        self.host, self.user_agent = self.host.distinct(), self.user_agent.distinct()
        self.owner = self.owner.distinct()
        self.is_declared = self.stored("is_declared") > 0
        self.running = Behaviour.unpack([session.behaviour for session in sessions])
        self.listings = self.stored("listing")  # for each row of `running`
        self.requests = r = assigned.requests
        self._weights = probe_weights(r)
        if not len(r):
            return
        if fragments:
            is_page = ~fragments.find(r, scan, sessions, self.running)
            resource = np.where(is_page, r.resource, Resource.API)
            self.requests = structs.replace(r, page=r.page.where(is_page, ""), resource=resource)
        self.listings = scan.max(self.listings, lists.listings(r)[scan.items])
        self._count()

    def stored(self, field: str) -> Column:
        """Gather a number from each session."""
        return np.fromiter(map(attrgetter(field), self.sessions), np.int64, len(self.sessions))

    def rows(self, events: Events) -> Column:
        """Find each event's row of `running`: its session as it was at the time."""
        rows: Column = self.scan.row_at(events.session, events.position)
        return rows

    def events(self, progress: VisitorsProgress, settings: SessionSettings) -> Events:
        """List the events, keep the page views, and note the reviews that are not yet due."""
        assigned, r, rows = self.assigned, self.requests, self.scan.rows
        is_declared, is_opening = self.is_declared[assigned.owners], np.zeros(len(r), bool)
        is_opening[assigned.opened] = True
        is_urgent = (is_opening & is_declared) | (self.listings[rows] > self.listings[rows - 1])
        is_urgent |= (self._weights > 0) | ((r.resource == Resource.ROBOTS_TXT) & ~is_declared)
        is_urgent |= self._may_revise() & ~is_declared
        numbers = self._keep_views()
        self._keep_redirects(is_declared)
        closes = self._closes(settings.lateness)
        is_routine = np.isin(self.running.requests[rows], CHECKED_COUNTS) & ~r.is_implied
        pages = self.running.pages
        is_early_view = (pages[rows] > pages[rows - 1]) & (pages[rows] <= EARLY_PAGES)
        asks_for_page = is_early_view | (r.resource == Resource.PAGE)
        to_review = (is_opening | is_early_view) & ~is_declared
        reviews = self._reviews(progress, settings.lateness, to_review, asks_for_page)
        ends = np.full(len(self.sessions), len(r))
        ends[closes.session] = closes.position
        events = Events.joined(
            [
                self._after(OPEN, is_opening & ~is_declared),
                self._after(PROBE, self._weights),
                self._after(CHECK, np.where(is_routine, ROUTINE, is_urgent)),
                self._after(GONE, r.gone.filled),
                self._after(VIEW, numbers * ~is_declared),
                reviews[reviews.position <= ends[reviews.session]],
                closes,
                self._steps(progress, settings.step),
            ]
        )
        return events[events.position.argsort(kind="stable")]

    def _may_revise(self) -> Mask:
        """Tell which requests may revise an early verdict: the first few, and first evidence."""
        b, rows = self.running, self.scan.rows
        seen = np.minimum(b.requests, EARLY_REQUESTS) + np.minimum(b.page_requests, EARLY_PAGES)
        for evidence in b.loaded_assets, b.pages, b.clicks, b.followed_links, b.own_calls:
            seen += np.minimum(evidence, 2)
        return (seen[rows] > seen[rows - 1]) & ((b.page_requests + b.pages)[rows] > 0)

    def _count(self) -> None:
        r, scan, sessions = self.requests, self.scan, self.sessions
        paths = r.path.map(path_checksum, np.int64)
        known = [session.paths for session in sessions]
        is_new, known = first_visits(known, self.assigned.owners, paths * is_hit(r))
        self.grouped = r[scan.items]
        b = self.running = count(
            self.running, scan, self.grouped, is_new[scan.items], self._weights[scan.items]
        )
        self._count_without_assets(is_new)  # before `session.behaviour` moves on
        self._weights *= b.hostile[scan.rows] > b.hostile[scan.rows - 1]

        is_kept = scan.tails > scan.heads
        is_kept[self.assigned.closed] = False
        numbers, tails = np.flatnonzero(is_kept).tolist(), scan.tails[is_kept]
        for n, row, listing in zip(
            numbers, b[tails].pack(), self.listings[tails].tolist(), strict=True
        ):
            sessions[n].behaviour, sessions[n].paths, sessions[n].listing = row, known[n], listing
        is_first_click = scan.is_item[1:] & (b.clicks[1:] == 1) & (b.clicks[:-1] == 0)
        if len(before := np.flatnonzero(is_first_click & b.loaded_assets[:-1])):
            for number, row in zip(scan.groups[before].tolist(), b[before].pack(), strict=True):
                sessions[number].opening = row
        opened = self.assigned.opened
        folders = r.path[opened].recode(folder_of)
        is_stray = b.referred_assets[scan.rows[opened]] > 0
        firsts = r.referer[opened].where(is_stray, "").map(source_checksum, np.int64)
        firsts = np.where(is_stray, firsts, paths[opened])
        for number, folder, path in rows_of(self.assigned.owners[opened], folders, firsts):
            sessions[number].folder, sessions[number].first_path = folder, path

    def _count_without_assets(self, is_new: Column) -> None:
        """Update `session.stripped`: its counts as they would be with every asset cached.

        If the session proves a person's, they train the model on returning visitors.
        """
        r, owners = self.requests, self.assigned.owners
        has_assets = (self.running.assets[self.scan.tails] > 0) & ~self.is_declared
        # Up to the first asset, the two rows of counts are the same.
        for session in compress(self.sessions, has_assets.tolist()):
            session.stripped = session.stripped or session.behaviour or Behaviour.blank()
        places = np.flatnonzero(has_assets[owners] & ~np.isin(r.resource, list(ASSETS)))
        if not len(places):
            return
        numbers, groups = np.unique(owners[places], return_inverse=True)
        sessions, scan = [self.sessions[n] for n in numbers.tolist()], Scan(groups, len(numbers))
        stored, items = Behaviour.unpack([each.stripped for each in sessions]), places[scan.items]
        rows = count(stored, scan, r[items], is_new[items], self._weights[items])[scan.tails]
        for session, row in zip(sessions, rows.pack(), strict=True):
            session.stripped = row

    def _keep_views(self) -> Column:
        """Add the page views to their sessions. Gives each request's number among them, or 0."""
        places, counts = np.flatnonzero(self.requests.page.filled), []
        owners = map(self.sessions.__getitem__, self.assigned.owners[places].tolist())
        for session, (view, origin) in zip(owners, views_of(self.requests[places]), strict=True):
            session.view(view, origin)
            counts.append(session.view_count)
        numbers = np.zeros(len(self.requests), np.int64)
        numbers[places] = counts
        return numbers

    def _keep_redirects(self, is_declared: Mask) -> None:
        """Note the links that were answered with a temporary redirect, as actions often are."""
        r = self.requests
        is_link = (r.resource == Resource.PAGE) & r.is_whole & r.referer.filled & ~is_declared
        at = np.flatnonzero(is_link & ((r.status == 302) | (r.status == 303) | (r.status == 307)))
        for number, path in rows_of(self.assigned.owners[at], r.path[at]):
            self.sessions[number].redirect(path)

    def _after(self, kind: int, values: Column) -> Events:
        """Make an event for each request that has a value."""
        at = np.flatnonzero(values)
        clocks = self.requests.clock[at]
        columns = clocks, clocks, self.assigned.owners[at], values[at].astype(np.int64)
        return Events(np.full(len(at), kind), at + 1, *columns)

    def _before(
        self, kind: int, positions: Column, due: Column, sessions: Column, values: Column
    ) -> Events:
        """Make events that come before these requests, or after the last."""
        clocks = np.append(self.requests.clock, self.assigned.clock)[positions]
        return Events(np.full(len(positions), kind), positions, clocks, due, sessions, values)

    def _closes(self, lateness: int) -> Events:
        assigned, scan = self.assigned, self.scan
        lasts = ((scan.items + 1) * scan.is_item)[scan.tails[assigned.closed]]
        positions = np.maximum(self.requests.closing.searchsorted(assigned.closing_times), lasts)
        due = assigned.closing_times + lateness
        return self._before(CLOSE, positions, due, assigned.closed, np.zeros_like(positions))

    def _reviews(
        self, progress: VisitorsProgress, lateness: int, wanted: Column, judges: Column
    ) -> Events:
        """Give the reviews that are due, and keep the others for later."""
        r, sessions = self.requests, self.sessions
        # With several sources, a request may be ahead of the clock.
        now = np.clip(r.time[wanted], r.clock[wanted], r.clock[wanted] + lateness)
        times = now + -now % REVIEW_STEP + REVIEW_SECONDS
        due: dict[tuple[int, int], bool] = {}
        later = {review[:3]: review[3] for review in progress.reviews}
        for time, number, is_judged in chain(
            self.assigned.reviews, rows_of(times, self.assigned.owners[wanted], judges[wanted])
        ):
            if time <= self.assigned.clock:
                due[time, number] = is_judged or due.get((time, number), False)
            else:
                key = time, sessions[number].visitor, sessions[number].id
                later[key] = is_judged or later.get(key, False)
        progress.reviews = [(*key, is_judged) for key, is_judged in later.items()]
        times, numbers = np.array(list(due), np.int64).reshape(-1, 2).T
        values = np.array(list(due.values()), np.int64)
        return self._before(REVIEW, r.clock.searchsorted(times), times, numbers, values)

    def _steps(self, progress: VisitorsProgress, step: int) -> Events:
        r, assigned = self.requests, self.assigned
        steps = np.append(r.clock, [assigned.clock] * assigned.is_whole).astype(np.int64) // step
        watermarks = np.append(r.watermark, progress.watermark)
        at = np.flatnonzero(steps != np.append(progress.step, steps)[:-1])
        if len(steps):
            progress.step = int(steps[-1])
        if len(r):
            progress.watermark = int(r.watermark[-1])
        return self._before(STEP, at, steps[at] * step, np.full(len(at), -1), watermarks[at])
