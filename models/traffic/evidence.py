"""What the sessions with one signature did lately, and whether that is a sign."""

from typing import Literal
from zlib import crc32

from msgspec import Struct, field

from footfall.models.clock import DAY, HOUR
from footfall.models.traffic.crowds import Crowd
from footfall.models.traffic.minutes import Look, Sighting
from footfall.models.traffic.signs import Facet, Sign

# Counts fade by the hour, and an address is forgotten after a day.
HALF_LIFE_SECONDS = 12 * HOUR

# No household has this many addresses, and so many people would have shown some page.
MANY_ADDRESSES = 20
# An agent or a folder that few networks share says nothing that those networks do not.
MANY_NETWORKS = 10
# Of sessions, the share of people's below which a sign is given. It stays until twice that share,
# or half the addresses, so that it does not flap.
FEW_SHOWN = 0.05
# Readers of a newsletter fetch the same images. A harvester's addresses each take others.
RECURRING_SHARE = 0.5
MOST_IMAGES = 64
# Newsletters may be a fortnight apart, and their proxy must be no campaign in between.
MAIL_PROXY_SECONDS = 15 * DAY
# Every worker is sent each change of a sign, so its counts are renewed only on moving this far.
MOVED_SHARE = 0.5


class Evidence(Struct, array_like=True, gc=False):
    until: int = 0  # it is forgotten then
    hour: int = 0  # to which it has faded
    bare: float = 0  # sessions, as are the next four
    shown: float = 0
    browsed: float = 0
    images: float = 0
    recurring: float = 0  # whose image another address had just fetched
    bare_addresses: Crowd = field(default_factory=Crowd)
    bare_networks: Crowd = field(default_factory=Crowd)
    image_addresses: Crowd = field(default_factory=Crowd)
    fetchers: dict[int, int] = {}  # the last address of each recent image, oldest first

    def fade(self, time: int) -> None:
        if (hours := time // HOUR - self.hour) <= 0:
            return
        if self.hour:
            left = 0.5 ** (hours * HOUR / HALF_LIFE_SECONDS)
            self.bare *= left
            self.shown *= left
            self.browsed *= left
            self.images *= left
            self.recurring *= left
            for crowd in self.bare_addresses, self.bare_networks, self.image_addresses:
                crowd.forget(time - DAY)
        self.hour += hours

    def add(self, sighting: Sighting, time: int) -> None:
        self.fade(time)
        look, address = sighting.look, sighting.address
        if look is Look.BARE:
            self.bare += 1
            self.bare_addresses.add(address, time)
            self.bare_networks.add(crc32(sighting.network.encode()), time)
        elif look is Look.SHOWN:
            self.shown += 1
        elif look is Look.BROWSED:
            self.browsed += 1
        else:
            self.images += 1
            self.image_addresses.add(address, time)
            self.recurring += self.fetchers.pop(sighting.image, address) != address
            self.fetchers[sighting.image] = address
            if len(self.fetchers) > MOST_IMAGES:
                del self.fetchers[next(iter(self.fetchers))]

    @property
    def is_crowded(self) -> bool:
        return max(self.bare_addresses.size, self.image_addresses.size) >= MANY_ADDRESSES

    def sign(self, facet: Facet, old: Sign | None, time: int) -> Sign | None:
        """What the signature means now. That is `old` itself, unless there is news."""
        self.fade(time)
        was = old.meaning if old else None
        if self._is_mail_proxy():
            return self._news("mail_proxy", self.image_addresses.size, old, time)
        if old and was == "mail_proxy" and time - old.seen < MAIL_PROXY_SECONDS:
            is_shared = self.shown >= max(MANY_ADDRESSES, 2 * FEW_SHOWN * self.images)
            return None if is_shared else old
        if self._is_campaign(facet, slack=2 if was == "campaign" else 1):
            return self._news("campaign", self.bare_addresses.size, old, time)
        return None

    def _is_mail_proxy(self) -> bool:
        return (
            self.image_addresses.size >= MANY_ADDRESSES
            and self.images > self.bare
            and self.shown < FEW_SHOWN * self.images
            and self.recurring >= RECURRING_SHARE * self.images
        )

    def _is_campaign(self, facet: Facet, slack: int) -> bool:
        return (
            slack * self.bare_addresses.size >= MANY_ADDRESSES
            and (facet == "network" or slack * self.bare_networks.size >= MANY_NETWORKS)
            and self.shown < slack * FEW_SHOWN * (self.bare + self.shown)
        )

    def _news(
        self,
        meaning: Literal["campaign", "mail_proxy"],
        addresses: int,
        old: Sign | None,
        time: int,
    ) -> Sign:
        counts = round(self.bare), round(self.shown), round(self.browsed)
        new = Sign(meaning, addresses, *counts, time)
        if old is None or old.meaning != meaning or time - old.seen >= DAY:
            return new
        before = old.addresses, old.bare, old.shown, old.browsed
        pairs = zip((addresses, *counts), before, strict=True)
        has_moved = any(abs(now - then) > MOVED_SHARE * min(now, then) + 1 for now, then in pairs)
        return new if has_moved else old
