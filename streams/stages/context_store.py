"""Finding each session's context: what is remembered of it, and its groups' labels."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from footfall.models.addresses import is_hosting, network_of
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
from footfall.models.errors import FootfallError
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.context import (
    Address,
    EntryPage,
    Host,
    Network,
    SessionContext,
    StoredContext,
    Visit,
    browser_of,
)
from footfall.models.robots.lists import LISTINGS
from footfall.models.sessions.visitor import Session
from footfall.models.time import END_OF_TIME, HOUR, Tick
from footfall.models.traffic.campaigns import GroupKey, Observation, Observed
from footfall.models.traffic.minutes import Role
from footfall.models.traffic.sketches import LONGEST_NAME
from footfall.streams.decisions import corrections
from footfall.streams.identities import Identities
from footfall.streams.settings import Settings
from footfall.streams.stages.base import GlobalState, Output, Stream
from footfall.streams.stages.events import CLOSE, PROBE, REVIEW, STEP, VIEW, Events, Part
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# The traffic stage gets at most this many observations in a window. A campaign needs twenty.
MOST_OBSERVATIONS, WINDOW_SECONDS = 100, 10
# Swarms bring new addresses without end, and homes change theirs, so those are kept the shortest.
ADDRESS_DAYS = 7
NETWORK_DAYS = SITE_DAYS = 30
# Pages share this many counters, which bounds them on a site with endless URLs.
ENTRANCES = 1 << 16

_BARE, _LOADED, _BROWSED, _IMAGES, _STRAY = map(int, Observed)
_UNVISITED = EntryPage()


class _LogState(Struct):
    has_agents: bool = False  # until then, a blank user agent says nothing about a visitor
    hour: int = 0
    window: int = 0
    observations: int = 0  # in that window


class _GroupLabels(Columns):
    """The traffic stage's labels on some sessions' groups. See SessionContext."""

    is_mail_proxy: Flags
    campaign: Objects
    campaign_addresses: Ints
    campaign_people: Floats
    campaign_browsed: Flags
    is_dual_stack: Flags


_Labels = tuple[bool, GroupKey | None, int, float, bool, bool]  # one row of that
_NO_LABELS: _Labels = False, None, 0, 0, False, False


class EventContext(NamedTuple):
    """The context of a part's events."""

    cases: SessionContext  # a row for each case
    is_suspect: Column  # of belonging to a campaign
    roles: Column  # of a session that has no verdict to go by


