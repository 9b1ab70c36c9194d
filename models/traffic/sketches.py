"""Summaries of bounded size that can be merged."""

from itertools import compress
from operator import itemgetter
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from footfall.models.columns import Column
from footfall.models.request import LARGEST_SUM

# Enough to tell agents and paths apart. With the other limits, a minute fits in a Kafka message.
LONGEST_NAME = 300
# Drawn evenly, and by size. A share of a minute's requests is then known to within about 5 %.
MOST_DRAWN = 100, 50

# A request's agent, network, path, owner and size, and whether it is only a suspect's.
NamedRequest = tuple[str, str, str, str, int, bool]
_Draw = tuple[float, NamedRequest]  # with its priority

_priority, _size = itemgetter(0), itemgetter(4)

# A distinct count is exact up to this many, and within about a fifth beyond.
MOST_KEPT = 64


class Sampled(NamedTuple):
    """A request that stands for `weight` like it."""

    agent: str
    network: str
    path: str
    owner: str
    size: int
    weight: float
    crawler: str = ""  # that its agent declares

    def load(self, unit: int) -> float:
        """Give what it stands for, in requests (0) or bytes (1)."""
        return self.weight * self.size if unit else self.weight


class PrioritySample(Struct, array_like=True, gc=False):
    """A random sample of requests, which tells which agent goes with which network and path.

    After Duffield, Lund and Thorup (2007): a request's priority is its weight over a uniform random
    number, and the highest are kept. So two samples merge into one of the whole.
    """

    requests: int = 0  # offered
    size: int = 0
    even: list[_Draw] = []
    by_size: list[_Draw] = []

    def add(self, requests: list[NamedRequest]) -> None:
        """Offer requests. The seed depends only on them, so a replay draws the same."""
        noise = Random(f"{self.requests} {requests[0]}").randbytes(4 * len(requests))
        luck = 2.0**32 / (np.frombuffer(noise, "<u4") + 1.0)
        sizes = np.fromiter(map(_size, requests), float, len(requests))
        self.even = _drawn(self.even, luck, requests, MOST_DRAWN[0])
        self.by_size = _drawn(self.by_size, luck * sizes, requests, MOST_DRAWN[1])
        self._count(len(requests), int(sizes.sum()))

    def merge(self, other: "PrioritySample") -> None:
        self.even = _highest(self.even + other.even, MOST_DRAWN[0])
        self.by_size = _highest(self.by_size + other.by_size, MOST_DRAWN[1])
        self._count(other.requests, other.size)

    def weighted(self, unit: int, suspected: float) -> list[Sampled]:
        """Give the sample for a unit. The suspects' load in it is scaled down to `suspected`."""
        draws, total = (self.by_size, self.size) if unit else (self.even, self.requests)
        if not draws:
            return []
        least = draws[-1][0] if len(draws) == MOST_DRAWN[unit] else 0
        drawn = [request for _, request in draws]
        own = [_size(request) if unit else 1 for request in drawn]
        loads = [max(load, least) for load in own]
        scale = total / sum(loads)
        suspects = scale * sum(compress(loads, (request[5] for request in drawn)))
        share = min(1, suspected / suspects) if suspects else 0
        rows = (
            Sampled(*request[:5], scale * load / one * (share if request[5] else 1))
            for request, load, one in zip(drawn, loads, own, strict=True)
        )
        return [row for row in rows if row.weight > 0]

    def _count(self, requests: int, size: int) -> None:
        self.requests += requests
        self.size = min(self.size + size, LARGEST_SUM)


def thinned(rows: list[Sampled], most: int, unit: int) -> list[Sampled]:
    """Keep about `most` rows at even steps of the load. Sorting keeps each agent's share."""
    step = sum(row.load(unit) for row in rows) / most
    if len(rows) <= most or not step:
        return rows[:most]
    kept, credit = [], Random(f"{step:.6g}").random() * step  # its last bits vary by Python
    for row in sorted(rows):
        if (load := row.load(unit)) >= step:
            kept.append(row)
        elif (credit := credit + load) >= step:
            credit -= step
            kept.append(row._replace(weight=row.weight * step / load))
    return kept


def _drawn(
    draws: list[_Draw], priorities: Column, requests: list[NamedRequest], most: int
) -> list[_Draw]:
    """Add the requests whose priority is high enough, with their names cut."""
    least = draws[-1][0] if len(draws) == most else 0
    places = np.flatnonzero(priorities > least)
    places = places[np.argsort(-priorities[places], kind="stable")[:most]]
    new, n = [], LONGEST_NAME
    for priority, place in zip(priorities[places].tolist(), places.tolist(), strict=True):
        agent, network, path, owner, size, is_suspect = requests[place]
        new.append((priority, (agent[:n], network[:n], path[:n], owner[:n], size, is_suspect)))
    return _highest(draws + new, most)


def _highest(draws: list[_Draw], most: int) -> list[_Draw]:
    return sorted(draws, key=_priority, reverse=True)[:most]


class DistinctCounter(Struct, array_like=True, gc=False):
    """Counts distinct things in bounded memory, by sampling their checksums.

    >>> counter = DistinctCounter()
    >>> for member in [*range(1024), *range(1024)]:
    ...     counter.add(member, time=0)
    >>> counter.size, len(counter.seen)
    (1024, 64)
    """

    seen: dict[int, int] = {}  # when, by checksum
    stride: int = 1  # only its multiples are kept

    @property
    def size(self) -> int:
        return len(self.seen) * self.stride

    def add(self, checksum: int, time: int) -> None:
        if checksum % self.stride == 0:
            self.seen[checksum] = time
            while len(self.seen) > MOST_KEPT:
                self.stride *= 2
                self.seen = {c: t for c, t in self.seen.items() if c % self.stride == 0}

    def join(self, other: "DistinctCounter") -> None:
        seen, self.seen, self.stride = self.seen | other.seen, {}, max(self.stride, other.stride)
        for checksum, time in seen.items():
            self.add(checksum, time)

    def forget(self, before: int) -> None:
        if self.seen:
            self.seen = {checksum: time for checksum, time in self.seen.items() if time >= before}
        if len(self.seen) < MOST_KEPT // 8:
            self.stride = max(1, self.stride // 2) if self.seen else 1
