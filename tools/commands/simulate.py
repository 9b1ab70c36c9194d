"""`footfall simulate`"""

from collections.abc import Iterable
from itertools import islice, product
from pathlib import Path

import click

from footfall.models.errors import FootfallError
from footfall.models.links.ants import Result, estimate, gain
from footfall.models.links.ants import simulate as run
from footfall.models.links.graph import Site
from footfall.models.links.suggestions import Link, MissingLink, Survey, best_links, ranked
from footfall.models.plurals import numbered
from footfall.streams.settings import Settings
from footfall.streams.site_files import load_site
from footfall.tools.options import FILE, json_option
from footfall.tools.report.ants import Account, Recording, ants_page
from footfall.tools.surveys import (
    Surveys,
    format_estimate,
    format_gain,
    no_suggestion,
    with_surveys,
)
from footfall.tools.terminal import echo_json, printable, table, warn

# Without --target, the ants look for this many of the most wanted pages.
TARGETS = 20
# The times of the paper's table, where the run reaches them.
TABLE_SECONDS = 60, 360, 960, 2460


@click.command()
@click.option(
    "--target",
    "targets",
    metavar="PAGE",
    multiple=True,
    help=f"What the ants look for; may be repeated. By default, the {TARGETS} most wanted pages.",
)
@click.option("--add-link", "added", metavar="FROM TO", nargs=2, multiple=True, help="Add a link.")
@click.option(
    "--remove-link", "removed", metavar="FROM TO", nargs=2, multiple=True, help="Remove a link."
)
@click.option("--best", metavar="K", type=click.IntRange(1), help="Find and add the best K links.")
@click.option(
    "--html",
    type=FILE,
    help="Write a page that shows the ants at work; by default, with the best suggested link.",
)
@json_option
@with_surveys
def simulate(
    surveys: Surveys | None,
    targets: tuple[str, ...],
    added: tuple[Link, ...],
    removed: tuple[Link, ...],
    best: int | None,
    html: Path | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Simulate how well visitors find pages, before and after a change to the links.

    \b
      footfall simulate access.log --html ants.html
      footfall simulate access.log --target /pricing --add-link /docs/ /pricing
      footfall simulate --state state --best 3 --html ants.html
      footfall simulate --site links.csv --target /jobs --remove-link /about /jobs
    """
    ants = settings.ants
    surveyed = surveys() if surveys else []
    if surveys and not surveyed:
        raise FootfallError("people viewed no page in this log, so there is no site to simulate")
    survey, finding, notes = next(iter(surveyed), None), None, list[str]()
    if html and not (targets or added or removed or best):
        if suggested := ranked(surveyed):
            finding, survey = suggested[0]
            added, notes = ((finding.expected, finding.target),), [_evidence(finding, survey.host)]
        else:
            why = no_suggestion(surveyed) if surveyed else "No link can be suggested without a log."
            notes = [why, "The site is shown as it is."]
    before = after = survey.site if survey else _site_file(settings)
    for link in removed:
        after = after.without_link(*link)
    for link in added:
        after = after.with_link(*link, ants.prominence)
    demand = {finding.target: 1.0} if finding else _demand(before, after, targets)
    if best:
        candidates = _candidates(survey, after, demand)[: settings.links.top]
        found = tuple(islice(best_links(after, demand, candidates, ants), best))
        if len(found) < best:
            tried = numbered(len(candidates), "link")
            warn(f"of {tried} tried, {len(found)} added to the throughput")
        for link in found:
            after = after.with_link(*link, ants.prominence)
        added += found

    sites = {"before": before, "after": after} if added or removed else {"before": before}
    recordings = {name: Recording() for name in sites}
    results = {
        name: run(site, demand, ants, recordings[name].watch) for name, site in sites.items()
    }
    total = sum(demand.values())
    worth = gain(*results.values()) if "after" in results else None
    report = {
        "home": before.home,
        "targets": {page: round(visits / total, 4) for page, visits in demand.items()},
        "added": added,
        "removed": removed,
        "runs": ants.runs,
        "times": results["before"].times,
        "before": _figures(results["before"]),
        "after": _figures(results["after"]) if "after" in results else None,
        "gain": worth,
    }
    wanted = next(iter(demand)) if len(demand) == 1 else f"{len(demand)} pages, weighted by demand"
    account = Account(
        [*notes, f"Ants leave {before.home} and look for {wanted}"],
        f"Gain: {format_gain(worth)}" if html and worth else None,
        _rows(results),
        f"Mean ± deviation of {numbered(ants.runs, 'run')}; for a change, ± its standard error.",
    )
    if html:
        html.write_text(ants_page(report, account, sites, recordings, demand), "utf-8")
    if as_json:
        echo_json(report)
    else:
        click.echo(_as_text(account, added, removed))


def _site_file(settings: Settings) -> Site:
    if not settings.links.site:
        raise click.UsageError("give a LOG, --state or --site")
    return load_site(Path(settings.links.site)).starting_at(settings.links.home)


def _evidence(best: MissingLink, host: str) -> str:
    return (
        f"The best suggested link{f' on {host}' if host else ''} is to {best.target} from "
        f"{best.expected}, where {best.backtracks:,} of its {numbered(best.visits, 'visit')} "
        "looked first."
    )


def _demand(before: Site, after: Site, targets: tuple[str, ...]) -> dict[str, float]:
    before.check(*targets)
    reachable = (before.depths().keys() | after.depths().keys()) - {before.home}
    for target in targets:
        if target == before.home:
            raise FootfallError(f"{target} is where the ants start; give another --target")
        if target not in reachable:
            raise FootfallError(
                f"no known links lead from {before.home} to {target}; "
                "add one with --add-link, or start elsewhere with links.home"
            )
    wanted = sorted(reachable & before.demand.keys(), key=lambda p: (-before.demand[p], p))
    if not (chosen := targets or wanted[:TARGETS]):
        raise FootfallError(f"no page that people want is known under {before.home}; give --target")
    return before.demand_for(chosen)


def _candidates(survey: Survey | None, site: Site, demand: dict[str, float]) -> list[Link]:
    """List links to try: from where people looked, then from the pages nearest to home."""
    looked = [(f.expected, f.target) for f in (survey.missing_links if survey else ())]
    links = dict.fromkeys([*looked, *product(site.depths(), demand)])
    return [(a, b) for a, b in links if b in demand and a != b and b not in site.links[a]]


def _figures(result: Result) -> dict[str, object]:
    return {
        "throughput": [estimate(column) for column in result.throughput.T],
        "clicks": estimate(result.clicks),
        "seconds": estimate(result.seconds),
    }


def _rows(results: dict[str, Result]) -> list[list[str]]:
    times = results["before"].times
    figures = {
        f"throughput % at {time:,} s": [100 * each.throughput[:, n] for each in results.values()]
        for n, time in enumerate(times)
        if time in TABLE_SECONDS or time == times[-1]
    }
    figures["throughput %, mean over time"] = [100 * each.overall for each in results.values()]
    figures["clicks to the target"] = [each.clicks for each in results.values()]
    figures["seconds to the target"] = [each.seconds for each in results.values()]
    rows = [["", *results, *["change"] * (len(results) - 1)]]
    for name, (first, *others) in figures.items():
        changes = [format_estimate(estimate(other - first), is_change=True) for other in others]
        rows.append(
            [name, *(format_estimate(estimate(each)) for each in (first, *others)), *changes]
        )
    return rows


def _as_text(account: Account, added: Iterable[Link], removed: Iterable[Link]) -> str:
    lines = [
        *account.opening,
        *(f"Added: {source} -> {to}" for source, to in added),
        *(f"Removed: {source} -> {to}" for source, to in removed),
        account.gain,
    ]
    head = "\n".join(printable(line) for line in lines if line)
    figures = table(account.rows, "<>>>"[: len(account.rows[0])])
    return f"{head}\n\n{figures}\n\n{account.footnote}"
