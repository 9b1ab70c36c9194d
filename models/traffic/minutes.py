"""One minute of traffic, in a form that is bounded and can be merged."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct, field

from footfall.models.clock import MINUTE
from footfall.models.requests import LARGEST_SUM

HALF = MINUTE // 2

# Of agents, networks and paths each, by requests and again by bytes. An alert names five.
MOST_NAMES = 20
# Enough to tell agents and paths apart. With the limits below, a minute fits in a Kafka message.
LONGEST_NAME = 300
# Of more, those with the lowest checksums of their address are kept: a fair sample, and the same
# however the traffic was shared out.
MOST_SIGHTINGS = 400


class Look(IntEnum):
    """What a session was seen to do. The numbers are stored, as bits of `Session.looks`."""

    BARE = 1  # asked for pages and loaded no assets
    SHOWN = 2  # showed a page, now or on an earlier visit
    BROWSED = 4  # also followed a link
    IMAGES = 8  # fetched only images, with no referer


class Sighting(NamedTuple):
    address: int  # a checksum
    look: Look
    agent: str
    network: str
    folder: str
    image: int  # a checksum of the path of one, with Look.IMAGES


class Load(Struct, array_like=True, gc=False):
    requests: int = 0
    size: int = 0

    def add(self, requests: int, size: int) -> None:
        self.requests += requests
        self.size = min(self.size + size, LARGEST_SUM)


class Tops(Struct, array_like=True, gc=False):
    """Who and what is behind a load. The small are dropped, so counts are lower bounds."""

    agents: dict[str, Load] = {}
    networks: dict[str, Load] = {}
    paths: dict[str, Load] = {}

    def merge(self, other: "Tops") -> None:
        for ours, theirs in zip(self._tables, other._tables, strict=True):
            for name, load in theirs.items():
                count(ours, name, load.requests, load.size)

    def trim(self) -> None:
        for table in self._tables:
            if len(table) > 2 * MOST_NAMES:
                kept = {*largest(table, MOST_NAMES, False), *largest(table, MOST_NAMES, True)}
                for name in table.keys() - kept:
                    del table[name]

    @property
    def _tables(self) -> tuple[dict[str, Load], ...]:
        return self.agents, self.networks, self.paths


def count(table: dict[str, Load], name: str, requests: int, size: int) -> None:
    if load := table.get(name := name[:LONGEST_NAME]):
        load.add(requests, size)
    else:
        table[name] = Load(requests, size)


def largest(table: dict[str, Load], number: int, by_size: bool) -> list[str]:
    loads = [(-load.size if by_size else -load.requests, name) for name, load in table.items()]
    return [name for _, name in sorted(loads)[:number]]


def _halves() -> tuple[Load, Load]:
    return Load(), Load()


class Minute(Struct, gc=False):
    start: int
    robots: tuple[Load, Load] = field(default_factory=_halves)
    # Of undecided sessions that asked for pages and have shown none.
    suspects: tuple[Load, Load] = field(default_factory=_halves)
    people: int = 0  # sessions
    tops: Tops = field(default_factory=Tops)
    sightings: list[Sighting] = []

    def loads(self) -> list[tuple[float, float]]:
        """The robots' requests and bytes in each half, as rates per minute.

        Some people look like suspects, but only in proportion to those who do not. So suspects
        count beyond the number of people: a swarm of one-request addresses does, a rush does not.
        """
        suspected = sum(half.requests for half in self.suspects)
        share = max(0, 1 - self.people / suspected) if suspected else 0
        return [
            (2 * (sure.requests + share * maybe.requests), 2 * (sure.size + share * maybe.size))
            for sure, maybe in zip(self.robots, self.suspects, strict=True)
        ]

    def trim(self) -> None:
        self.tops.trim()
        self.sightings.sort()
        del self.sightings[MOST_SIGHTINGS:]


def merged(parts: Sequence[Minute]) -> Minute:
    """The whole of a minute, from its shares of the visitors."""
    whole = Minute(parts[0].start)
    for part in parts:
        halves = zip(whole.robots + whole.suspects, part.robots + part.suspects, strict=True)
        for ours, theirs in halves:
            ours.add(theirs.requests, theirs.size)
        whole.people += part.people
        whole.tops.merge(part.tops)
        whole.sightings += part.sightings
    whole.trim()
    return whole
