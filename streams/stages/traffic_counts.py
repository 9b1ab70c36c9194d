"""What the visitors stage counts for the traffic stage: each minute's load, and newcomers."""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Columns, Flags, Ints, Objects, previous, rows_of
from footfall.models.defence.scopes import Newcomer
from footfall.models.defence.swarms import SPAN_SECONDS, WINDOW_SECONDS, Window
from footfall.models.robots.agents import Claim
from footfall.models.robots.cases import FEW_PEOPLE, Cases
from footfall.models.robots.reputation import LONGEST_AGENT
from footfall.models.time import MINUTE
from footfall.models.traffic.campaigns import GroupKey, campaign_name
from footfall.models.traffic.minutes import HALF, Minute, Role
from footfall.streams.stages.events import CHECK, REVIEW, Events, Part
from footfall.streams.state.store import Store

# Newcomers sampled per window. A minute's samples show a swarm's agents, networks and folders.
SAMPLE = 50


class _OpenMinutes(Struct):
    minutes: dict[int, Minute] = {}


class Minutes:
    """Sums the load of robots, suspects and people in each open minute."""

    def __init__(self, store: Store) -> None:
        self.open = store.cell("minutes.v2", _OpenMinutes).minutes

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
        """Take out the minutes that have ended by `until`."""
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
            self.open[start].add_names(named[first:end])


def running_roles(part: Part, events: Events, roles: Column) -> tuple[Column, Column]:
    """Give each row's role, and the role before its request. Update the stored ones.

    `roles` has the role that each event gives its session, or -1.
    """
    events, roles = events[roles >= 0], roles[roles >= 0]
    scan, rows, stored = part.scan, part.rows(events), part.stored("role")
    own, after = np.full((2, len(scan.items)), -1)
    after[scan.heads] = stored
    after[rows] = roles
    is_own = events.kind < REVIEW  # caused by the request itself
    own[rows[is_own]] = roles[is_own]
    after = scan.last(after[scan.heads], after, after >= 0)
    changed = np.flatnonzero(after[scan.tails] != stored)
    for number, role in rows_of(changed, after[scan.tails[changed]]):
        part.sessions[number].role = role
    return np.where(own >= 0, own, previous(after)), previous(after)


class _OpenWindow(Struct):
    window: Window | None = None


class _Arrivals(Columns):
    position: Ints  # in the part, as an event's
    time: Ints
    session: Ints
    is_person: Flags
    is_stranger: Flags
    is_doubtful: Flags
    campaign: Objects


class Newcomers:
    """Counts new visitors in windows of some seconds, for the scopes, and samples the suspects."""

    def __init__(self, store: Store) -> None:
        self._open = store.cell("newcomers", _OpenWindow)

    def add(self, part: Part, events: Events, cases: Cases) -> list[Window]:
        """Count a part's newcomers. `events` are those of the `cases`. Gives the ended windows."""
        found = _Arrivals.joined([_reviewed(events, cases), _refused(part)])
        found = found[found.position.argsort(kind="stable")]
        starts = found.time // WINDOW_SECONDS * WINDOW_SECONDS
        edges = np.flatnonzero(np.diff(starts, prepend=-1, append=-1)).tolist()
        people, strangers = (
            np.append(0, each.cumsum()).tolist() for each in (found.is_person, found.is_stranger)
        )
        columns = found.session, found.is_doubtful, found.is_stranger, found.campaign
        rows = list(rows_of(found.is_person, *columns))
        ended = []
        for first, end in pairwise(edges):
            if (window := self._open.window) is None or window.start != starts[first]:
                ended += [window] if window else []
                window = self._open.window = Window(int(starts[first]))
            window.people += people[end] - people[first]
            window.strangers += strangers[end] - strangers[first]
            for is_person, *row in rows[first:end]:
                if len(window.sample) == SAMPLE:
                    break
                if not is_person:
                    window.sample.append(_newcomer(part, *row))
        clock = part.assigned.clock if part.assigned.is_whole else 0
        if (window := self._open.window) and clock >= window.start + WINDOW_SECONDS:
            self._open.window = None
            ended.append(window)
        return ended


def _reviewed(events: Events, s: Cases) -> _Arrivals:
    """Find the visitors whose assets were due by now, and those who lie about their name."""
    b, c = s.b, s.c
    has_asked, is_review = b.page_requests + b.refusals > 0, events.kind == REVIEW
    is_person = s.has_loaded_assets | (b.passes > 0) | (b.followed_links > 0)
    is_person |= c.listed == "allow"
    is_bare = (c.serves_assets | (b.refusals > 0)) & (b.referred_assets == 0)
    is_bare &= ~(is_person | b.is_signed_in | b.is_revalidating)
    is_stranger = is_review & is_bare & s.claims(Claim.BROWSER, Claim.NOTHING)
    is_impostor = (c.identity == "impostor") & (c.crawler_kind != "link_preview")
    is_stranger |= is_impostor & (events.kind == CHECK) & (b.requests == 1)
    is_person &= is_review & ~is_stranger
    campaign = c.campaign.copy()
    campaign[c.campaign_people >= 2 * FEW_PEOPLE] = None
    is_doubtful = (b.entered_by_link > 0) | (b.referred_refusals > 0) | c.campaign_browsed
    found = _Arrivals(
        events.position, events.due, events.session, is_person, is_stranger, is_doubtful, campaign
    )
    return found[has_asked & (is_person | is_stranger)]


def _refused(part: Part) -> _Arrivals:
    """Find the visitors that nginx keeps refusing, once a span each. They get no review."""
    b, scan = part.running, part.scan
    is_later = b.latest // SPAN_SECONDS > previous(b.latest) // SPAN_SECONDS
    is_again = (previous(b.requests) > 0) | part.is_declared[scan.groups]
    is_refused = scan.is_item & (b.refusals > previous(b.refusals)) & (b.passes == 0)
    is_refused &= ~(b.loaded_assets | b.is_signed_in)
    rows = np.flatnonzero(is_refused & is_later & is_again)
    places, sessions = scan.items[rows], scan.groups[rows]
    no: Column = np.zeros(len(rows), bool)
    columns = (
        no,
        ~part.is_declared[sessions],
        b.referred_refusals[rows] > 0,
        np.full(len(rows), None),
    )
    return _Arrivals(places + 1, part.requests.clock[places], sessions, *columns)


def _newcomer(
    part: Part, number: int, is_doubtful: bool, is_stranger: bool, group: GroupKey | None
) -> Newcomer:
    session = part.sessions[number]
    agent, network = (session.user_agent or "")[: LONGEST_AGENT + 1], network_of(session.client)
    who = agent, network, session.folder, is_doubtful, is_stranger
    match group:
        case ("agent" | "network" | "folder" as facet, _):
            return Newcomer(*who, facet, campaign_name(group, session.owner * (facet == "network")))
    return Newcomer(*who)