class ContextStore:
    """Joins events with memory, labels, identities and the operator's corrections."""

    def __init__(self, store: Store, settings: Settings, tables: GlobalState) -> None:
        self.memory = _Memory(store, settings.sessions.most_visitors)
        self._settings, self._tables = settings, tables
        self._identities = Identities(settings.crawlers)
        self._corrected: dict[tuple[str, str | None], str] = {}
        self._log = store.cell("log", _LogState)

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings
        self._identities.use_ranges(settings.crawlers)

    def look_up(
        self, part: Part, events: Events, now: int
    ) -> Generator[Output, None, EventContext]:
        """Give each event its context, in order.

        Campaigns need no verdict, so observations go to the traffic stage on the way.
        """
        is_own = events.kind != STEP
        own = events[is_own]
        memory = self.memory.recall(part, own, now)
        looks, is_stranger, roles = np.zeros((3, len(events)), np.int64)
        looks[is_own], is_stranger[is_own], roles[is_own] = _assess(
            part, own, memory.was_loaded, memory.serves_assets
        )
        labelled = yield from self._find_campaigns(part, events, looks, is_stranger > 0)

        cases, labels = events[events.is_case], asdict(labelled[events.is_case])
        serves_assets = memory.serves_assets[own.is_case] & ~labels.pop("is_dual_stack")
        clients, agents = part.client[cases.session], part.user_agent[cases.session]
        claim, crawler, kind, version = agents.table(_claim, np.int64, object, object, np.float64)
        context = SessionContext(
            **asdict(memory.cases),
            **labels,
            final=cases.kind == CLOSE,
            has_waited=cases.kind >= REVIEW,
            claim=np.where(cases.position > self._first_with_agent(part), claim, Claim.UNKNOWN),
            crawler=crawler,
            crawler_kind=kind,
            identity=self._identities.column(clients, agents),
            listed=LISTINGS[part.listings[part.rows(cases)]],
            corrected=self._corrected_verdicts(clients, agents),
            is_challenging=np.full(len(cases), self._settings.challenge.is_on),
            serves_assets=serves_assets,
            is_hosted=part.owner[cases.session].map(is_hosting, bool),
            version=version,
        )
        is_suspect = (is_stranger > 0) & (labelled.campaign_addresses > 0)
        return EventContext(context, is_suspect, roles)

    def _corrected_verdicts(self, clients: Texts, agents: Texts) -> Column:
        with suppress(FootfallError):  # a damaged file; every command and export says so
            self._corrected = corrections(self._tables.decisions.current(), self._settings)
        if not (found := self._corrected):
            return np.full(len(clients), None)
        return together(clients, agents).map(
            lambda who: found.get(who) or found.get((who[0], None)), object
        )

    def _find_campaigns(
        self, part: Part, events: Events, looks: Column, is_stranger: Column
    ) -> Generator[Output, None, _GroupLabels]:
        """Give each event's labels, as they stand after the observations before it."""
        places, found, log = list[int](), list[_Labels](), self._log
        asked, labels = -1, _NO_LABELS  # the last answer, which holds until the next output
        hours, is_step = events.clock // HOUR, events.kind == STEP
        is_tick = is_step & (events.clock < END_OF_TIME)
        is_tick[is_tick] = np.diff(hours[is_tick], prepend=log.hour) != 0
        is_declared = np.append(part.is_declared, True)[events.session]
        asks = (events.is_case & ~is_declared) | is_stranger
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
            if is_asking and self._tables.labels:
                if asked != number:
                    asked, labels = number, self._labels_of(session)
                places.append(place)
                found.append(labels)
        rows = np.zeros(len(events), np.int64)
        rows[places] = np.arange(1, len(places) + 1)
        return _GroupLabels.of([_NO_LABELS, *found])[rows]

    def _labels_of(self, session: Session) -> _Labels:
        labels, network = self._tables.labels, network_of(session.client)
        is_proxy, is_dual_stack = False, ("pages_of", network) in labels
        own: list[GroupKey] = [
            ("agent", session.user_agent or ""),
            ("network", network),
            ("owner", session.owner),
            ("folder", session.folder),
        ]
        for group in own:
            if (label := labels.get(group)) is None:
                continue
            if label.meaning == "campaign":
                addresses = 0 if group[0] == "folder" else label.addresses
                people = label.loaded / (label.bare or 1), label.browsed > 0
                return is_proxy, group, addresses, *people, is_dual_stack
            is_proxy |= group[0] == "agent"
        return is_proxy, None, 0, 0, False, is_dual_stack

    def _observe(self, session: Session, looks: int, clock: int) -> Observation | None:
        """Make an observation of the session's new looks, unless the window is full."""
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

    def _first_with_agent(self, part: Part) -> int:
        """Give the place of the log's first request with a user agent. -1 if it came earlier."""
        if self._log.has_agents:
            return -1
        places = np.flatnonzero(part.requests.user_agent.filled)
        self._log.has_agents = len(places) > 0
        return int(places.min(initial=len(part.requests)))


def _assess(
    part: Part, events: Events, was_loaded: Column, serves_assets: Column
) -> tuple[Column, Column, Column]:
    """Give each review's looks, whether each view is a stranger's, and each event's role."""
    b, rows = part.running, part.rows(events)
    listing, is_loaded = part.listings[rows], b.loaded_assets[rows] | was_loaded
    # A log without user agents has no referers either, and nobody in it seems to load assets.
    is_exempt = (listing > 0) | part.user_agent.equal(None)[events.session]
    looks = _BARE * ((b.page_requests > 0) & (b.assets == 0))[rows] * serves_assets
    looks += _IMAGES * ((b.images > 0) & (b.images == b.hits) & (b.referred == 0))[rows]
    looks *= ~(is_exempt | b.is_signed_in[rows])
    as_person = (_LOADED * (b.page_requests > 0) + _BROWSED * b.browsed)[rows]
    as_stray = _STRAY * ((b.page_requests == 0) & (b.referred_assets > 0))[rows]
    is_observed = (events.kind == REVIEW) & ~part.is_declared[events.session]
    role = np.where(is_exempt | ~serves_assets, Role.EXEMPT, Role.SUSPECT)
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


def _getter(prefix: str) -> "attrgetter[tuple[Any, ...]]":
    """Get the attributes that the fields of StoredContext with this prefix are named after."""
    fields = (name for name in StoredContext.__struct_fields__ if name.startswith(prefix))
    return attrgetter(*(name.removeprefix(prefix) for name in fields))


_of_entrance, _of_history, _of_network, _of_owner = map(
    _getter, ("entry_", "earlier_", "network_", "owner_")
)


class _Lookup(NamedTuple):
    was_loaded: Column  # whether each event's visitor loaded assets on an earlier visit
    serves_assets: Column  # whether its site's assets appear in the log
    cases: StoredContext


