"""A bounded sample of examples, in which no client, network or behaviour can crowd out the rest.

An example needs two seats: one of its network's, and one of its behaviour's. Each seat holds one
example, so a flood competes with itself. Examples compete for seats and slots by a rank that is
random but fixed, and favours the recent (forward decay). No random state is kept, so a sample
rebuilt from its slots carries on exactly as the original would.
"""

from collections.abc import Iterable
from hashlib import blake2b
from math import ceil, inf, log
from operator import itemgetter

from footfall.models.addresses import network_of
from footfall.models.robots.features import columns_of, values_in
from footfall.models.robots.labels import Example
from footfall.models.time import DAY, HOUR

# Enough for the different visits of a regular visitor, and under 2 % of a class.
SEATS_PER_CLIENT = 16
# An office is many people, but a /64 may be one host with any number of addresses.
SEATS_PER_NETWORK = 64
# A behaviour has this share of the slots at most, however long it goes on.
BEHAVIOUR_SHARE = 0.25
# It reaches only this many of them in an hour: what is usual on a site comes back, a flood passes.
SEATS_PER_HOUR = 8
# Sessions behave alike if these counts agree within a factor of two. Sizes, times and history are
# left out, since they vary within one flood.
TRAITS = ("pages", "referred_assets", "clicks", "entered_by_link")
# An example this much older is e times less likely to be kept, so the sample follows the site.
DECAY_SECONDS = 60 * DAY

_traits = itemgetter(*columns_of(TRAITS))


class Reservoir:
    """A sample of the examples of one class."""

    def __init__(self, capacity: int, examples: Iterable[Example] = ()) -> None:
        self.examples = list(examples)
        self._capacity = capacity
        self._behaviour_seats = ceil(BEHAVIOUR_SHARE * capacity)
        self._ranks: list[float] = []
        self._slots: dict[str, int] = {}
        for slot, example in enumerate(self.examples):
            seats = self._seats(example)
            self._ranks.append(_rank(seats[0], example.time))
            self._slots |= dict.fromkeys(seats, slot)
        self._bar = -inf  # at most the lowest rank: it turns most offers down without a search

    def offer(self, example: Example) -> tuple[int, bool] | None:
        """Offer an example. If it is kept, give its slot and whether its seats were free."""
        seats = self._seats(example)
        rank = _rank(seats[0], example.time)
        if rank < self._bar:
            return None
        rivals = {self._slots[seat] for seat in seats if seat in self._slots}
        if len(rivals) > 1:
            return None  # one example never unseats two
        if rivals or len(self.examples) >= self._capacity:
            slot = min(rivals) if rivals else self._lowest()
            if rank < self._ranks[slot]:
                return None
            for seat in self._seats(self.examples[slot]):
                self._slots.pop(seat, None)  # a sample from an older release may share seats
            self.examples[slot], self._ranks[slot] = example, rank
        else:
            slot = len(self.examples)
            self.examples.append(example)
            self._ranks.append(rank)
        self._slots |= dict.fromkeys(seats, slot)
        return slot, not rivals

    def _lowest(self) -> int:
        self._bar = min(self._ranks)
        return self._ranks.index(self._bar)

    def _seats(self, example: Example) -> tuple[str, str]:
        """Draw its network's seat and its behaviour's."""
        lot = _hash(example.id)
        by_client = _hash(f"{example.client} {lot % SEATS_PER_CLIENT}") % SEATS_PER_NETWORK
        by_hour = _hash(f"{example.time // HOUR} {lot % SEATS_PER_HOUR}") % self._behaviour_seats
        return f"{network_of(example.client)} {by_client}", f"{behaviour_of(example)} {by_hour}"


def behaviour_of(example: Example) -> tuple[int, ...]:
    """Give a key that sessions share if they behave alike."""
    return tuple([int(value).bit_length() for value in _traits(values_in(example.features))])


def _rank(seat: str, time: int) -> float:
    """Adding Gumbel noise to log weights, and keeping the highest, samples by weight."""
    uniform = (_hash(seat) + 0.5) / 2**48
    return time / DECAY_SECONDS - log(-log(uniform))


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest())
