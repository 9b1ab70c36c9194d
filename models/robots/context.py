"""What is known beyond a session: of its visitor, address, network, first page and site."""

from zlib import crc32

from msgspec import Raw, Struct

from footfall.models.columns import Columns, Flags, Floats, Ints, Mask, Objects
from footfall.models.robots.probes import HOSTILE
from footfall.models.time import DAY, decay

# A network's counts halve in this time, so that it can change hands.
HALF_LIFE_SECONDS = 14 * DAY
# An address may pass to someone else, so its probes count against it only this long.
PROBE_SECONDS = DAY
MOST_AGENTS = 8


class History(Struct, array_like=True, gc=False):
    """What is remembered of a visitor between sessions. Add new fields at the end."""

    loaded: int = 0  # sessions that loaded a page's assets
    bare: int = 0  # sessions that viewed a page and did not
    browsed: bool = False
    robots_txt: bool = False
    pageless: int = 0  # sessions that viewed none
    entry: int = -1  # a checksum of the page on which its last visit began
    unlabelled: tuple[bytes, ...] = ()  # snapshots that wait for proof of a person

    def add(self, entry: int | None, loaded: bool, browsed: bool, robots_txt: bool) -> None:
        """Count a closed session. `entry` is None if it viewed no page."""
        self.loaded += loaded
        self.browsed |= browsed
        self.robots_txt |= robots_txt
        if entry is None:
            self.pageless += 1
        else:
            self.entry, self.bare = entry, self.bare + (not loaded)


class Network(Struct, array_like=True, gc=False):
    """Counts of its closed sessions. They rest on behaviour alone, never on a name or a verdict."""

    until: int = 0  # when it is forgotten
    time: int = 0
    sessions: float = 0
    bare: float = 0  # viewed a page and loaded no assets
    loaded: float = 0
    browsed: float = 0

    def add(self, time: int, viewed: bool, loaded: bool, browsed: bool) -> None:
        kept = decay(time - self.time, HALF_LIFE_SECONDS)
        self.time = max(time, self.time)
        self.sessions = self.sessions * kept + 1
        self.bare = self.bare * kept + (viewed and not loaded)
        self.loaded = self.loaded * kept + (viewed and loaded)
        self.browsed = self.browsed * kept + browsed


class Address(Struct, array_like=True, gc=False):
    until: int = 0  # when it is forgotten
    probes: int = 0  # their weight
    probed: int = 0  # the time of the last
    agents: tuple[int, ...] = ()  # checksums of its latest user agents
    spare: int = 0
    old_verdicts: Raw = Raw(b"\x90")  # only a migration reads them, and they go with the address

    def probes_at(self, time: int) -> int:
        return self.probes if time - self.probed < PROBE_SECONDS else 0

    def probe(self, time: int, weight: int) -> None:
        self.probes, self.probed = self.probes_at(time) + weight, max(time, self.probed)

    def show(self, user_agent: str) -> None:
        if (agent := crc32(user_agent.encode())) not in self.agents:
            self.agents = (*self.agents[1 - MOST_AGENTS :], agent)


class Entrance(Struct, array_like=True, gc=False):
    """The latest sessions that began on one page."""

    sessions: float = 0
    people: float = 0  # those that loaded a page's assets, then or earlier

    def add(self, loaded: bool) -> None:
        self.sessions = 0.99 * self.sessions + 1
        self.people = 0.99 * self.people + loaded


class Host(Struct, array_like=True, gc=False):
    """Whether a site's assets reach this log. If not, their absence says nothing of a visitor."""

    until: int = 0  # when it is forgotten
    has_loaded: bool = False
    # Of the latest sessions that followed a link after time to read: whether each loaded assets.
    readers: list[bool] = []
    last_reader: str = ""

    @property
    def shows_assets(self) -> bool:
        """Scrapers forge referers too, so a fifth is enough. An editor's own pages are less."""
        if len(self.readers) < 10:
            return self.has_loaded
        return 5 * self.readers.count(True) >= len(self.readers)

    def add_reader(self, network: str, loaded: bool) -> None:
        if network != self.last_reader:
            self.readers, self.last_reader = [*self.readers[-99:], loaded], network


class SessionContext(Columns):
    """All that bears on a verdict besides the session's own behaviour, a row for each verdict."""

    final: Flags
    claim: Ints  # a Claim
    crawler: Objects  # the name of the one that its user agent names, or None
    crawler_kind: Objects
    identity: Objects  # whether it is that crawler
    listed: Objects  # "allow", "deny" or None
    is_mail_proxy: Flags  # whether its user agent is that of one, as far as the traffic tells
    campaign: Objects  # the group key of a campaign that it may belong to, or None
    campaign_addresses: Ints  # of that campaign; 0 if only a folder ties the session to it
    shows_assets: Flags  # whether its site's assets reach the log
    people_at_entry: Floats  # their share of the sessions that began on its first page
    earlier_loaded: Ints
    earlier_bare: Ints
    earlier_browsed: Flags
    earlier_robots_txt: Flags
    earlier_pageless: Ints
    earlier_entry: Ints
    address_probes: Ints
    address_agents: Ints
    network_sessions: Floats
    network_bare: Floats
    network_loaded: Floats
    network_browsed: Floats

    @property
    def is_beside_scanner(self) -> Mask:
        """Whether its address has asked for secret files or ways in."""
        return (self.address_probes >= HOSTILE) & (self.identity != "verified")
