"""report.html: a summary of one period, in one file that needs no server."""

from collections.abc import Sequence
from pathlib import Path

from footfall.streams.archive import statistics
from footfall.streams.archive.selection import Selected, Selection
from footfall.streams.archive.statistics import DIMENSIONS
from footfall.streams.view import View
from footfall.tools.report.data import ROWS, Report
from footfall.tools.report.page import report_page
from footfall.tools.report.privacy import Privacy
from footfall.tools.report.rows import Data, shown

MOST_BYTES = 5_000_000
# Of each robot's addresses, and of its paths.
TOP = 5
# A robot's path is held against the private pages of this many of the busiest sites.
MOST_SITES = 100


def static_report(
    view: View, period: Selection, state: Path | None, warnings: Sequence[str] = ()
) -> str:
    """Write the page. It names `state` in the commands that tell what it lacks."""
    with view.select(period) as selected:
        most = ROWS
        while True:
            data = _summary(view, selected, most, warnings)
            text = report_page(data | {"state": state and str(state)})
            if len(text.encode()) < MOST_BYTES or most == 1:
                return text
            most //= 2  # only very long names, in very many rows, come to this


def _summary(view: View, selected: Selected, most: int, warnings: Sequence[str]) -> Data:
    """Describe all the traffic. The tables name only robots, since the file may be passed on."""
    blocklist, robots = view.blocklist(), selected.of_robots()
    privacy = Privacy(view, statistics.sites(selected, MOST_SITES))
    of_all, of_robots = (
        Report(view, each, blocklist, most, privacy=privacy) for each in (selected, robots)
    )
    data = of_all.overview(warnings)
    for name in "defence", "ledger", "people", *DIMENSIONS:
        data |= (of_robots if name in DIMENSIONS else of_all).part(name)
    data["decisions"] = []  # they may name people
    actors = {row.get("keys", row)["name"]: row for row in data["actors"]}
    for dimension in "client", "path":
        for actor, top in statistics.largest_of_actors(robots, dimension, [*actors], TOP).items():
            kept = privacy.without_private(top) if dimension == "path" else top
            actors[actor][f"{dimension}s"] = shown(kept)
    return data
