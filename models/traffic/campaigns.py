"""Groups of sessions, and the labels that they earn: campaign, mail proxy or dual stack."""

from enum import IntEnum
from functools import lru_cache
from typing import Literal
from zlib import crc32

from msgspec import Struct, field

from footfall.models.addresses import is_hosting, organisation_of
from footfall.models.time import DAY, HOUR, decay
from footfall.models.traffic.sketches import DistinctCounter
from footfall.models.trimming import trimmed

# What is shared: a user agent, a network, its owner, or the first folder of the path where they
# enter. "pages_of" is a network too, whose assets go to another.
GroupFacet = Literal["agent", "network", "owner", "folder", "pages_of"]
GroupKey = tuple[GroupFacet, str]
Meaning = Literal["campaign", "mail_proxy", "dual_stack"]

# Counts decay by the hour, and an address is forgotten after a day.
HALF_LIFE_SECONDS = 12 * HOUR

# No household has this many addresses, and so many people would have loaded some assets.
MANY_ADDRESSES = 20
# An agent or a folder that few networks share says nothing that those networks do not.
MANY_NETWORKS = 10
# Of sessions, the share of people's below which a label is given. It stays until twice that share,
# or half the addresses, so that it does not flap.
FEW_LOADED = 0.05
# Readers of a newsletter fetch the same images. A harvester's addresses each take others.
RECURRING_SHARE = 0.5
MOST_IMAGES = 64
# Newsletters may be a fortnight apart, and their proxy must be no campaign in between.
MAIL_PROXY_SECONDS = 15 * DAY
# Every worker is sent each change of a label, so its counts are renewed only on moving this far.
MOVED_SHARE = 0.5

# Dual stack: the two halves of one page view are observed within this time of each other.
PAIRING_SECONDS = 10
# The network is marked for this long, which outlasts the close of a usual session.
DUAL_STACK_SECONDS = 2 * HOUR
# More than are observed in that time on most sites. A swarm only pushes its own out.
MOST_WAITING = 256


class GroupLabel(Struct, gc=False):
    """What a group has been found to be, with the counts behind that."""

    meaning: Meaning
    addresses: int  # in the group lately; an estimate
    bare: int  # of their sessions, those that asked for pages and loaded no assets
    loaded: int = field(name="shown")  # those that loaded a page's assets, as a person's would
    browsed: int  # those that also followed a link
    seen: int  # the log's time when these were counted


@lru_cache(1024)
def campaign_name(group: GroupKey, owner: str = "") -> str:
    """Name the actor behind a member. What one owner's networks or servers do is one actor's.

    >>> campaign_name(("network", "192.0.2.0/24"), "AS64496 Example"), campaign_name(("agent", ""))
    ('Example', 'campaign-67f4ab20')
    """
    if owner and (group[0] in ("network", "owner") or is_hosting(owner)):
        return organisation_of(owner)
    return f"campaign-{crc32(' '.join(group).encode()):08x}"


def folder_of(path: str) -> str:
    """Give the first folder of a path.

    >>> folder_of("/calendar/2031/05"), folder_of("/about")
    ('/calendar/', '/')
    """
    return path[: path.find("/", 1) + 1][:100] or "/"


class Observed(IntEnum):
    """What a session was seen to do. The numbers are stored, as bits."""

    BARE = 1  # asked for pages and loaded no assets
    LOADED = 2  # loaded a page's assets, now or on an earlier visit
    BROWSED = 4  # also followed a link
    IMAGES = 8  # fetched only images, with no referer
    STRAY = 16  # fetched the assets of a page that it had not asked for


class Observation(Struct, array_like=True, gc=False, tag=14):
    """Something new about one session, with the groups that it belongs to."""

    time: int
    flags: int
    address: int  # a checksum
    agent: str
    network: str
    folder: str
    first_path: int  # a checksum; if it is STRAY, of the page that its assets are for
    owner: str = ""


