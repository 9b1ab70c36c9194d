"""The graph of a site's links, as the simulation uses it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from statistics import fmean
from typing import NamedTuple, Self

from footfall.models.errors import FootfallError
from footfall.models.links.usage import Usage


class Times(NamedTuple):
    """The seconds that a page takes. The defaults are for a page of which nothing is known."""

    load: float = 1
    reading: float = 10


@dataclass(frozen=True)
class Site:
    """A site's pages and links, with the traffic on them."""

    home: str
    links: Mapping[str, Mapping[str, float]]  # for every page: the share of visitors on each link
    times: Mapping[str, Times] = field(default_factory=dict)
    demand: Mapping[str, float] = field(default_factory=dict)  # the visits of each target page

    @classmethod
    def of(cls, usages: Mapping[str, Usage], given: "Site | None") -> "Site":
        """Build the graph from usage. A `given` link that nobody followed counts half a passage."""
        counts = {
            page: dict.fromkeys(to, 0.5) for page, to in (given.links if given else {}).items()
        }
        for page, usage in usages.items():
            exits = counts.setdefault(page, {})
            exits |= {
                to: exit.passages
                for to, exit in usage.exits.items()
                if to in usages and (exit.is_link or to in exits)
            }
        links = {page: _shares(exits) for page, exits in counts.items()}
        readings = {p: mean for p, u in usages.items() if (mean := u.mean_reading) is not None}
        usual = fmean(readings.values()) if readings else Times().reading
        times = {
            page: Times(usage.load_seconds / usage.views, readings.get(page, usual))
            for page, usage in usages.items()
            if usage.views
        }
        busiest = max(usages, key=lambda page: sum(counts[page].values()))
        home = given.home if given else "/" if links.get("/") else busiest
        return cls(home, links, times, {p: u.visits for p, u in usages.items() if u.visits})

    def check(self, *pages: str) -> None:
        """Refuse a page that the site does not have."""
        for page in pages:
            if page not in self.links:
                near = get_close_matches(page, self.links, 1)
                hint = f"; did you mean {near[0]}?" if near else ""
                raise FootfallError(f"the site has no page {page}{hint}")

    def starting_at(self, home: str) -> Self:
        """Give the site with another home page, unless `home` is blank."""
        self.check(home or self.home)
        return replace(self, home=home or self.home)

    def with_link(self, source: str, target: str, prominence: float = 1) -> Self:
        """Add a link, with `prominence` times the mean share of its page's links."""
        self.check(source, target)
        shares = self.links[source]
        if source == target:
            raise FootfallError(f"a link from {source} to itself leads nowhere")
        if target in shares:
            raise FootfallError(f"{source} links to {target} already")
        share = prominence * (fmean(shares.values()) if any(shares.values()) else 1)
        return replace(self, links={**self.links, source: {**shares, target: share}})

    def without_link(self, source: str, target: str) -> Self:
        self.check(source, target)
        if target not in self.links[source]:
            raise FootfallError(f"{source} has no link to {target}")
        rest = {to: share for to, share in self.links[source].items() if to != target}
        return replace(self, links={**self.links, source: rest})

    def depths(self) -> dict[str, int]:
        """Count the fewest links from home to each page that can be reached, nearest first."""
        depths, queue = {self.home: 0}, [self.home]
        for page in queue:
            for to in self.links[page]:
                if to not in depths:
                    depths[to] = depths[page] + 1
                    queue.append(to)
        return depths

    def demand_for(self, targets: Iterable[str]) -> dict[str, float]:
        """Give the visits of these targets. One that nobody was seen to look for has one."""
        return {page: self.demand.get(page, 1) for page in targets}


def _shares(counts: Mapping[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {page: count / total for page, count in counts.items()}
