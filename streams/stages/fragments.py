"""The paths suspected of being fragments, in a table of fixed size."""

from zlib import crc32

from footfall.models.addresses import network_of
from footfall.models.fragments import LOADING_SECONDS, PAUSE_SECONDS, Suspect
from footfall.models.requests import Request, path_of
from footfall.models.resources import Resource
from footfall.models.sessions.open import Session
from footfall.streams.store import Store

# Two suspects that want one slot wear each other down, so the frequent one keeps it.
SLOTS = 4096


class Fragments:
    def __init__(self, store: Store) -> None:
        self._slots = store.table("fragments", int, Suspect)
        self._suspects = {(each.host, each.path): slot for slot, each in self._slots.scan()}

    def knows(self, request: Request) -> bool:
        slot = self._suspects.get((request.host, request.path))
        return slot is not None and (self._slots.peek(slot) or Suspect("", "")).is_fragment

    def sift(self, request: Request, session: Session) -> None:
        """Learn from a page view that is about to join its session, and unmark a fragment."""
        source = path_of(request.referer) if request.referer else None
        if source is None:
            self._object(request.host, request.path)
        elif source.rstrip("/") != request.path.rstrip("/"):  # else a reload or a redirect
            self._object(request.host, source)
            if source == session.showing and session.verdict != "robot":
                pause = request.time - session.end
                if pause <= LOADING_SECONDS:
                    self._vote(request)
                elif pause > PAUSE_SECONDS:
                    self._object(request.host, request.path)
        if self.knows(request):
            request.page, request.resource = "", Resource.API

    def _object(self, host: str, path: str) -> None:
        if (slot := self._suspects.get((host, path))) is not None and (found := self._slots[slot]):
            found.object()

    def _vote(self, request: Request) -> None:
        name = request.host, request.path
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
        holder.vote(network_of(request.client))
