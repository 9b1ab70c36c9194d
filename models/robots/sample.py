"""A bounded sample of examples, in which neither class nor any client can crowd out the rest.

Each class has half of the slots. A client has a few seats, and an example takes the one that its
id picks, in place of whatever sat there. Seats compete for slots by a rank that is random but
fixed, and favours the recent (forward decay). No random state is kept, so a sample rebuilt from
its slots carries on exactly as the original would.
"""

from collections.abc import Iterable
from hashlib import blake2b
from math import inf, log
from zlib import crc32

from footfall.models.robots.labels import Example

# Enough for the different moods of a regular visitor, and under 2 % of a class.
SEATS_PER_CLIENT = 16
# An example this much older is e times less likely to be kept, so the sample follows the site.
DECAY_SECONDS = 60 * 86_400


class Sample:
    """The examples of one class."""

    def __init__(self, capacity: int, examples: Iterable[Example] = ()) -> None:
        self.examples = list(examples)
        self._capacity = capacity
        seats = [_seat(example) for example in self.examples]
        self._slots = {seat: slot for slot, seat in enumerate(seats)}
        self._ranks = [_rank(s, e.time) for s, e in zip(seats, self.examples, strict=True)]
        self._bar = -inf  # at most the lowest rank: it turns most offers down without a search

    def offer(self, example: Example) -> tuple[int, bool] | None:
        """The slot that the example took and whether its seat is new, or None if it is not kept."""
        seat = _seat(example)
        rank = _rank(seat, example.time)
        slot = self._slots.get(seat)
        is_new = slot is None
        if slot is not None:
            if example.time < self.examples[slot].time:
                return None
        elif len(self.examples) < self._capacity:
            slot = len(self.examples)
            self.examples.append(example)
            self._ranks.append(rank)
        elif (slot := self._evict_below(rank)) is None:
            return None
        self._slots[seat] = slot
        self.examples[slot], self._ranks[slot] = example, rank
        return slot, is_new

    def _evict_below(self, rank: float) -> int | None:
        if rank > self._bar:
            self._bar = min(self._ranks)
        if rank <= self._bar:
            return None
        slot = self._ranks.index(self._bar)
        del self._slots[_seat(self.examples[slot])]
        return slot


def _seat(example: Example) -> str:
    return f"{example.client} {crc32(example.id.encode()) % SEATS_PER_CLIENT}"


def _rank(seat: str, time: int) -> float:
    """Adding Gumbel noise to log weights, and keeping the highest, samples by weight."""
    uniform = (int.from_bytes(blake2b(seat.encode(), digest_size=6).digest()) + 0.5) / 2**48
    return time / DECAY_SECONDS - log(-log(uniform))
