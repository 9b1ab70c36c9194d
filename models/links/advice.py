"""Which links to add: those that backtracks call for, each valued by simulation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from footfall.models.links.graph import Site
from footfall.models.links.results import Result, gain, simulate
from footfall.models.links.settings import AntSettings, LinkSettings
from footfall.models.links.strategies import Finding, findings
from footfall.models.links.usage import Usage
from footfall.models.records import Suggestion, utc

Link = tuple[str, str]


@dataclass(frozen=True)
class Survey:
    """All that was mined of one site."""

    host: str
    usages: Mapping[str, Usage]
    known: Site | None
    settings: LinkSettings

    @cached_property
    def site(self) -> Site:
        site = Site.of(self.usages, self.known).starting_at(self.settings.home)
        for finding in self.findings:
            if finding.target in site.links[finding.expected]:  # a stray passage
                site = site.without_link(finding.expected, finding.target)
        return site

    @property
    def searches(self) -> int:
        return sum(usage.visits for usage in self.usages.values())

    @property
    def backtracked(self) -> int:
        return sum(each.count for usage in self.usages.values() for each in usage.searches.values())

    @cached_property
    def findings(self) -> list[Finding]:
        """The best first."""
        linking = defaultdict(set)
        for page, usage in self.usages.items():
            for to in usage.possible_links():
                linking[to].add(page)
        for page, links in (self.known.links if self.known else {}).items():
            for to in links:
                linking[to].add(page)
        found = (
            finding
            for target, usage in self.usages.items()
            if usage.searches and target not in ("/", self.settings.home)
            for finding in findings(target, usage, linking[target], self.settings)
            if finding.expected in self.usages
        )
        return sorted(found, key=lambda each: (-each.score, each.target, each.expected))


def ranked(surveys: Sequence[Survey]) -> list[tuple[Finding, Survey]]:
    """List the findings of all sites, the best first, each with its site's survey."""
    found = [(finding, survey) for survey in surveys for finding in survey.findings]
    return sorted(found, key=lambda pair: -pair[0].score)


def suggestions(surveys: Sequence[Survey], ants: AntSettings, top: int) -> list[Suggestion]:
    """Over all sites. Each is simulated with every ant looking for its target."""
    by_host = {survey.host: survey for survey in surveys}
    time = max((usage.time for each in surveys for usage in each.usages.values()), default=0)

    @cache
    def before(host: str, target: str) -> Result:
        return simulate(by_host[host].site, {target: 1}, ants)

    def suggest(rank: int, finding: Finding, survey: Survey) -> Suggestion:
        score, target = finding.score, finding.target
        changed = survey.site.with_link(finding.expected, target, ants.prominence)
        worth = gain(before(survey.host, target), simulate(changed, {target: 1}, ants))
        return Suggestion(
            f"{time}-{rank}",
            utc(time),
            rank,
            target,
            finding.expected,
            finding.actual,
            finding.backtracks,
            finding.visits,
            finding.clicks_saved,
            round(score, 2),
            worth,
            survey.host or None,
        )

    return [suggest(rank, *pair) for rank, pair in enumerate(ranked(surveys)[:top], 1)]


def best_links(
    site: Site, demand: Mapping[str, float], candidates: Sequence[Link], ants: AntSettings
) -> Iterator[Link]:
    """Greedily: each adds most to the throughput beside those before it, while any adds at all."""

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
