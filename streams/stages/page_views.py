"""Correcting what counts as a page view: prefetched pages are added, and fragments dropped."""

from zlib import crc32

import numpy as np
from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Scan, rows_of
from footfall.models.parsing.pages import LOADING_SECONDS, PAUSE_SECONDS, FragmentVotes
from footfall.models.request import Request, Requests, path_of
from footfall.models.resources import ASSETS, Resource
from footfall.models.robots.agents import is_declared
from footfall.models.robots.behaviour import Behaviour
from footfall.models.sessions.settings import SessionSettings
from footfall.models.sessions.visitor import Session
from footfall.models.trimming import trimmed
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# A framework fetches every link in sight.
MOST_WAITING = 50
# Suspects that share a slot cancel each other's votes, so the frequent one keeps it.
SLOTS = 4096


class Waiting(Struct, array_like=True, gc=False):
    """A visitor's prefetches that it has not been seen to view."""

    until: int = 0
    by_path: dict[str, Request] = {}


class PrefetchTracker:
    """Infers the views of prefetched pages. They make no request, so only a referer tells."""

    def __init__(self, store: Store, settings: SessionSettings) -> None:
        self._settings = settings
        self.waiting = IdleTable(store, "prefetches", Waiting, days=1)

    def with_implied_views(self, requests: Requests) -> Requests:
        """Put the view of a prefetched page before the first request that names it as referer."""
        if not (self.waiting.occupancy.size or requests.prefetched.filled.any()):
            return requests
        self.waiting.expire(int(requests.watermark[0]), self._settings.most_visitors)
        prefetching = set(requests.visitor[requests.prefetched.filled].tolist())
        peek = self.waiting.table.peek
        places = np.flatnonzero(requests.visitor.map(lambda v: v in prefetching or peek(v), bool))
        found = zip(places.tolist(), map(self._view, requests[places].rows()), strict=True)
        views = {place: view for place, view in found if view}
        order = np.insert(np.arange(len(requests)), list(views), np.arange(-len(views), 0))
        return Requests.joined([requests, Requests.of(list(views.values()))])[order]

    def _view(self, request: Request) -> Request | None:
        source = path_of(request.referer) if request.referer else ""
        if request.prefetched and request.path != source:  # a menu links to its own page too
            entry = self.waiting.use(request.visitor, request.time)
            entry.by_path = trimmed(entry.by_path | {request.path: request}, MOST_WAITING)
        waiting = self.waiting.table.peek(request.visitor)
        if request.is_speculative or not (waiting and waiting.by_path):
            return None
        self.waiting.table[request.visitor] = waiting
        if request.page:
            waiting.by_path.pop(request.path, None)  # fetched again, so the prefetch was wasted
        prefetch = waiting.by_path.pop(source, None)
        if prefetch is None or request.time - prefetch.time >= self._settings.timeout:
            return None
        return prefetch._replace(
            time=request.time,
            resource=Resource.PAGE,
            page=prefetch.prefetched,
            prefetched="",
            is_implied=True,
            clock=request.clock,
            watermark=request.watermark,
            closing=request.closing,
        )


class Fragments:
    """Votes on which paths are fragments: pieces that a page loads under a page-like name."""

    def __init__(self, store: Store) -> None:
        self._slots = store.table("fragments", int, FragmentVotes)
        self._suspects = {(each.host, each.path): slot for slot, each in self._slots.scan()}

    def find(self, r: Requests, scan: Scan, sessions: list[Session], stored: Behaviour) -> Column:
        """Learn from the page views among some requests, and tell which are only fragments.

        `scan` groups the requests by session, and `stored` has those sessions' stored counts.
        """
        is_view, suspects = r.page.filled, self._suspects
        sources = r.referer.recode(lambda referer: path_of(referer) if referer else "")
        # The page on screen: at each request, and then for each session as it was stored.
        showing = r.path.where(is_view, sources).tolist() + [each.current_path for each in sessions]
        is_misleading = np.isin(r.resource, list(ASSETS)) & sources.map(_names_no_page, bool)
        names_page = scan.is_item & (is_view | (sources.filled & ~is_misleading))[scan.items]
        latest = scan.last(len(r) + np.arange(len(sessions)), scan.items, names_page)
        views, is_fragment = np.flatnonzero(is_view), np.zeros(len(r), bool)
        rows = scan.rows[views]
        pauses = r.time[views] - scan.max(stored.latest, r.time[scan.items])[rows - 1]
        # After its first requests, a crawler's pauses only show its own pace.
        is_early = scan.sum(stored.requests, scan.is_item)[rows] <= 2
        may_vote = is_early | ~r.user_agent[views].map(is_declared, bool)
        columns = r.host[views], r.path[views], sources[views], pauses, may_vote, r.client[views]
        for place, before, host, path, source, pause, votes, client in rows_of(
            views, latest[rows - 1], *columns
        ):
            if not source:
                self._vote_against(host, path)
            elif source.rstrip("/") != path.rstrip("/"):  # else a reload or a redirect
                self._vote_against(host, source)
                if votes and source == showing[before]:
                    if pause <= LOADING_SECONDS:
                        self._vote_for((host, path), client)
                    elif pause > PAUSE_SECONDS:
                        self._vote_against(host, path)
            slot = suspects.get((host, path))
            if slot is not None and (found := self._slots.peek(slot)) and found.is_fragment:
                is_fragment[place], showing[place] = True, source or showing[before]
        for session, place in zip(sessions, latest[scan.tails].tolist(), strict=True):
            session.current_path = showing[place]
        return is_fragment

    def _vote_against(self, host: str, path: str) -> None:
        if (slot := self._suspects.get((host, path))) is not None and (found := self._slots[slot]):
            found.vote_against()

    def _vote_for(self, name: tuple[str, str], client: str) -> None:
        slot = crc32(" ".join(name).encode()) % SLOTS
        holder = self._slots[slot]
        if holder and (holder.host, holder.path) != name:
            holder.votes -= 1
            if holder.votes > 0:
                return
            del self._suspects[holder.host, holder.path]
            holder = None
        if holder is None:
            holder = self._slots[slot] = FragmentVotes(*name)
            self._suspects[name] = slot
        holder.vote(network_of(client))


def _names_no_page(source: str) -> bool:
    """Tell a referer that is a stylesheet, or only the site, as across origins."""
    return source == "/" or source.endswith(".css")
