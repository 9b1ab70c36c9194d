"""The context store: what is known of each session's address, network, site and groups."""

from collections.abc import Generator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Texts, objects, rows_of, together
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.context import Address, Entrance, Host, Network, SessionContext
from footfall.models.robots.lists import LISTINGS
from footfall.models.sessions.visitor import Session
from footfall.models.time import END_OF_TIME, HOUR, Tick
from footfall.models.traffic.campaigns import GroupKey, Label
from footfall.models.traffic.evidence import Look, Observation
from footfall.models.traffic.minutes import LONGEST_NAME, Role
from footfall.streams.identities import Identities
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.events import CLOSE, OPEN, PROBE, REVIEW, STEP, VIEW, Events, Part
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# Swarms bring new addresses without end, and homes change theirs, so those are kept the shortest.
ADDRESS_DAYS = 7
NETWORK_DAYS = SITE_DAYS = 30
# Pages share this many counters, which bounds them on a site with endless URLs.
ENTRANCES = 1 << 16
# The traffic stage hears of this many observations in so many seconds. A campaign needs twenty.
MOST_OBSERVATIONS, WINDOW_SECONDS = 100, 10

_BARE, _LOADED, _BROWSED, _IMAGES = map(int, Look)


class _Log(Struct):
    has_agents: bool = False  # until then, a blank user agent says nothing about a visitor
    hour: int = 0
    window: int = 0
    observations: int = 0  # in that window


class Findings(NamedTuple):
    """What the context store makes of a part's events."""

    cases: SessionContext  # a row for each that calls for a verdict
    is_suspect: Column  # of belonging to a campaign
    roles: Column  # that a session opens with; -1 for other events


class ContextStore:
    def __init__(self, store: Store, settings: Settings, labels: Mapping[GroupKey, Label]) -> None:
        self._labels, self._most = labels, settings.sessions.most_visitors
        self._identities = Identities(settings.crawlers)
        self._log = store.cell("log", _Log)
        self._addresses = IdleTable(store, "addresses", Address, ADDRESS_DAYS)
        self._networks = IdleTable(store, "networks", Network, NETWORK_DAYS)
        self._sites = IdleTable(store, "sites", Host, SITE_DAYS)
        self._entrances = store.table("entrances", int, Entrance)

    def expire(self, watermark: int) -> None:
        for table in self._addresses, self._networks, self._sites:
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
        campaigns = yield from self._find_campaigns(part, events, looks, is_unknown > 0)
        is_proxy, group, addresses = (column[is_case] for column in campaigns)

        cases = events[is_case]
        agents = part.user_agent[cases.session]
        claim, crawler, kind = agents.table(_claim, np.int64, object, object)
        identity = self._identities.column(part.client[cases.session], agents)
        context = SessionContext(
            cases.kind == CLOSE,
            np.where(cases.position > self._first_agent(part), claim, Claim.UNKNOWN),
            *(crawler, kind, identity, LISTINGS[part.listings[part.rows(cases)]]),
            *(is_proxy, group, addresses, shows_assets[is_case]),
            *recalled,
        )
        is_suspect = (is_unknown > 0) & (campaigns[2] > 0)
        return Findings(context, is_suspect, np.where(events.kind == OPEN, roles, -1))

    def _recall(self, part: Part, events: Events, now: int) -> tuple[Any, Any, list[Column]]:
        """Give for each event whether its visitor had loaded assets, and its site had shown some.

        Also gives the stored counts for each case. Probes and closes add to them on the way.
        """
        b, rows, is_case = part.running, part.rows(events), events.is_case
        is_met = is_case | (events.kind == PROBE)
        addresses, networks, entrances = np.full((3, len(events)), None)
        clients = part.client[events.session[is_met]].distinct()
        sites = part.host[events.session].distinct().map(lambda h: self._sites.use(h, now), object)
        addresses[is_met] = clients.map(lambda client: self._addresses.use(client, now), object)
        networks[is_met] = clients.map(lambda c: self._networks.use(network_of(c), now), object)
        hosts, entries = part.host[events.session[is_case]], b.first_page[rows[is_case]]
        entrances[is_case] = self._entrances_at(hosts, entries)
        histories = objects(part.given.histories)[events.session]
        counts = b.latest, b.loaded_assets, b.pages, b.first_page, b.clicks, b.robots_txt > 0

        flags: list[bool] = []
        recalled: list[float] = []
        shows = {id(site): site.shows_assets for site in sites.tolist()}
        for (
            (kind, number, value, is_judged, history, address, network, entrance, site),
            (time, loaded, pages, entry, clicks, robots_txt),
        ) in zip(
            rows_of(
                *(events.kind, events.session, events.value, is_case),
                *(histories, addresses, networks, entrances, sites),
            ),
            rows_of(*[column[rows] for column in counts]),
            strict=True,
        ):
            if loaded and not site.has_loaded:
                site.has_loaded = True
                shows[id(site)] = site.shows_assets
            flags += history.loaded > 0, shows[id(site)]
            if kind == PROBE:
                address.probe(time, value)
            if not is_judged:
                continue
            recalled += (entrance.people, entrance.sessions, *_history(history))
            recalled += (address.probes and address.probes_at(time), len(address.agents))
            recalled += _network(network)
            if kind == CLOSE:
                session, browsed = part.sessions[number], loaded and clicks > 0
                history.add(entry if pages else None, loaded, browsed, robots_txt)
                address.show(session.user_agent or "")
                network.add(time, pages > 0, loaded, browsed)
                if pages:
                    entrance.add(history.loaded > 0)
                if clicks and claim_of(session.user_agent or "") is Claim.BROWSER:
                    site.add_reader(network_of(session.client), loaded)
                    shows[id(site)] = site.shows_assets
        people, sessions, *others = np.array(recalled, np.float64).reshape(-1, 14).T
        for place, dtype in enumerate([int, int, bool, bool, int, int, int, int]):
            others[place] = others[place].astype(dtype)
        return flags[::2], flags[1::2], [people / (sessions + 2), *others]

    def _entrances_at(self, hosts: Texts, first_pages: Column) -> Column:
        pages = Texts(*np.unique(first_pages, return_inverse=True))
        keys = together(hosts, pages).map(lambda at: crc32(at[0].encode(), at[1]), np.int64)
        entrances = Texts(*np.unique(keys % ENTRANCES, return_inverse=True))
        return entrances.map(lambda key: self._entrances.ensure(key, Entrance), object)

    def _find_campaigns(
        self, part: Part, events: Events, looks: Column, is_unknown: Column
    ) -> Generator[Output, None, tuple[Column, Column, Column]]:
        """Give for each event whether its agent is a mail proxy's, its campaign, and its size."""
        is_proxy, addresses = np.zeros(len(events), bool), np.zeros(len(events), np.int64)
        groups, labels, log = np.full(len(events), None), self._labels, self._log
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
                continue
            session = part.sessions[number]
            if look & ~session.observed and (observation := self._observe(session, look, clock)):
                yield Stream.TRAFFIC, [observation]
            if not (is_asking and labels):
                continue
            agent, network = session.user_agent or "", network_of(session.client)
            own: list[GroupKey] = [
                ("agent", agent),
                ("network", network),
                ("folder", session.folder),
            ]
            for group in own:
                if (label := labels.get(group)) is None:
                    continue
                if label.meaning == "campaign":
                    groups[place] = group
                    addresses[place] = 0 if group[0] == "folder" else label.addresses
                    break
                is_proxy[place] |= group[0] == "agent"
        return is_proxy, groups, addresses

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
        return Observation(time, new, crc32(session.client.encode()), *groups, session.first_path)

    def _first_agent(self, part: Part) -> int:
        """Give the place of the log's first request with a user agent. -1 if it came earlier."""
        if self._log.has_agents:
            return -1
        places = np.flatnonzero(part.requests.user_agent.filled)
        self._log.has_agents = len(places) > 0
        return int(places.min(initial=len(part.requests)))


