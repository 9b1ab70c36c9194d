"""What the sessions of one group did lately, and whether that earns the group a label."""

from enum import IntEnum
from typing import Literal
from zlib import crc32

from msgspec import Struct, field

from footfall.models.time import DAY, HOUR, decay
from footfall.models.traffic.campaigns import Facet, Label
from footfall.models.traffic.distinct import DistinctCounter
from footfall.models.trimming import trimmed

# Counts fade by the hour, and an address is forgotten after a day.
HALF_LIFE_SECONDS = 12 * HOUR

# No household has this many addresses, and so many people would have shown some page.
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


class Look(IntEnum):
    """What a session was seen to do. The numbers are stored, as bits."""

    BARE = 1  # asked for pages and loaded no assets
    LOADED = 2  # loaded a page's assets, now or on an earlier visit
    BROWSED = 4  # also followed a link
    IMAGES = 8  # fetched only images, with no referer
    STRAY = 16  # fetched the assets of a page that it had not asked for


class Observation(Struct, array_like=True, gc=False, tag=14):
    """Something new about one session, with the groups that it belongs to."""

    time: int
    looks: int
    address: int  # a checksum
    agent: str
    network: str
    folder: str
    first_path: int  # a checksum; if it is STRAY, of the page that its assets are for
    owner: str = ""


class Evidence(Struct, array_like=True, gc=False):
    until: int = 0  # it is forgotten then
    hour: int = 0  # to which it has faded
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
        looks, address = observation.looks, observation.address
        self.loaded += bool(looks & Look.LOADED)
        self.browsed += bool(looks & Look.BROWSED)
        if looks & Look.BARE:
            self.bare += 1
            self.bare_addresses.add(address, time)
            self.bare_networks.add(crc32(observation.network.encode()), time)
        if looks & Look.IMAGES:
            self.images += 1
            self.image_addresses.add(address, time)
            self.recurring += self.fetchers.pop(observation.first_path, address) != address
            self.fetchers[observation.first_path] = address
            self.fetchers = trimmed(self.fetchers, MOST_IMAGES)

    @property
    def has_many_addresses(self) -> bool:
        return max(self.bare_addresses.size, self.image_addresses.size) >= MANY_ADDRESSES

    def label(self, facet: Facet, old: Label | None, time: int) -> Label | None:
        """What the group means now. That is `old` itself, unless it has changed."""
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

    def _is_campaign(self, facet: Facet, slack: int) -> bool:
        return (
            slack * self.bare_addresses.size >= MANY_ADDRESSES
            and (facet in ("network", "owner") or slack * self.bare_networks.size >= MANY_NETWORKS)
            and self.loaded < slack * FEW_LOADED * (self.bare + self.loaded)
        )

    def _relabelled(
        self,
        meaning: Literal["campaign", "mail_proxy"],
        addresses: int,
        old: Label | None,
        time: int,
    ) -> Label:
        counts = round(self.bare), round(self.loaded), round(self.browsed)
        new = Label(meaning, addresses, *counts, time)
        if old is None or old.meaning != meaning or time - old.seen >= DAY:
            return new
        before = old.addresses, old.bare, old.loaded, old.browsed
        pairs = zip((addresses, *counts), before, strict=True)
        has_moved = any(abs(now - then) > MOVED_SHARE * min(now, then) + 1 for now, then in pairs)
        return new if has_moved else old
