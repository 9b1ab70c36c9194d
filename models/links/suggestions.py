"""Which links to add: those that backtracks call for, each valued by simulation."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import sqrt
from typing import NamedTuple

from footfall.models.links.ants import gain, simulate
from footfall.models.links.graph import Site
from footfall.models.links.settings import AntSettings, LinkSettings, Strategy
from footfall.models.links.usage import Usage
from footfall.models.records import Suggestion, utc
from footfall.models.tokens import masked

# Each strategy's score for a page, by its place (from 0) among those that a search turned back at.
SCORES: dict[Strategy, Callable[[int, int], float]] = {
    "first": lambda place, _: float(place == 0),
    "benefit": lambda place, _: 0.5**place,
    "time": lambda place, length: float(length - place),
}

# Standard errors: a share passes if it is above the least with 95 % confidence.
CONFIDENCE = 1.645

Link = tuple[str, str]


class MissingLink(NamedTuple):
    """A link that backtracks call for: from the `expected` page to the `target`."""

    score: float
    target: str
    expected: str
    actual: str
    backtracks: int  # searches that turned back there
    visits: int
    clicks_saved: float  # by each of them


def missing_links(
    target: str, usage: Usage, linking: Container[str], settings: LinkSettings
) -> Iterator[MissingLink]:
    """Find the pages that should link to a target. `linking` has those that do already."""
    score, searches = SCORES[settings.strategy], list(usage.searches.values())
    lists = [search.expected for search in searches]
    tried = set()
    while True:
        scores: defaultdict[str, float] = defaultdict(float)
        for search, pages in zip(searches, lists, strict=True):
            for place, page in enumerate(pages):
                if page not in linking and page not in tried:
                    scores[page] += search.count * score(place, len(pages))
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < settings.min_score:
            return
        tried.add(best)
        there = [search for search in searches if best in search.expected]
        count = sum(search.count for search in there)
        share = least_share(count, visits := usage.visits)
        if count >= settings.min_backtracks and share >= settings.min_share:
            saved = sum(search.saved[search.expected.index(best)] for search in there) / count
            actual = masked(max(usage.actual, key=usage.actual.__getitem__))
            yield MissingLink(scores[best], target, best, actual, count, visits, round(saved, 1))
            # With a link there, these searches would have gone no further.
            lists = [pages[: pages.index(best)] if best in pages else pages for pages in lists]


def least_share(part: int, whole: int) -> float:
    """Give the lower end of Wilson's interval.

    >>> round(least_share(23, 76), 2), round(least_share(1, 3), 2)
    (0.22, 0.08)
    """
    z = CONFIDENCE
    spread = z * sqrt(part * (whole - part) / whole + z * z / 4)
    return (part + z * z / 2 - spread) / (whole + z * z)


@dataclass(frozen=True)
class Survey:
    """All that was mined of one site, beside the graph that the operator has `given`."""

    host: str
    usages: Mapping[str, Usage]
    given: Site | None
    settings: LinkSettings

    @cached_property
    def site(self) -> Site:
        site = Site.of(self.usages, self.given).starting_at(self.settings.home)
        for link in self.missing_links:
            if link.target in site.links[link.expected]:  # a stray passage
                site = site.without_link(link.expected, link.target)
        return site

    @property
    def searches(self) -> int:
        return sum(usage.visits for usage in self.usages.values())

    @property
    def backtracked(self) -> int:
        return sum(each.count for usage in self.usages.values() for each in usage.searches.values())

    @cached_property
    def missing_links(self) -> list[MissingLink]:
        """The links that the site lacks, the best first."""
        linking = defaultdict(set)
        for page, usage in self.usages.items():
            for to in usage.possible_links():
                linking[to].add(page)
        for page, links in (self.given.links if self.given else {}).items():
            for to in links:
                linking[to].add(page)
        found = (
            link
            for target, usage in self.usages.items()
            if usage.searches and target not in ("/", self.settings.home)
            for link in missing_links(target, usage, linking[target], self.settings)
            if link.expected in self.usages
        )
        return sorted(found, key=lambda each: (-each.score, each.target, each.expected))


def ranked(surveys: Sequence[Survey]) -> list[tuple[MissingLink, Survey]]:
    """List the missing links of all sites, the best first, each with its site's survey."""
    found = [(link, survey) for survey in surveys for link in survey.missing_links]
    return sorted(found, key=lambda pair: -pair[0].score)


def suggestions(surveys: Sequence[Survey], ants: AntSettings, top: int) -> list[Suggestion]:
    """Suggest the best links of all sites, each simulated with every ant after its target."""
    time = max((usage.time for each in surveys for usage in each.usages.values()), default=0)
    sites = {survey.host: survey for survey in surveys}
    before = cache(lambda host, target: simulate(sites[host].site, {target: 1}, ants))

    def suggest(rank: int, link: MissingLink, survey: Survey) -> Suggestion:
        changed = survey.site.with_link(link.expected, link.target, ants.prominence)
        worth = gain(before(survey.host, link.target), simulate(changed, {link.target: 1}, ants))
        fields, host = link._replace(score=round(link.score, 2))._asdict(), survey.host or None
        return Suggestion(f"{time}-{rank}", utc(time), rank, **fields, gain=worth, host=host)

    return [suggest(rank, *pair) for rank, pair in enumerate(ranked(surveys)[:top], 1)]


def best_links(
    site: Site, demand: Mapping[str, float], candidates: Sequence[Link], ants: AntSettings
) -> Iterator[Link]:
    """Choose links greedily, each adding most to the throughput, while any adds at all."""

    def throughput(site: Site) -> float:
        return float(simulate(site, demand, ants).overall.mean())

    left, so_far = list(candidates), throughput(site)
    while left:
        values = {link: throughput(site.with_link(*link, ants.prominence)) for link in left}
        best = max(left, key=values.__getitem__)
        if values[best] <= so_far:
            return
        yield best
        site, so_far = site.with_link(*best, ants.prominence), values[best]
        left.remove(best)
