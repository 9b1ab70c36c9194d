"""Summing up each minute's requests on arrival, for the traffic stage."""

import numpy as np
from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.columns import Column, previous, rows_of
from footfall.models.robots.agents import crawler_of, is_declared
from footfall.models.time import MINUTE
from footfall.models.traffic.minutes import HALF, Minute, Role
from footfall.streams.stages.events import REVIEW, Events, Part
from footfall.streams.state.store import Store


class _Open(Struct):
    minutes: dict[int, Minute] = {}


class Minutes:
    def __init__(self, store: Store) -> None:
        self.open = store.cell("minutes.v2", _Open).minutes

    def add(self, part: Part, role: Column, earlier_role: Column) -> None:
        """Count a part's requests, each under the role that `running_roles` gives its row."""
        if not len(part.requests):
            return
        b, r = part.running, part.grouped
        counts = part.scan.is_item & (r.time >= r.watermark) & ~r.is_implied
        loaded, had_loaded = b.loaded_assets, previous(b.loaded_assets)
        is_bare = (b.page_requests > 0) & ~loaded & ~b.is_signed_in
        is_robot = counts & (role == Role.ROBOT)
        is_suspect = counts & (role == Role.SUSPECT) & is_bare
        # A person's first requests look like a suspect's, and are taken back when assets follow.
        is_cleared = counts & (earlier_role == Role.SUSPECT) & previous(is_bare)
        is_cleared &= loaded | (role == Role.PERSON)
        is_cleared &= r.time // HALF == b.start // HALF
        was_counted = (earlier_role == Role.PERSON) | had_loaded
        was_counted &= previous(b.latest) // MINUTE >= r.time // MINUTE
        is_person = counts & ~is_robot & ((role == Role.PERSON) | loaded) & ~was_counted
        terms = [
            is_robot,
            is_robot * r.size,
            is_suspect - is_cleared * previous(b.requests - b.assets_before_page),
            is_suspect * r.size - is_cleared * previous(b.sent),
            is_person,
        ]
        rows = np.flatnonzero(counts)
        rows = rows[np.lexsort((part.scan.items[rows], r.time[rows] // HALF))]
        halves, firsts = np.unique(r.time[rows] // HALF * HALF, return_index=True)
        sums = (np.add.reduceat(term[rows], firsts, dtype=np.int64).tolist() for term in terms)
        for half, *loads in zip(halves.tolist(), *sums, strict=True):
            start = half - half % MINUTE
            minute = self.open.get(start) or self.open.setdefault(start, Minute(start))
            minute.add(half % MINUTE // HALF, *loads)
        self._name(part, np.flatnonzero(is_robot | is_suspect), is_suspect)

    def close(self, until: int) -> list[Minute]:
        """The minutes that have ended by `until`."""
        ended = [start for start in sorted(self.open) if start + MINUTE <= until]
        return [self.open.pop(start).close() for start in ended]

    def _name(self, part: Part, rows: Column, is_suspect: Column) -> None:
        """Note who and what is behind the robots' and the suspects' requests."""
        r, places = part.requests, part.scan.items[rows]
        order = np.lexsort((places, r.time[places] // MINUTE))
        places, is_suspect = places[order], is_suspect[rows[order]]
        starts, firsts = np.unique(r.time[places] // MINUTE * MINUTE, return_index=True)
        agents = r.user_agent[places].recode(lambda agent: agent or "")
        networks = r.client[places].recode(network_of)
        paths, owners, sizes = r.path[places], r.owner[places], r.size[places]
        named = list(rows_of(agents, networks, paths, owners, sizes, is_suspect))
        ends = [*firsts.tolist(), len(named)]
        for start, first, end in zip(starts.tolist(), ends, ends[1:], strict=False):
            self.open[start].name(named[first:end])


def crawler_name(agent: str) -> str:
    """Give the name of the crawler that a user agent declares, or an empty one."""
    crawler = crawler_of(agent) if is_declared(agent) else None
    return crawler.name if crawler else ""


def running_roles(part: Part, events: Events, roles: Column) -> tuple[Column, Column]:
    """Give each row's role, and the role before its request. Update the stored ones.

    `roles` has the role that each event gives its session, or -1.
    """
    events, roles = events[roles >= 0], roles[roles >= 0]
    scan, rows, stored = part.scan, part.rows(events), part.stored("role")
    own, after = np.full((2, len(scan.items)), -1)
    after[scan.heads] = stored
    after[rows] = roles
    is_own = events.kind < REVIEW  # the request's own doing
    own[rows[is_own]] = roles[is_own]
    after = scan.last(after[scan.heads], after, after >= 0)
    changed = np.flatnonzero(after[scan.tails] != stored)
    for number, role in rows_of(changed, after[scan.tails[changed]]):
        part.sessions[number].role = role
    return np.where(own >= 0, own, previous(after)), previous(after)
