"""The paths suspected of being fragments, in a table of fixed size."""

from zlib import crc32

import numpy as np

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Scan, rows_of
from footfall.models.request import Requests, path_of
from footfall.models.resources import ASSETS
from footfall.models.robots.agents import is_declared
from footfall.models.robots.behaviour import Behaviour
from footfall.models.sessions.fragments import LOADING_SECONDS, PAUSE_SECONDS, Suspect
from footfall.models.sessions.visitor import Session
from footfall.streams.state.store import Store

# Two suspects that want one slot wear each other down, so the frequent one keeps it.
SLOTS = 4096


class Fragments:
    def __init__(self, store: Store) -> None:
        self._slots = store.table("fragments", int, Suspect)
        self._suspects = {(each.host, each.path): slot for slot, each in self._slots.scan()}

    def sift(self, r: Requests, scan: Scan, sessions: list[Session], was: Behaviour) -> Column:
        """Learn from the page views among some requests, and tell which are only fragments.

        `scan` groups the requests by session, and `was` has those sessions' stored counts.
        """
        is_view, suspects = r.page.filled, self._suspects
        sources = r.referer.recode(lambda referer: path_of(referer) if referer else "")
        # The page that a session shows: for each request that tells, and then as it was stored.
        shown = r.path.where(is_view, sources).tolist() + [each.showing for each in sessions]
        is_misleading = np.isin(r.resource, list(ASSETS)) & sources.map(_names_no_page, bool)
        tells = scan.is_item & (is_view | (sources.filled & ~is_misleading))[scan.items]
        latest = scan.last(len(r) + np.arange(len(sessions)), scan.items, tells)
        views, is_fragment = np.flatnonzero(is_view), np.zeros(len(r), bool)
        rows = scan.rows[views]
        pauses = r.time[views] - scan.max(was.latest, r.time[scan.items])[rows - 1]
        # Once a crawler has settled into its own pace, its pauses say nothing about the page.
        is_early = scan.sum(was.requests, scan.is_item)[rows] <= 2
        may_vote = is_early | ~r.user_agent[views].map(is_declared, bool)
        columns = r.host[views], r.path[views], sources[views], pauses, may_vote, r.client[views]
        for place, before, host, path, source, pause, votes, client in rows_of(
            views, latest[rows - 1], *columns
        ):
            if not source:
                self._object(host, path)
            elif source.rstrip("/") != path.rstrip("/"):  # else a reload or a redirect
                self._object(host, source)
                if votes and source == shown[before]:
                    if pause <= LOADING_SECONDS:
                        self._vote((host, path), client)
                    elif pause > PAUSE_SECONDS:
                        self._object(host, path)
            slot = suspects.get((host, path))
            if slot is not None and (found := self._slots.peek(slot)) and found.is_fragment:
                is_fragment[place], shown[place] = True, source or shown[before]
        for session, place in zip(sessions, latest[scan.tails].tolist(), strict=True):
            session.showing = shown[place]
        return is_fragment

    def _object(self, host: str, path: str) -> None:
        if (slot := self._suspects.get((host, path))) is not None and (found := self._slots[slot]):
            found.object()

    def _vote(self, name: tuple[str, str], client: str) -> None:
        slot = crc32(" ".join(name).encode()) % SLOTS
        holder = self._slots[slot]
        if holder and (holder.host, holder.path) != name:
            holder.votes -= 1
            if holder.votes > 0:
                return
            del self._suspects[holder.host, holder.path]
            holder = None
        if holder is None:
            holder = self._slots[slot] = Suspect(*name)
            self._suspects[name] = slot
        holder.vote(network_of(client))


def _names_no_page(source: str) -> bool:
    """An asset may name its stylesheet, or only the site if it comes from another origin."""
    return source == "/" or source.endswith(".css")
