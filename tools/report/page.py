"""Building the pages, each as one file with its markup, styles, script and data.

What came from a log travels only as JSON, and the scripts put it on the page only as text. The
content security policy stands behind that: no script runs but the page's own.
"""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import msgspec

from footfall.models.plurals import numbered
from footfall.streams.archive import statistics
from footfall.streams.archive.groups import DIMENSIONS, largest_of_actors
from footfall.streams.archive.selection import ROBOTS, Selected, Selection
from footfall.streams.view import StateView
from footfall.tools.report.data import PARTS, ROWS, SUBJECTS, Report
from footfall.tools.report.display import Data, Privacy, displayed
from footfall.tools.terminal import percentage, size

# What report.html has besides the overview and the robots' tables.
FILE_PARTS = "defence", "ledger", "people"
MOST_BYTES = 5_000_000
# How many of each robot's addresses, and of its paths, the file has.
TOP = 5
# A robot's path is checked against the private pages of this many of the busiest sites.
MOST_SITES = 100

_FOLDER = Path(__file__).parent


def static_report(
    view: StateView, period: Selection, state: Path | None, warnings: Sequence[str] = ()
) -> tuple[str, str]:
    """Return report.html, and its headline for the terminal. Its commands name `state`."""
    with view.select(period) as selected:
        most = ROWS
        while True:
            data = _file_data(view, selected, most, warnings)
            text = report_page(data | {"state": state and str(state)})
            if len(text.encode()) < MOST_BYTES or most == 1:
                return text, _headline(data["parties"])
            most //= 2  # only very long names, in very many rows, come to this


def report_page(data: Data) -> str:
    """Write the report, or the dashboard, whose data says only how it opens."""
    return page("report", "footfall", data | {"subjects": SUBJECTS, "most_rows": ROWS})


def page(name: str, title: str, data: object) -> str:
    """Write a page from NAME.html, NAME.css and NAME.js, after the base files and any NAME-*.js."""
    parts = sorted(path.name for path in _FOLDER.glob(f"{name}-*.js"))
    script = "\n".join(map(_asset, ["base.js", *parts, f"{name}.js"]))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{_asset("base.css")}{_asset(f"{name}.css")}</style>
</head>
<body>
{_asset(f"{name}.html")}<script type="application/json" id="data">{text}</script>
<script>{script}</script>
</body>
</html>
"""


def _asset(name: str) -> str:
    return (_FOLDER / name).read_text("utf-8")


def _file_data(view: StateView, selected: Selected, most: int, warnings: Sequence[str]) -> Data:
    """Describe all the traffic. The tables name only robots, since the file may be passed on."""
    blocklist, robots = view.blocklist(), selected.with_verdicts(who="robots")
    privacy = Privacy(view, statistics.sites(selected, MOST_SITES))
    of_all, of_robots = (
        Report(view, each, blocklist, most, privacy) for each in (selected, robots)
    )
    data = of_all.overview(warnings)
    for name in *FILE_PARTS, *DIMENSIONS:
        data |= PARTS[name](of_robots if name in DIMENSIONS else of_all)
    data["decisions"] = []  # they may name people
    actors = {row.get("keys", row)["name"]: row for row in data["actors"]}
    for dimension in "client", "path":
        for actor, top in largest_of_actors(robots, dimension, [*actors], TOP).items():
            kept = privacy.without_private(top) if dimension == "path" else top
            actors[actor][f"{dimension}s"] = displayed(kept)
    return data


def _headline(classes: list[Data]) -> str:
    requests, sizes = (sum(classes[n][cost] for n in ROBOTS) for cost in ("requests", "size"))
    whole = classes[-1]
    return (
        f"robots made {percentage(requests, whole['requests'])} of "
        f"{numbered(whole['requests'], 'request')} "
        f"and took {percentage(sizes, whole['size'])} of {size(whole['size'])}."
    )
