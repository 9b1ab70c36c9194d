"""Splitting a sample of requests into actors, to find who leads a load.

A declared crawler is an actor by its name. Of the other requests, a network that stands out is an
actor; of what is left, an agent that stands out; then an owner. The rest is one swarm.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from footfall.models.traffic.sketches import Sampled

# A name stands out with half of the undeclared load, or with a tenth of it and three times the
# fourth largest. So a few scrapers are told apart, and a swarm's even shares are not.
LEAST_SHARE = 0.1
MOST_OUTSTANDING = 3
OUTSTANDING_FACTOR = 3


class Actor(NamedTuple):
    """One source of load."""

    kind: str  # crawler, network, agent, owner or swarm
    name: str

    def covers(self, row: Sampled) -> bool:
        """Tell whether a request fits it. It may fit a narrower actor too."""
        if row.crawler or self.kind == "crawler":
            return self == ("crawler", row.crawler)
        return self == SWARM or getattr(row, self.kind) == self.name


SWARM = Actor("swarm", "swarm")


def load_of(rows: list[Sampled], unit: int) -> float:
    """Sum the load that rows stand for, in requests (0) or bytes (1)."""
    return sum(row.load(unit) for row in rows)


def leader_of(rows: list[Sampled], unit: int) -> tuple[Actor, list[Sampled]]:
    """Give the largest actor and its own rows."""
    return max(_actors(rows, unit), key=lambda actor: load_of(actor[1], unit))


def grouped(rows: list[Sampled], facet: str) -> dict[str, list[Sampled]]:
    """Group rows by one of their names. An unknown owner is no name."""
    groups = defaultdict(list)
    for row in rows:
        if (name := getattr(row, facet)) or facet != "owner":
            groups[name].append(row)
    return groups


def _actors(rows: list[Sampled], unit: int) -> Iterator[tuple[Actor, list[Sampled]]]:
    crawlers = grouped(rows, "crawler")
    rest = crawlers.pop("", [])
    yield from ((Actor("crawler", name), own) for name, own in crawlers.items())
    total = load_of(rest, unit)
    for facet in "network", "agent", "owner":
        groups = grouped(rest, facet)
        loads = {name: load_of(own, unit) for name, own in groups.items()}
        ordinary = max(sorted(loads.values())[:-MOST_OUTSTANDING], default=0)
        least = min(total / 2, max(LEAST_SHARE * total, OUTSTANDING_FACTOR * ordinary))
        names = [name for name, load in loads.items() if load >= least]
        yield from ((Actor(facet, name), groups[name]) for name in names)
        rest = [row for row in rest if getattr(row, facet) not in names]
    yield SWARM, rest
