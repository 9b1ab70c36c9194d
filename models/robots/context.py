"""A session's context: what is remembered of its visitor, address, network, owner and site."""

import re
from functools import lru_cache
from statistics import median_low
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from msgspec import Raw, Struct, field, structs

from footfall.models.columns import Column, Columns, Flags, Floats, Ints, Mask, Objects
from footfall.models.request import Trait
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.probes import HOSTILE
from footfall.models.time import DAY, decay

# Readers are sessions that followed a link. The latest are kept, and a comparison needs a few.
MOST_READERS, FEWEST_READERS = 50, 5
# A trait is usual if this share of the readers has it. The rest come through proxies.
USUAL_SHARE = 0.8

_CHROME = re.compile(r"(?:Chrome|CriOS)/(\d{1,3})\b")
_FIREFOX = re.compile(r"(?:Firefox|FxiOS)/(\d{1,3})\b")
_SAFARI = re.compile(r"Version/(\d{1,2})\b")
# Chrome and Firefox have about this many versions a year, and Safari one.
_VERSIONS_A_YEAR = 12
# Safari went from 18 to 26.
_SKIPPED = range(19, 26)

# A network's counts halve in this time, so that it can change hands.
HALF_LIFE_SECONDS = 14 * DAY
# An address may pass to someone else, so its probes count against it only this long.
PROBE_SECONDS = DAY
MOST_AGENTS = 8


@lru_cache(1 << 14)
def browser_of(user_agent: str | None) -> tuple[str, float]:
    """Give a browser's family, or "", and its version as a number that grows by one a year.

    >>> browser_of("Chrome/120.0 Safari/537.36"), browser_of("Version/26.1 Safari/605")
    (('chrome', 10.0), ('safari', 19))
    """
    for family, pattern in ("chrome", _CHROME), ("firefox", _FIREFOX):
        if found := pattern.search(user_agent or ""):
            return family, int(found[1]) / _VERSIONS_A_YEAR
    if found := _SAFARI.search(user_agent or ""):
        return "safari", int(found[1]) - len(_SKIPPED) * (int(found[1]) in range(_SKIPPED.stop, 99))
    return "", 0


class Browsers(Struct, array_like=True, gc=False):
    """The browsers of a site's latest readers."""

    readers: list[tuple[str, float, int]] = []  # family, version and traits
    versions: dict[str, float] = {}  # the median of each family
    traits: int = 0  # the usual ones

    def add(self, user_agent: str | None, traits: int) -> None:
        family, version = browser_of(user_agent)
        readers = self.readers = [*self.readers[1 - MOST_READERS :], (family, version, traits)]
        versions = [version for name, version, _ in readers if name == family]
        if family and len(versions) >= FEWEST_READERS:
            self.versions[family] = median_low(versions)
        least = max(FEWEST_READERS, USUAL_SHARE * len(readers))
        self.traits = sum(t for t in Trait if sum(bool(t & has) for *_, has in readers) >= least)


class Visit(NamedTuple):
    """What is remembered of a closed session."""

    time: int
    pages: int
    entry: int  # a checksum of its first page
    loaded: bool
    browsed: bool
    followed: bool
    is_bare: bool  # it was sent its pages in full, and loaded no assets
    robots_txt: bool
    images: int
    is_lone: bool  # one page, below the top level, that it came to by no link
    burst: int  # its styles and scripts, if it loaded a page and had none of them cached
    traits: int

    @staticmethod
    def columns(b: Behaviour) -> tuple[Column, ...]:
        """Give the fields of each row's Visit, as columns."""
        is_lone = (b.distinct_pages == 1) & (b.entered_by_link == 0) & (b.depths >= 2 * b.hits)
        is_bare = (b.pages > 0) & ~(b.is_revalidating | b.loaded_assets)
        return (
            *(b.latest, b.pages, b.first_page, b.loaded_assets, b.browsed),
            *(b.followed_links > 0, is_bare, b.robots_txt > 0, b.images - b.repeats, is_lone),
            *(b.burst, b.traits),
        )


class History(Struct, array_like=True, gc=False):
    """What is remembered of a visitor between sessions. Add new fields at the end."""

    loaded: int = 0  # sessions that loaded a page's assets
    bare: int = 0  # sessions that viewed a page and did not
    browsed: bool = False
    robots_txt: bool = False
    pageless: int = 0  # sessions that viewed none
    entry: int = -1  # a checksum of the page on which its last visit began
    unlabelled: tuple[bytes, ...] = ()  # snapshots that wait for proof of a person
    followed: int = 0  # sessions that followed a link from one of their pages
    images: int = 0  # fetched in sessions that viewed no page

    def add(self, visit: Visit) -> None:
        self.loaded += visit.loaded
        self.browsed |= visit.browsed
        self.robots_txt |= visit.robots_txt
        self.followed += visit.followed
        if visit.pages:
            self.entry, self.bare = visit.entry, self.bare + visit.is_bare
        else:
            self.pageless, self.images = self.pageless + 1, self.images + visit.images


