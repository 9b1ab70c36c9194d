"""What is remembered of each session's visitor, address, network, owner, first page and site."""

from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Texts, objects, rows_of, together
from footfall.models.robots.agents import Claim, claim_of
from footfall.models.robots.browsers import browser_of
from footfall.models.robots.context import Address, Entrance, Host, Network, Recalled, Visit
from footfall.streams.stages.events import CLOSE, PROBE, Events, Part
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable

# Swarms bring new addresses without end, and homes change theirs, so those are kept the shortest.
ADDRESS_DAYS = 7
NETWORK_DAYS = SITE_DAYS = 30
# Pages share this many counters, which bounds them on a site with endless URLs.
ENTRANCES = 1 << 16

_UNVISITED = Entrance()


def _getter(prefix: str) -> "attrgetter[tuple[Any, ...]]":
    """Get the attributes that the fields of Recalled with this prefix are named after."""
    fields = (name for name in Recalled.__struct_fields__ if name.startswith(prefix))
    return attrgetter(*(name.removeprefix(prefix) for name in fields))


_of_entry, _of_history, _of_network, _of_owner = map(
    _getter, ("entry_", "earlier_", "network_", "owner_")
)


class Recollection(NamedTuple):
    was_loaded: Column  # for each event: whether its visitor had loaded assets on an earlier visit
    shows_assets: Column  # likewise, of its site
    cases: Recalled


class Memory:
    def __init__(self, store: Store, most_entries: int) -> None:
        self._most = most_entries
        self._addresses = IdleTable(store, "addresses", Address, ADDRESS_DAYS)
        self._networks = IdleTable(store, "networks", Network, NETWORK_DAYS)
        self._owners = IdleTable(store, "owners", Network, NETWORK_DAYS)
        self._sites = IdleTable(store, "sites", Host, SITE_DAYS)
        self._entrances = store.table("entrances", int, Entrance)
        self._entrances.most_cached = 2 * ENTRANCES

    def expire(self, watermark: int) -> None:
        for table in self._addresses, self._networks, self._owners, self._sites:
            table.expire(watermark, self._most)

    def recall(self, part: Part, events: Events, now: int) -> Recollection:
        """Go through the events in order. Probes and closes add to the counts on the way."""
        b, rows = part.running, part.rows(events)
        is_close, visits = events.kind == CLOSE, np.full(len(events), None)
        closing = rows_of(*[column[rows[is_close]] for column in Visit.columns(b)])
        visits[is_close] = objects(map(Visit._make, closing))
        families = part.user_agent[events.session].recode(lambda agent: browser_of(agent)[0])
        has_served = b.loaded_assets | (b.styles + b.scripts > b.client_errors)
        facts = events.kind, events.session, events.value, events.is_case, b.latest[rows]
        entries = self._entries(part, events, now)

        was_loaded, shows_assets, recalled = list[bool](), list[bool](), list[float]()
        shows = {id(site): site.shows_assets for site in entries[-1].tolist()}
        for (
            (kind, number, value, is_case, time, is_served, family, visit),
            (history, address, network, owner, entrance, site),
        ) in zip(
            rows_of(*facts, has_served[rows], families, visits), rows_of(*entries), strict=True
        ):
            if is_served and not site.has_served:
                site.has_served = True
                shows[id(site)] = site.shows_assets
            was_loaded.append(history.loaded > 0)
            shows_assets.append(shows[id(site)])
            if kind == PROBE:
                address.probe(time, value)
            if is_case:  # one flat list is much quicker than a row for each
                recalled += (site.browsers.versions.get(family, 0), site.browsers.traits)
                recalled += _of_entry(entrance) + _of_history(history)
                recalled += (address.probes and address.probes_at(time), len(address.agents))
                recalled += _of_network(network) + _of_owner(owner)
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
        dtypes = Recalled.dtypes()
        table = np.fromiter(recalled, np.float64, len(recalled)).reshape(-1, len(dtypes))
        cases = Recalled(*map(np.ndarray.astype, table.T, dtypes))
        return Recollection(np.array(was_loaded, bool), np.array(shows_assets, bool), cases)

    def _entries(self, part: Part, events: Events, now: int) -> list[Column]:
        """Give each event's history, address, network, owner, entrance and site, if it needs them.

        What closes and probes change is taken first, so that other events read the same objects.
        """
        addresses, networks, owners, entrances = np.full((4, len(events)), None)
        tables: list[Any] = [self._addresses, self._networks, self._owners]
        changes = (events.kind == CLOSE) | (events.kind == PROBE)
        for chosen, take, entrance in [
            (changes, IdleTable.use, self._use_entrance),
            (events.is_case & ~changes, IdleTable.read, self._read_entrance),
        ]:
            own = events[chosen]
            clients = part.client[own.session].distinct()
            names = clients, clients.recode(network_of), part.owner[own.session]
            for column, table, keys in zip(
                (addresses, networks, owners), tables, names, strict=True
            ):
                column[chosen] = keys.map(partial(take, table, time=now), object)
            first_pages = part.running.first_page[part.rows(own)]
            entrances[chosen] = _entrance_keys(part.host[own.session], first_pages).map(
                entrance, object
            )
        sites = part.host[events.session].distinct().map(lambda h: self._sites.use(h, now), object)
        histories = objects(part.given.histories)[events.session]
        return [histories, addresses, networks, owners, entrances, sites]

    def _use_entrance(self, key: int) -> Entrance:
        return self._entrances.ensure(key, Entrance)

    def _read_entrance(self, key: int) -> Entrance:
        return self._entrances.peek(key) or _UNVISITED


def _entrance_keys(hosts: Texts, first_pages: Column) -> Texts:
    pages = Texts(*np.unique(first_pages, return_inverse=True))
    keys = together(hosts, pages).map(lambda at: crc32(at[0].encode(), at[1]), np.int64)
    return Texts(*np.unique(keys % ENTRANCES, return_inverse=True))
