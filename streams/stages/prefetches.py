"""Finding the views of prefetched pages. They are not asked for again, so only a referer tells."""

import numpy as np
from msgspec import Struct

from footfall.models.request import Request, Requests, path_of
from footfall.models.resources import Resource
from footfall.models.sessions.settings import SessionSettings
from footfall.models.trimming import trimmed
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# A framework fetches every link in sight.
MOST_WAITING = 50


class Waiting(Struct, array_like=True, gc=False):
    """A visitor's prefetches that it has not been seen to view."""

    until: int = 0
    by_path: dict[str, Request] = {}


class Prefetches:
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
            waiting = self.waiting.use(request.visitor, request.time)
            waiting.by_path = trimmed(waiting.by_path | {request.path: request}, MOST_WAITING)
        known = self.waiting.table.peek(request.visitor)
        if request.is_speculative or not (known and known.by_path):
            return None
        self.waiting.table[request.visitor] = known
        if request.page:
            known.by_path.pop(request.path, None)  # it was fetched again: the copy went to waste
        prefetch = known.by_path.pop(source, None)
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