class Network(Struct, array_like=True, gc=False):
    """Counts of the closed sessions of a network, or of all networks of one owner.

    They rest on behaviour alone, never on a name or a verdict. Add new fields at the end.
    """

    until: int = 0  # when it is forgotten
    time: int = 0
    sessions: float = 0
    bare: float = 0  # viewed a page and loaded no assets
    loaded: float = 0
    browsed: float = 0
    lone: float = 0
    burst: int = 0  # of the last session that had one
    same_bursts: int = 0  # how many in a row had it, with nobody browsing in between

    def add(self, visit: Visit) -> None:
        kept, viewed = decay(visit.time - self.time, HALF_LIFE_SECONDS), visit.pages > 0
        self.time = max(visit.time, self.time)
        self.sessions = self.sessions * kept + 1
        self.bare = self.bare * kept + visit.is_bare
        self.loaded = self.loaded * kept + (viewed and visit.loaded)
        self.browsed = self.browsed * kept + visit.browsed
        self.lone = self.lone * kept + visit.is_lone
        if visit.burst or visit.browsed:
            self.same_bursts = 1 + self.same_bursts * (visit.burst == self.burst)
            self.burst = visit.burst


class Address(Struct, array_like=True, gc=False):
    """The recent probes and user agents of one address."""

    until: int = 0  # when it is forgotten
    probes: int = 0  # their weight
    probed: int = 0  # the time of the last
    agents: tuple[int, ...] = ()  # checksums of its latest user agents
    spare: int = 0  # unused; it holds its place in the array
    old_verdicts: Raw = Raw(b"\x90")  # only a migration reads them, and they go with the address

    def probes_at(self, time: int) -> int:
        """Give the weight of its probes that still count."""
        return self.probes if time - self.probed < PROBE_SECONDS else 0

    def probe(self, time: int, weight: int) -> None:
        self.probes, self.probed = self.probes_at(time) + weight, max(time, self.probed)

    def add_agent(self, user_agent: str) -> None:
        if (agent := crc32(user_agent.encode())) not in self.agents:
            self.agents = (*self.agents[1 - MOST_AGENTS :], agent)


class EntryPage(Struct, array_like=True, gc=False):
    """Decaying counts of the sessions that began on one page."""

    sessions: float = 0
    people: float = 0  # those that loaded a page's assets, then or earlier

    def add(self, loaded: bool) -> None:
        self.sessions = 0.99 * self.sessions + 1
        self.people = 0.99 * self.people + loaded


class Host(Struct, array_like=True, gc=False):
    """What a site's readers are like, and so whether its assets reach this log."""

    until: int = 0  # when it is forgotten
    has_served: bool = False  # a page's assets, or any style or script
    # Of the latest sessions that followed a link after time to read: whether each loaded assets.
    readers: list[bool] = []
    last_reader: str = ""
    browsers: Browsers = field(default_factory=Browsers)

    @property
    def serves_assets(self) -> bool:
        """Whether its assets reach the log, and are not on a CDN.

        Scrapers forge referers too, so a tenth of the readers is enough. Editors are fewer.
        """
        if len(self.readers) < 10:
            return self.has_served
        return 10 * self.readers.count(True) >= len(self.readers)

    def add_reader(self, network: str, user_agent: str | None, visit: Visit) -> None:
        """Count a session that followed a link, unless the last was from the same network."""
        if network != self.last_reader:
            self.readers, self.last_reader = [*self.readers[-99:], visit.loaded], network
            if visit.loaded or not self.serves_assets:
                self.browsers.add(user_agent, visit.traits)


class StoredContext(Columns):
    """The stored counts at the time of each verdict. A prefix names the record they come from."""

    usual_version: Floats  # of the site's readers with that browser; 0 if unknown
    usual_traits: Ints
    entry_people: Floats
    entry_sessions: Floats
    earlier_loaded: Ints
    earlier_bare: Ints
    earlier_browsed: Flags
    earlier_robots_txt: Flags
    earlier_pageless: Ints
    earlier_entry: Ints
    earlier_followed: Ints
    earlier_images: Ints
    address_probes: Ints
    address_agents: Ints
    network_sessions: Floats
    network_bare: Floats
    network_loaded: Floats
    network_browsed: Floats
    network_burst: Ints
    network_same_bursts: Ints
    owner_loaded: Floats
    owner_browsed: Floats
    owner_lone: Floats
    owner_burst: Ints
    owner_same_bursts: Ints


class SessionContext(StoredContext):
    """All that bears on a verdict besides the session's own behaviour, a row for each verdict."""

    final: Flags
    has_waited: Flags  # for some seconds after a page, so that its assets are due
    claim: Ints  # a Claim
    crawler: Objects  # the name of the one that its user agent names, or None
    crawler_kind: Objects
    identity: Objects  # whether it is that crawler
    listed: Objects  # "allow", "deny" or None
    corrected: Objects  # the verdict that the operator has given it, or None
    is_challenging: Flags  # whether its site challenges visitors
    is_mail_proxy: Flags  # whether its user agent is that of one, as far as the traffic tells
    campaign: Objects  # the group key of a campaign that it may belong to, or None
    campaign_addresses: Ints  # of that campaign; 0 if only a folder ties the session to it
    campaign_people: Floats  # its sessions that loaded assets, for each that did not
    campaign_browsed: Flags  # whether any of those has followed a link too
    serves_assets: Flags  # whether its site's assets reach the log, under its address
    is_hosted: Flags  # whether its network's owner is a hosting provider
    version: Floats  # of its browser, in years; 0 if it claims none

    @property
    def is_beside_scanner(self) -> Mask:
        """Whether its address has probed for secret files or admin pages."""
        return (self.address_probes >= HOSTILE) & (self.identity != "verified")

    def without_assets(self) -> Self:
        """Copy it as if its visitor and its network had never loaded an asset."""
        none = np.zeros(len(self), np.int64)
        return structs.replace(
            self,
            earlier_bare=self.earlier_bare + self.earlier_loaded,
            earlier_loaded=none,
            earlier_browsed=none > 0,
            network_bare=self.network_bare + self.network_loaded,
            network_loaded=none,
            network_browsed=none,
        )