class _Memory:
    """The tables of addresses, networks, owners, sites and entrances."""

    def __init__(self, store: Store, most_entries: int) -> None:
        self._most = most_entries
        self._addresses = IdleTable(store, "addresses", Address, ADDRESS_DAYS)
        self._networks = IdleTable(store, "networks", Network, NETWORK_DAYS)
        self._owners = IdleTable(store, "owners", Network, NETWORK_DAYS)
        self._sites = IdleTable(store, "sites", Host, SITE_DAYS)
        self._entrances = store.table("entrances", int, EntryPage)
        self._entrances.most_cached = 2 * ENTRANCES

    def expire(self, watermark: int) -> None:
        for table in self._addresses, self._networks, self._owners, self._sites:
            table.expire(watermark, self._most)

    def recall(self, part: Part, events: Events, now: int) -> _Lookup:
        """Look up each event in order. Probes and closes update the tables on the way."""
        b, rows = part.running, part.rows(events)
        is_close, visits = events.kind == CLOSE, np.full(len(events), None)
        closing = rows_of(*[column[rows[is_close]] for column in Visit.columns(b)])
        visits[is_close] = objects(map(Visit._make, closing))
        families = part.user_agent[events.session].recode(lambda agent: browser_of(agent)[0])
        has_served = b.loaded_assets | (b.styles + b.scripts > b.client_errors)
        columns = events.kind, events.session, events.value, events.is_case, b.latest[rows]
        entries = self._entries(part, events, now)

        was_loaded, serves_assets, recalled = list[bool](), list[bool](), list[float]()
        shows = {id(site): site.serves_assets for site in entries[-1].tolist()}
        for (
            (kind, number, value, is_case, time, is_served, family, visit),
            (history, address, network, owner, entrance, site),
        ) in zip(
            rows_of(*columns, has_served[rows], families, visits), rows_of(*entries), strict=True
        ):
            if is_served and not site.has_served:
                site.has_served = True
                shows[id(site)] = site.serves_assets
            was_loaded.append(history.loaded > 0)
            serves_assets.append(shows[id(site)])
            if kind == PROBE:
                address.probe(time, value)
            if is_case:  # one flat list is much quicker than a row for each
                recalled += (site.browsers.versions.get(family, 0), site.browsers.traits)
                recalled += _of_entrance(entrance) + _of_history(history)
                recalled += (address.probes and address.probes_at(time), len(address.agents))
                recalled += _of_network(network) + _of_owner(owner)
            if visit:
                session = part.sessions[number]
                history.add(visit)
                address.add_agent(session.user_agent or "")
                network.add(visit)
                if session.owner:
                    owner.add(visit)
                if visit.pages:
                    entrance.add(history.loaded > 0)
                if visit.followed and claim_of(session.user_agent or "") is Claim.BROWSER:
                    site.add_reader(network_of(session.client), session.user_agent, visit)
                    shows[id(site)] = site.serves_assets
        dtypes = StoredContext.dtypes()
        table = np.fromiter(recalled, np.float64, len(recalled)).reshape(-1, len(dtypes))
        cases = StoredContext(*map(np.ndarray.astype, table.T, dtypes))
        return _Lookup(np.array(was_loaded, bool), np.array(serves_assets, bool), cases)

    def _entries(self, part: Part, events: Events, now: int) -> list[Column]:
        """Load each event's history, address, network, owner, entrance and site, as needed.

        Entries that will change are loaded first, so that other events read the same objects.
        """
        addresses, networks, owners, entrances = np.full((4, len(events)), None)
        tables: list[Any] = [self._addresses, self._networks, self._owners]
        changes = (events.kind == CLOSE) | (events.kind == PROBE)
        for chosen, take, entrance in [
            (changes, IdleTable.use, lambda key: self._entrances.ensure(key, EntryPage)),
            (
                events.is_case & ~changes,
                IdleTable.read,
                lambda key: self._entrances.peek(key) or _UNVISITED,
            ),
        ]:
            own = events[chosen]
            clients = part.client[own.session].distinct()
            names = clients, clients.recode(network_of), part.owner[own.session]
            for column, table, keys in zip(
                (addresses, networks, owners), tables, names, strict=True
            ):
                column[chosen] = keys.map(partial(take, table, time=now), object)
            slots = _entrance_keys(part.host[own.session], part.running.first_page[part.rows(own)])
            entrances[chosen] = slots.map(entrance, object)
        sites = part.host[events.session].distinct().map(lambda h: self._sites.use(h, now), object)
        histories = objects(part.assigned.histories)[events.session]
        return [histories, addresses, networks, owners, entrances, sites]


def _entrance_keys(hosts: Texts, first_pages: Column) -> Texts:
    pages = Texts(*np.unique(first_pages, return_inverse=True))
    keys = together(hosts, pages).map(lambda at: crc32(at[0].encode(), at[1]), np.int64)
    return Texts(*np.unique(keys % ENTRANCES, return_inverse=True))