def _assess(
    part: Part, events: Events, was_loaded: Column, shows_assets: Column
) -> tuple[Column, Column, Column]:
    """Give what each review sees, which views are a stranger's, and each opening's role."""
    b, rows = part.running, part.rows(events)
    listing, is_loaded = part.listings[rows], b.loaded_assets[rows] | was_loaded
    # A log without user agents has no referers either, and nobody in it seems to load assets.
    is_exempt = (listing > 0) | part.user_agent.equal(None)[events.session]
    looks = _BARE * ((b.page_requests > 0) & (b.assets == 0))[rows] * shows_assets
    looks += _IMAGES * ((b.images > 0) & (b.images == b.hits) & (b.referred == 0))[rows]
    looks *= ~(is_exempt | b.is_signed_in[rows])
    as_person = (_LOADED * (b.page_requests > 0) + _BROWSED * b.browsed)[rows]
    is_observed = (events.kind == REVIEW) & ~part.is_declared[events.session]
    role = np.where(is_exempt | ~shows_assets, Role.EXEMPT, Role.SUSPECT)
    return (
        np.where(is_loaded, as_person, looks) * is_observed,
        (events.kind == VIEW) & ~is_loaded & (LISTINGS != "allow")[listing],
        np.where(was_loaded, Role.PERSON, role),
    )


def _claim(agent: str | None) -> tuple[int, str | None, str]:
    """Give what a user agent claims to be, and the name and the kind of its crawler."""
    name, kind = crawler_of(agent or "") or (None, "other")
    return Claim.UNKNOWN if agent is None else claim_of(agent), name, kind


_history = attrgetter("loaded", "bare", "browsed", "robots_txt", "pageless", "entry")
_network = attrgetter("sessions", "bare", "loaded", "browsed")
