"""The context store: what is known of each session's address, network, owner, site and groups."""

from collections.abc import Generator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.columns import (
    Column,
    Columns,
    Flags,
    Floats,
    Ints,
    Objects,
    Texts,
    objects,
    rows_of,
    together,
)
from footfall.models.owners import is_hosting
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.browsers import browser_of
from footfall.models.robots.context import Address, Entrance, Host, Network, SessionContext, Visit
from footfall.models.robots.lists import LISTINGS
from footfall.models.sessions.visitor import Session
from footfall.models.time import END_OF_TIME, HOUR, Tick
from footfall.models.traffic.campaigns import GroupKey, Label
from footfall.models.traffic.evidence import Look, Observation
from footfall.models.traffic.minutes import LONGEST_NAME, Role
from footfall.streams.identities import Identities
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.events import CLOSE, PROBE, REVIEW, STEP, VIEW, Events, Part
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# Swarms bring new addresses without end, and homes change theirs, so those are kept the shortest.
ADDRESS_DAYS = 7
NETWORK_DAYS = SITE_DAYS = 30
# Pages share this many counters, which bounds them on a site with endless URLs.
ENTRANCES = 1 << 16
# The traffic stage hears of this many observations in so many seconds. A campaign needs twenty.
MOST_OBSERVATIONS, WINDOW_SECONDS = 100, 10

_BARE, _LOADED, _BROWSED, _IMAGES, _STRAY = map(int, Look)


class _Log(Struct):
    has_agents: bool = False  # until then, a blank user agent says nothing about a visitor
    hour: int = 0
    window: int = 0
    observations: int = 0  # in that window


class Labelled(Columns):
    """What the traffic stage says of some sessions' groups. See SessionContext."""

    is_mail_proxy: Flags
    campaign: Objects
    campaign_addresses: Ints
    campaign_people: Floats
    is_dual_stack: Flags


_Labels = tuple[bool, GroupKey | None, int, float, bool]  # one row of that
_NO_LABELS: _Labels = False, None, 0, 0, False


class Findings(NamedTuple):
    """What the context store makes of a part's events."""

    cases: SessionContext  # a row for each that calls for a verdict
    is_suspect: Column  # of belonging to a campaign
    roles: Column  # of a session that has no verdict to go by


