"""One minute of traffic, in a form that is bounded and can be merged."""

from enum import IntEnum
from operator import attrgetter

from msgspec import Struct, field, msgpack

from footfall.models.request import LARGEST_SUM
from footfall.models.time import MINUTE
from footfall.models.traffic.sketches import LONGEST_NAME, NamedRequest, PrioritySample, Sampled

HALF = MINUTE // 2

# Of agents, networks, paths and owners each, by requests and again by bytes. An alert names five.
MOST_NAMES = 20
# Most minutes are calm, and nobody asks who was behind them. So their requests are only listed,
# and are counted by name when there are this many.
LISTED_REQUESTS = 250
# Listed names are not cut. Past this they are counted, so that a minute fits in a Kafka message.
LISTED_BYTES = 150_000


class Role(IntEnum):
    """How a session's requests count in their minute. The numbers are stored."""

    EXEMPT = 0
    SUSPECT = 1  # while it asks for pages and loads no assets
    PERSON = 2
    ROBOT = 3


class Load(Struct, array_like=True, gc=False):
    """A count of requests and their bytes."""

    requests: int = 0
    size: int = 0

    def add(self, requests: int, size: int) -> None:
        self.requests += requests
        self.size = max(-LARGEST_SUM, min(self.size + size, LARGEST_SUM))


class Tops(Struct, array_like=True, gc=False):
    """The top names behind a load. Small ones are dropped, so counts are lower bounds."""

    agents: dict[str, Load] = {}
    networks: dict[str, Load] = {}
    paths: dict[str, Load] = {}
    owners: dict[str, Load] = {}

    def add(self, requests: list[NamedRequest]) -> None:
        *columns, sizes, _ = zip(*requests, strict=True)
        for table, names in zip(self.tables, columns, strict=True):
            if names[0] == names[-1] and names.count(names[0]) == len(names):  # such as no owners
                table.setdefault(names[0][:LONGEST_NAME], Load()).add(len(names), sum(sizes))
                continue
            for name, size in zip(names, sizes, strict=True):
                if load := table.get(name := name[:LONGEST_NAME]):
                    load.requests += 1
                    load.size += size
                else:
                    table[name] = Load(1, size)
        self.owners.pop("", None)
        self._trim()

    def merge(self, other: "Tops") -> None:
        for ours, theirs in zip(self.tables, other.tables, strict=True):
            for name, load in theirs.items():
                ours.setdefault(name, Load()).add(load.requests, load.size)
        self._trim()

    def _trim(self) -> None:
        self.agents, self.networks, self.paths, self.owners = map(_largest, self.tables)

    @property
    def tables(self) -> tuple[dict[str, Load], ...]:
        return self.agents, self.networks, self.paths, self.owners


def _largest(table: dict[str, Load]) -> dict[str, Load]:
    """Keep the largest by requests and by bytes. Every busy minute pays for this, calm or not."""
    if len(table) <= MOST_NAMES:
        return table
    names, kept = list(table), []
    for weight in attrgetter("requests"), attrgetter("size"):
        weights = list(map(weight, table.values()))
        kept += sorted(range(len(names)), key=weights.__getitem__, reverse=True)[:MOST_NAMES]
    return {names[n]: table[names[n]] for n in kept}


def _halves() -> tuple[Load, Load]:
    return Load(), Load()


class Minute(Struct, array_like=True, gc=False, tag=13):
    """One minute's robot load, in two halves, and who was behind it."""

    start: int
    robots: tuple[Load, Load] = field(default_factory=_halves)
    # Of undecided sessions that asked for pages and loaded no assets.
    suspects: tuple[Load, Load] = field(default_factory=_halves)
    people: int = 0  # sessions
    tops: Tops = field(default_factory=Tops)
    listed: list[NamedRequest] = []  # not yet in `tops` and `sample`
    sample: PrioritySample = field(default_factory=PrioritySample)

    def add(
        self, half: int, robots: int, size: int, suspects: int, suspect_size: int, people: int
    ) -> None:
        self.robots[half].add(robots, size)
        self.suspects[half].add(suspects, suspect_size)
        self.people += people

    def add_names(self, requests: list[NamedRequest]) -> None:
        """Count requests by name, in runs of a fixed length however they were batched."""
        listed = self.listed + requests
        whole = len(listed) - len(listed) % LISTED_REQUESTS
        for start in range(0, whole, LISTED_REQUESTS):
            self._count(listed[start : start + LISTED_REQUESTS])
        self.listed = listed[whole:]

    def top_names(self) -> Tops:
        """Count the requests that are only listed, and give `tops`."""
        if self.listed:
            self._count(self.listed)
            self.listed = []
        return self.tops

    def sampled(self, unit: int) -> list[Sampled]:
        """Give a sample of the load in a unit, in which suspects weigh only what they count."""
        self.top_names()
        sure = sum(half.size if unit else half.requests for half in self.robots)
        return self.sample.weighted(unit, sum(rates[unit] for rates in self.loads()) / 2 - sure)

    def close(self) -> "Minute":
        """Make it fit in a message, once it has all its requests."""
        if len(msgpack.encode(self.listed)) > LISTED_BYTES:
            self.top_names()
        return self

    def loads(self) -> list[tuple[float, float]]:
        """Give the robots' requests and bytes in each half, as rates per minute.

        Some people look like suspects, but only in proportion to those who do not. So suspects
        count beyond the number of people: a swarm of one-request addresses does, a rush does not.
        """
        suspected = sum(half.requests for half in self.suspects)
        share = max(0, 1 - self.people / suspected) if suspected > 0 else 0
        return [
            (
                2 * (sure.requests + share * max(0, maybe.requests)),
                2 * (sure.size + share * max(0, maybe.size)),
            )
            for sure, maybe in zip(self.robots, self.suspects, strict=True)
        ]

    def merge(self, share: "Minute") -> None:
        """Add another partition's share of the same minute."""
        for ours, theirs in zip(
            self.robots + self.suspects, share.robots + share.suspects, strict=True
        ):
            ours.add(theirs.requests, theirs.size)
        self.people += share.people
        if share.tops.agents:
            self.tops.merge(share.tops)
            self.sample.merge(share.sample)
        self.add_names(share.listed)

    def _count(self, requests: list[NamedRequest]) -> None:
        self.tops.add(requests)
        self.sample.add(requests)
