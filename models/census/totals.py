"""What the census keeps. Shares of the traffic are counted apart, and added up when read."""

from msgspec import Struct, field

from footfall.models.census.costs import Cost, Prefetches
from footfall.models.census.notices import Opinion, Party, Rejected
from footfall.models.sessions.closed import Clicks
from footfall.models.traffic.crowds import Crowd


class Day(Struct, array_like=True, gc=False):
    number: int
    slots: dict[int, list[int]] = {}  # for each party, its requests and its bytes


class Totals(Struct):
    now: int = 0  # the log's time
    costs: list[Cost] = field(default_factory=lambda: [Cost() for _ in Party])
    sessions: list[int] = field(default_factory=lambda: [0 for _ in Party])
    kinds: dict[str, Cost] = {}  # of robots
    clicks: Clicks = field(default_factory=Clicks)
    prefetches: Prefetches = field(default_factory=Prefetches)
    rejected: dict[str, Rejected] = {}
    lacks: tuple[str, ...] = ()

    def add(self, other: "Totals") -> None:
        self.now, self.lacks = max(self.now, other.now), self.lacks or other.lacks
        for party in Party:
            self.costs[party].add(other.costs[party])
            self.sessions[party] += other.sessions[party]
        for kind, cost in other.kinds.items():
            self.kinds.setdefault(kind, Cost()).add(cost)
        self.clicks.add(other.clicks)
        self.prefetches.add(other.prefetches)
        self.reject(other.rejected)

    def reject(self, by_reason: dict[str, Rejected]) -> None:
        for reason, rejected in by_reason.items():
            if (known := self.rejected.setdefault(reason, rejected)) is not rejected:
                known.count += rejected.count


class Robots(Struct, array_like=True, gc=False):
    """The robots of one actor, network or address, and the verdict on the last of them."""

    cost: Cost = field(default_factory=Cost)
    sessions: int = 0
    time: int = 0
    client: str = ""
    user_agent: str = ""
    opinion: Opinion = field(default_factory=Opinion)
    addresses: Crowd | None = None  # of an actor

    def add(self, other: "Robots") -> None:
        self.cost.add(other.cost)
        self.sessions += other.sessions
        if other.time > self.time:
            self.time, self.client, self.user_agent = other.time, other.client, other.user_agent
            self.opinion = other.opinion
        if self.addresses and other.addresses:
            self.addresses.join(other.addresses)


class Path(Struct, array_like=True, gc=False):
    cost: Cost = field(default_factory=Cost)

    def add(self, other: "Path") -> None:
        self.cost.add(other.cost)
