"""Summing up each minute of settled requests, for the traffic stage."""

from collections import defaultdict
from collections.abc import Callable
from zlib import crc32

from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.clock import MINUTE
from footfall.models.requests import Request
from footfall.models.resources import ASSETS, Resource
from footfall.models.robots.agents import crawler_of
from footfall.models.sessions.open import Session
from footfall.models.sessions.visitors import Visitor
from footfall.models.traffic.minutes import HALF, LONGEST_NAME, Load, Look, Minute, Sighting, count
from footfall.streams.store import Store

_PAGE, _IMAGE = Resource.PAGE, Resource.IMAGE


class _Open(Struct):
    minutes: dict[int, Minute] = {}


class Minutes:
    def __init__(
        self,
        store: Store,
        visitor_of: Callable[[str], Visitor | None],
        shows_assets: Callable[[Session], bool],
    ) -> None:
        self._visitor_of = visitor_of
        self._shows_assets = shows_assets
        self._open = store.cell("minutes", _Open).minutes

    def add(self, requests: list[Request]) -> None:
        """They are in their sessions, whose verdicts are up to date."""
        shares: defaultdict[tuple[int, str], list[Request]] = defaultdict(list)
        for request in requests:
            if not (request.late or request.is_implied):
                shares[request.time // HALF, request.visitor].append(request)
        for (half, key), share in shares.items():
            start = half // 2 * MINUTE
            minute = self._open.get(start) or self._open.setdefault(start, Minute(start))
            visitor = self._visitor_of(key)
            if visitor and visitor.session:
                self._add(minute, half % 2, visitor.session, visitor.history.rendered > 0, share)
        for minute in self._open.values():
            minute.trim()

    def close(self, until: int) -> list[Minute]:
        """The minutes that have ended by `until`."""
        return [self._open.pop(start) for start in sorted(self._open) if start + MINUTE <= until]

    def _add(
        self, minute: Minute, half: int, session: Session, is_known: bool, share: list[Request]
    ) -> None:
        b = session.behaviour
        has_rendered = is_known or b.rendered
        # A log without user agents has no referers either, and nobody in it seems to show a page.
        is_exempt = session.listed or b.is_signed_in or session.user_agent is None
        is_unshown = not has_rendered and b.resources[_PAGE] > 0 and self._shows_assets(session)
        if session.verdict == "robot":
            _charge(minute, minute.robots[half], session, share)
        elif has_rendered or session.verdict == "human":
            minute.people += session.person_in != minute.start
            session.person_in = minute.start
        elif is_unshown and not is_exempt and session.kind != "mail_proxy":
            _charge(minute, minute.suspects[half], session, share)

        if has_rendered:
            if b.resources[_PAGE]:
                _sight(minute, session, Look.SHOWN)
            if b.browsed:
                _sight(minute, session, Look.BROWSED)
        elif is_exempt:
            return
        elif is_unshown and not any(b.resources[asset] for asset in ASSETS):
            _sight(minute, session, Look.BARE)
        elif 0 < b.resources[_IMAGE] == b.hits and not b.referred:
            _sight(minute, session, Look.IMAGES, share[0].path)


def _charge(minute: Minute, load: Load, session: Session, share: list[Request]) -> None:
    tops, size = minute.tops, 0
    for request in share:
        size += request.size
        count(tops.paths, request.path, 1, request.size)
    load.add(len(share), size)
    count(tops.agents, session.user_agent or "", len(share), size)
    count(tops.networks, network_of(session.client), len(share), size)


def _sight(minute: Minute, session: Session, look: Look, image: str = "") -> None:
    if session.looks & look:
        return
    session.looks |= look
    agent, client = session.user_agent or "", session.client
    if len(agent) <= LONGEST_NAME and not crawler_of(agent):
        address, picture = crc32(client.encode()), crc32(image.encode(errors="replace"))
        sighting = Sighting(address, look, agent, network_of(client), session.folder, picture)
        minute.sightings.append(sighting)