class ContextStore:
    def __init__(self, store: Store, settings: Settings, labels: Mapping[GroupKey, Label]) -> None:
        self._labels, self._most = labels, settings.sessions.most_visitors
        self._identities = Identities(settings.crawlers)
        self._log = store.cell("log", _Log)
        self._addresses = IdleTable(store, "addresses", Address, ADDRESS_DAYS)
        self._networks = IdleTable(store, "networks", Network, NETWORK_DAYS)
        self._owners = IdleTable(store, "owners", Network, NETWORK_DAYS)
        self._sites = IdleTable(store, "sites", Host, SITE_DAYS)
        self._entrances = store.table("entrances", int, Entrance)
        self._entrances.most_cached = 2 * ENTRANCES

    def expire(self, watermark: int) -> None:
        for table in self._addresses, self._networks, self._owners, self._sites:
            table.expire(watermark, self._most)

    def walk(self, part: Part, events: Events, now: int) -> Generator[Output, None, Findings]:
        """Go through the events in order, each seeing what those before it left behind.

        Campaigns need no verdict, so the traffic stage hears of each observation on the way.
        """
        is_own, is_case = events.kind != STEP, events.is_case
        was_loaded, shows_assets = np.zeros((2, len(events)), bool)
        was_loaded[is_own], shows_assets[is_own], recalled = self._recall(part, events[is_own], now)
        looks, is_unknown, roles = np.zeros((3, len(events)), np.int64)
        looks[is_own], is_unknown[is_own], roles[is_own] = _assess(
            part, events[is_own], was_loaded[is_own], shows_assets[is_own]
        )
        labelled = yield from self._find_campaigns(part, events, looks, is_unknown > 0)
        labels = labelled[is_case]

        cases = events[is_case]
        agents = part.user_agent[cases.session]
        claim, crawler, kind, version = agents.table(_claim, np.int64, object, object, np.float64)
        identity = self._identities.column(part.client[cases.session], agents)
        context = SessionContext(
            cases.kind == CLOSE,
            cases.kind >= REVIEW,
            np.where(cases.position > self._first_agent(part), claim, Claim.UNKNOWN),
            *(crawler, kind, identity, LISTINGS[part.listings[part.rows(cases)]]),
            *(labels.is_mail_proxy, labels.campaign, labels.campaign_addresses),
            *(labels.campaign_people, shows_assets[is_case] & ~labels.is_dual_stack),
            *(part.owner[cases.session].map(is_hosting, bool), version),
            *recalled,
        )
        is_suspect = (is_unknown > 0) & (labelled.campaign_addresses > 0)
        return Findings(context, is_suspect, roles)

    def _recall(self, part: Part, events: Events, now: int) -> tuple[Any, Any, list[Column]]:
        """Give for each event whether its visitor had loaded assets, and its site had shown some.

        Also gives the stored counts for each case. Probes and closes add to them on the way.
        """
        b, rows, is_case = part.running, part.rows(events), events.is_case
        is_close = events.kind == CLOSE
        addresses, networks, owners, entrances, visits = np.full((5, len(events)), None)
        sites = part.host[events.session].distinct().map(lambda h: self._sites.use(h, now), object)
        # What closes and probes change is taken first, so that the others read the same objects.
        tables: list[Any] = [self._addresses, self._networks, self._owners]
        changes = is_close | (events.kind == PROBE)
        for chosen, take in (changes, IdleTable.use), (is_case & ~changes, IdleTable.read):
            clients = part.client[events.session[chosen]].distinct()
            names = clients, clients.recode(network_of), part.owner[events.session[chosen]]
            for column, table, key in zip(
                (addresses, networks, owners), tables, names, strict=True
            ):
                column[chosen] = key.map(partial(take, table, time=now), object)
        keys = _entrance_keys(part.host[events.session], b.first_page[rows])
        entrances[is_close] = keys[is_close].map(
            partial(self._entrances.ensure, new=Entrance), object
        )
        others = is_case & ~is_close
        entrances[others] = keys[others].map(
            lambda k: self._entrances.peek(k) or _UNVISITED, object
        )
        closing = rows_of(*[column[rows[is_close]] for column in Visit.columns(b)])
        visits[is_close] = objects(map(Visit._make, closing))
        histories = objects(part.given.histories)[events.session]
        families = part.user_agent[events.session].recode(lambda agent: browser_of(agent)[0])

        has_served = b.loaded_assets | (b.styles + b.scripts > b.client_errors)
        flags: list[bool] = []
        recalled: list[float] = []
        shows = {id(site): site.shows_assets for site in sites.tolist()}
        for (
            (kind, number, value, is_judged, time, is_served, family, visit),
            (history, address, network, owner, entrance, site),
        ) in zip(
            rows_of(
                *(events.kind, events.session, events.value, is_case),
                *(b.latest[rows], has_served[rows], families, visits),
            ),
            rows_of(histories, addresses, networks, owners, entrances, sites),
            strict=True,
        ):
            if is_served and not site.has_served:
                site.has_served = True
                shows[id(site)] = site.shows_assets
            flags += history.loaded > 0, shows[id(site)]
            if kind == PROBE:
                address.probe(time, value)
            if not is_judged:
                continue
            recalled += (site.browsers.versions.get(family, 0), site.browsers.traits)
            recalled += (entrance.people, entrance.sessions, *_history(history))
            recalled += (address.probes and address.probes_at(time), len(address.agents))
            recalled += _network(network)
            recalled += _network(owner)
            if visit:
                session = part.sessions[number]
                history.add(visit)
                address.show(session.user_agent or "")
                network.add(visit)
                if session.owner:
                    owner.add(visit)
                if visit.pages:
                    entrance.add(history.loaded > 0)
                if visit.followed and claim_of(session.user_agent or "") is Claim.BROWSER:
                    site.add_reader(network_of(session.client), session.user_agent, visit)
                    shows[id(site)] = site.shows_assets
        table = np.fromiter(recalled, np.float64, len(recalled)).reshape(-1, len(_RECALLED)).T
        return flags[::2], flags[1::2], list(map(np.ndarray.astype, table, _RECALLED))

    def _find_campaigns(
        self, part: Part, events: Events, looks: Column, is_unknown: Column
    ) -> Generator[Output, None, Labelled]:
        """Give each event's labels, as they stand after the observations before it."""
        places, found, log = list[int](), list[_Labels](), self._log
        asked, labels = -1, _NO_LABELS  # the last answer, which holds until the next output
        hours, is_step = events.clock // HOUR, events.kind == STEP
        is_tick = is_step & (events.clock < END_OF_TIME)
        is_tick[is_tick] = np.diff(hours[is_tick], prepend=log.hour) != 0
        is_declared = np.append(part.is_declared, True)[events.session]
        asks = (events.is_case & ~is_declared) | is_unknown
        at = np.flatnonzero(is_tick | asks | (looks > 0))
        for place, number, clock, look, is_asking in rows_of(
            at, events.session[at], events.clock[at], looks[at], asks[at]
        ):
            if number < 0:
                log.hour = clock // HOUR
                yield Stream.TRAFFIC, [Tick(clock)]
                asked = -1
                continue
            session = part.sessions[number]
            if look & ~session.observed and (observation := self._observe(session, look, clock)):
                yield Stream.TRAFFIC, [observation]
                asked = -1
            if is_asking and self._labels:
                if asked != number:
                    asked, labels = number, self._labels_of(session)
                places.append(place)
                found.append(labels)
        rows = np.zeros(len(events), np.int64)
        rows[places] = np.arange(1, len(places) + 1)
        return Labelled.of([_NO_LABELS, *found])[rows]

    def _labels_of(self, session: Session) -> _Labels:
        agent, network, get = session.user_agent or "", network_of(session.client), self._labels.get
        is_proxy, is_dual_stack = False, ("pages_of", network) in self._labels
        own: list[GroupKey] = [
            ("agent", agent),
            ("network", network),
            ("owner", session.owner),
            ("folder", session.folder),
        ]
        for group in own:
            if (label := get(group)) is None:
                continue
            if label.meaning == "campaign":
                addresses = 0 if group[0] == "folder" else label.addresses
                return is_proxy, group, addresses, label.loaded / (label.bare or 1), is_dual_stack
            is_proxy |= group[0] == "agent"
        return is_proxy, None, 0, 0, is_dual_stack

    def _observe(self, session: Session, looks: int, clock: int) -> Observation | None:
        """Say what a session was seen to do, once for each kind of look."""
        log, new, agent = self._log, looks & ~session.observed, session.user_agent or ""
        session.observed |= looks
        time = clock if clock < END_OF_TIME else session.end
        if time // WINDOW_SECONDS != log.window:
            log.window, log.observations = time // WINDOW_SECONDS, 0
        if log.observations >= MOST_OBSERVATIONS or len(agent) > LONGEST_NAME:
            return None
        log.observations += 1
        groups = agent, network_of(session.client), session.folder
        address = crc32(session.client.encode())
        return Observation(time, new, address, *groups, session.first_path, session.owner)

    def _first_agent(self, part: Part) -> int:
        """Give the place of the log's first request with a user agent. -1 if it came earlier."""
        if self._log.has_agents:
            return -1
        places = np.flatnonzero(part.requests.user_agent.filled)
        self._log.has_agents = len(places) > 0
        return int(places.min(initial=len(part.requests)))


