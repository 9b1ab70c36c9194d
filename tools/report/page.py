"""One file from a page's markup, styles, script and data.

What came from a log travels only as JSON, and the scripts put it on the page only as text. The
content security policy stands behind that: no script runs but the page's own.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import msgspec

# The report's scripts, each after those that it uses.
_REPORT_PARTS = (
    *("patch", "format", "view", "table", "chart", "header"),
    *("traffic", "tables", "defence", "crawlers", "people", "notes", "file"),
)


def report_page(data: object) -> str:
    """Write the report, or the dashboard, whose data says only how it opens."""
    return page("report", "footfall", data, tuple(f"report-{part}" for part in _REPORT_PARTS))


def page(name: str, title: str, data: object, parts: tuple[str, ...] = ()) -> str:
    """From `NAME.html`, `NAME.css` and `NAME.js`, after what all pages share and its `parts`."""
    script = "\n".join(_asset(f"{each}.js") for each in ("base", *parts, name))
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
    return files(__package__).joinpath(name).read_text("utf-8")