class GroupEvidence(Struct, array_like=True, gc=False):
    """Decaying counts of what one group's sessions did."""

    until: int = 0  # it is forgotten then
    hour: int = 0  # to which it has decayed
    bare: float = 0  # sessions, as are the next four
    loaded: float = 0
    browsed: float = 0
    images: float = 0
    recurring: float = 0  # whose image another address had just fetched
    bare_addresses: DistinctCounter = field(default_factory=DistinctCounter)
    bare_networks: DistinctCounter = field(default_factory=DistinctCounter)
    image_addresses: DistinctCounter = field(default_factory=DistinctCounter)
    fetchers: dict[int, int] = {}  # the last address of each recent image, oldest first

    def decay_to(self, time: int) -> None:
        if (hours := time // HOUR - self.hour) <= 0:
            return
        if self.hour:
            left = decay(hours * HOUR, HALF_LIFE_SECONDS)
            self.bare *= left
            self.loaded *= left
            self.browsed *= left
            self.images *= left
            self.recurring *= left
            for counter in self.bare_addresses, self.bare_networks, self.image_addresses:
                counter.forget(time - DAY)
        self.hour += hours

    def add(self, observation: Observation, time: int) -> None:
        self.decay_to(time)
        flags, address = observation.flags, observation.address
        self.loaded += bool(flags & Observed.LOADED)
        self.browsed += bool(flags & Observed.BROWSED)
        if flags & Observed.BARE:
            self.bare += 1
            self.bare_addresses.add(address, time)
            self.bare_networks.add(crc32(observation.network.encode()), time)
        if flags & Observed.IMAGES:
            self.images += 1
            self.image_addresses.add(address, time)
            self.recurring += self.fetchers.pop(observation.first_path, address) != address
            self.fetchers[observation.first_path] = address
            self.fetchers = trimmed(self.fetchers, MOST_IMAGES)

    @property
    def has_many_addresses(self) -> bool:
        return max(self.bare_addresses.size, self.image_addresses.size) >= MANY_ADDRESSES

    def label(self, facet: GroupFacet, old: GroupLabel | None, time: int) -> GroupLabel | None:
        """Give the group's label now. That is `old` itself, unless it has changed."""
        self.decay_to(time)
        was = old.meaning if old else None
        if self._is_mail_proxy():
            return self._relabelled("mail_proxy", self.image_addresses.size, old, time)
        if old and was == "mail_proxy" and time - old.seen < MAIL_PROXY_SECONDS:
            is_shared = self.loaded >= max(MANY_ADDRESSES, 2 * FEW_LOADED * self.images)
            return None if is_shared else old
        if self._is_campaign(facet, slack=2 if was == "campaign" else 1):
            return self._relabelled("campaign", self.bare_addresses.size, old, time)
        return None

    def _is_mail_proxy(self) -> bool:
        return (
            self.image_addresses.size >= MANY_ADDRESSES
            and self.images > self.bare
            and self.loaded < FEW_LOADED * self.images
            and self.recurring >= RECURRING_SHARE * self.images
        )

    def _is_campaign(self, facet: GroupFacet, slack: int) -> bool:
        return (
            slack * self.bare_addresses.size >= MANY_ADDRESSES
            and (facet in ("network", "owner") or slack * self.bare_networks.size >= MANY_NETWORKS)
            and self.loaded < slack * FEW_LOADED * (self.bare + self.loaded)
        )

    def _relabelled(
        self, meaning: Meaning, addresses: int, old: GroupLabel | None, time: int
    ) -> GroupLabel:
        counts = round(self.bare), round(self.loaded), round(self.browsed)
        new = GroupLabel(meaning, addresses, *counts, time)
        if old is None or old.meaning != meaning or time - old.seen >= DAY:
            return new
        before = old.addresses, old.bare, old.loaded, old.browsed
        pairs = zip((addresses, *counts), before, strict=True)
        has_moved = any(abs(now - then) > MOVED_SHARE * min(now, then) + 1 for now, then in pairs)
        return new if has_moved else old


class DualStackPairing(Struct):
    """Pairs a page fetched over one IP version with its assets fetched over the other."""

    waiting: dict[int, tuple[int, str]] = {}  # the time and the network of each, oldest first

    def add(self, new: Observation) -> str | None:
        """Give the network that fetched the page, if this is the other half of a page view."""
        if not new.flags & (Observed.BARE | Observed.STRAY):
            return None
        is_page, is_six = bool(new.flags & Observed.BARE), ":" in new.network
        key = crc32(new.agent.encode(), new.first_path) << 2 | is_page << 1 | is_six
        time, network = self.waiting.pop(key ^ 0b11, (0, ""))
        if abs(new.time - time) <= PAIRING_SECONDS:
            return new.network if is_page else network
        self.waiting.pop(key, None)
        self.waiting[key] = new.time, new.network
        if len(self.waiting) > MOST_WAITING:
            del self.waiting[next(iter(self.waiting))]
        return None