def _entrance_keys(hosts: Texts, first_pages: Column) -> Texts:
    pages = Texts(*np.unique(first_pages, return_inverse=True))
    keys = together(hosts, pages).map(lambda at: crc32(at[0].encode(), at[1]), np.int64)
    return Texts(*np.unique(keys % ENTRANCES, return_inverse=True))


def _assess(
    part: Part, events: Events, was_loaded: Column, shows_assets: Column
) -> tuple[Column, Column, Column]:
    """Give what each review sees, which views are a stranger's, and each one's role."""
    b, rows = part.running, part.rows(events)
    listing, is_loaded = part.listings[rows], b.loaded_assets[rows] | was_loaded
    # A log without user agents has no referers either, and nobody in it seems to load assets.
    is_exempt = (listing > 0) | part.user_agent.equal(None)[events.session]
    looks = _BARE * ((b.page_requests > 0) & (b.assets == 0))[rows] * shows_assets
    looks += _IMAGES * ((b.images > 0) & (b.images == b.hits) & (b.referred == 0))[rows]
    looks *= ~(is_exempt | b.is_signed_in[rows])
    as_person = (_LOADED * (b.page_requests > 0) + _BROWSED * b.browsed)[rows]
    as_stray = _STRAY * ((b.page_requests == 0) & (b.referred_assets > 0))[rows]
    is_observed = (events.kind == REVIEW) & ~part.is_declared[events.session]
    role = np.where(is_exempt | ~shows_assets, Role.EXEMPT, Role.SUSPECT)
    return (
        (np.where(is_loaded, as_person, looks) + as_stray) * is_observed,
        (events.kind == VIEW) & ~is_loaded & (LISTINGS != "allow")[listing],
        np.where(was_loaded, Role.PERSON, role),
    )


def _claim(agent: str | None) -> tuple[int, str | None, str, float]:
    """Give a user agent's claim, its crawler's name and kind, and its browser's version."""
    name, kind = crawler_of(agent or "") or (None, "other")
    claim = Claim.UNKNOWN if agent is None else claim_of(agent)
    return claim, name, kind, browser_of(agent)[1] if claim is Claim.BROWSER else 0


_history = attrgetter(
    "loaded", "bare", "browsed", "robots_txt", "pageless", "entry", "followed", "images"
)
_network = attrgetter("sessions", "bare", "loaded", "browsed", "lone", "burst", "same_bursts")
_UNVISITED = Entrance()
# The types of the fields that come from the store.
_RECALLED = SessionContext.dtypes()[SessionContext.__struct_fields__.index("usual_version") :]
