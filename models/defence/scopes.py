"""Scopes: the part of the traffic whose newcomers are challenged, and how to find the narrowest."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct, field

from footfall.models.addresses import network_of
from footfall.models.robots.reputation import LONGEST_AGENT
from footfall.models.tokens import has_token
from footfall.models.trimming import trimmed

# What a scope can ask of a request. `claim` is "browser" or "program", and `depth` "top" or "deep".
Facet = Literal["agent", "network", "folder", "claim", "depth"]
FACETS: tuple[Facet, ...] = get_args(Facet)
Conditions = dict[Facet, tuple[str, ...]]

# Nearly every browser's user agent starts so.
BROWSER_PREFIX = "Mozilla/"
# Of one facet. nginx tries each in turn.
MOST_VALUES = 200
# A value seen this seldom suggests as many again that have not been seen yet.
THIN_COUNT = 3

# The log has escapes for other characters, and nginx would look for the escapes.
_PLAIN_FOLDER = re.compile(r"[!#-\[\]-~]+")


class Newcomer(Struct, array_like=True, frozen=True, gc=False):
    """A request for a page that nothing followed, or that was turned away with no pass after it."""

    agent: str
    network: str
    folder: str
    is_doubtful: bool = False  # it came by a link, or people browse in its campaign's group
    is_stranger: bool = True  # no program or crawler that says truly what it is
    campaign: Facet | None = None  # what it shares with one
    actor: str = ""  # of that campaign

    def value(self, facet: Facet) -> str | None:
        """Give its value of a facet, or None if nginx could not test for that."""
        match facet:
            case "agent":  # U+FFFD stands for bytes that are not known any more
                fits = len(self.agent.encode()) <= LONGEST_AGENT and "\ufffd" not in self.agent
                return self.agent if fits else None
            case "network":  # a host name or a hash has no slash
                return self.network if "/" in self.network else None
            case "folder":
                is_fit = _PLAIN_FOLDER.fullmatch(self.folder) and not has_token(self.folder)
                return self.folder if is_fit else None
            case "claim":
                return "browser" if self.agent.startswith(BROWSER_PREFIX) else "program"
            case "depth":
                return "top" if self.folder == "/" else "deep"


class Scope(Struct):
    """The requests that have one of the values of each facet in `conditions`."""

    cause: Literal["swarm", "campaign", "spike"]
    actor: str
    kind: str  # of robot; the policy goes by this and the actor
    conditions: Conditions
    began: int
    until: int  # unless its traffic goes on

    def covers(self, newcomer: Newcomer) -> bool:
        return all(newcomer.value(facet) in values for facet, values in self.conditions.items())

    def may_cover(self, client: str, user_agent: str) -> bool:
        """Tell whether it covers this visitor on some page."""
        visitor, conditions = Newcomer(user_agent, network_of(client), ""), self.conditions
        facets = conditions.keys() - {"folder", "depth"}
        return all(visitor.value(facet) in conditions[facet] for facet in facets)

    def __str__(self) -> str:
        """
        >>> print(Scope("swarm", "", "", {"folder": ("/a/", "/b/"), "claim": ("browser",)}, 0, 0))
        swarm: folder /a/ or /b/, claim browser
        """
        terms = [
            f"{facet} {' or '.join(values)}" if len(values) <= 3 else f"{len(values)} {facet}s"
            for facet, values in self.conditions.items()
        ]
        return f"{self.actor or self.cause}: {', '.join(terms) or 'all pages'}"


class Profile(Struct):
    """How often each value of each facet came up among some newcomers."""

    total: int = 0
    counts: dict[Facet, dict[str, int]] = field(default_factory=lambda: {f: {} for f in FACETS})

    def add(self, newcomers: Iterable[Newcomer]) -> None:
        for newcomer in newcomers:
            self.total += 1
            for facet, counts in self.counts.items():
                if (value := newcomer.value(facet)) is not None:
                    counts[value] = counts.get(value, 0) + 1
        for facet, counts in self.counts.items():
            self.counts[facet] = trimmed(counts, MOST_VALUES, int)

    def confirmed(self, conditions: Conditions, slack: float) -> Conditions:
        """Keep the conditions that these newcomers meet, but for a `slack` share."""
        return {
            facet: values
            for facet, values in conditions.items()
            if sum(self.counts[facet].get(each, 0) for each in values) >= (1 - slack) * self.total
        }

    def narrowest(self, slack: float) -> Conditions:
        """Give each condition that the next newcomers will meet, but for a `slack` share."""
        conditions: Conditions = {}
        for facet, counts in self.counts.items():
            common = _common(counts)
            if sum(n for n in common.values() if n > THIN_COUNT) >= (1 - slack) * self.total:
                conditions[facet] = tuple(sorted(common))
        return conditions


def simplified(conditions: Conditions) -> Conditions:
    """Leave out a claim or a depth that adds nothing.

    >>> simplified({"folder": ("/a/",), "claim": ("browser", "program"), "depth": ("deep",)})
    {'folder': ('/a/',)}
    """
    finer = {"claim": "agent", "depth": "folder"}
    return {
        facet: conditions[facet]
        for facet in FACETS
        if facet in conditions
        if facet not in finer or (len(conditions[facet]) == 1 and finer[facet] not in conditions)
    }


def _common(counts: dict[str, int]) -> dict[str, int]:
    """Leave out the values that are rare beside a typical newcomer's: the site's usual traffic.

    >>> _common({"/a/": 60, "/b/": 30, "/": 4})
    {'/a/': 60, '/b/': 30}
    """
    typical = sum(n * n for n in counts.values()) / (sum(counts.values()) or 1)
    return {value: n for value, n in counts.items() if n >= max(2, typical / 10)}
