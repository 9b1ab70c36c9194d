"""Finding visitors whose page came over one IP version, and its assets over the other."""

from zlib import crc32

from msgspec import Struct

from footfall.models.time import HOUR
from footfall.models.traffic.evidence import Look, Observation

# The two halves of one page view are observed within this time of each other.
PAIRING_SECONDS = 10
# The network is marked for this long, which outlasts the close of a usual session.
DUAL_STACK_SECONDS = 2 * HOUR
# More than are observed in that time on most sites. A swarm only pushes its own out.
MOST_WAITING = 256


class Pairing(Struct):
    """The latest halves: bare pages, and stray assets."""

    waiting: dict[int, tuple[int, str]] = {}  # the time and the network of each, oldest first

    def add(self, new: Observation) -> str | None:
        """Gives the network that fetched the page, if this is the other half of a page view."""
        if not new.looks & (Look.BARE | Look.STRAY):
            return None
        is_page, is_six = bool(new.looks & Look.BARE), ":" in new.network
        key = crc32(new.agent.encode(), new.first_path) << 2 | is_page << 1 | is_six
        time, network = self.waiting.pop(key ^ 0b11, (0, ""))
        if abs(new.time - time) <= PAIRING_SECONDS:
            return new.network if is_page else network
        self.waiting.pop(key, None)
        self.waiting[key] = new.time, new.network
        if len(self.waiting) > MOST_WAITING:
            del self.waiting[next(iter(self.waiting))]
        return None
