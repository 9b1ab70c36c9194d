"""Speculation rules as static files, with the map that picks one by the page that asks."""

import json
import re
from functools import partial
from hashlib import blake2b
from heapq import nlargest
from pathlib import Path

from footfall.models.links.prefetch import speculation_rules
from footfall.models.links.suggestions import Survey
from footfall.streams.files import replace_file
from footfall.streams.view import StateView
from footfall.tools.exports.directives import block, literal
from footfall.tools.exports.nginx import HEADER

# The most viewed pages get rules. nginx tries each in turn.
MOST_PAGES = 1000
# With its escapes, a pattern has to fit in nginx's 4 kB.
LONGEST_PAGE = 500
MAP_FILE = "footfall-prefetch.conf"
EMPTY_FILE = "none.json"

_OURS = re.compile(r"[0-9a-f]{16}\.json")


def prefetches_by_page(view: StateView, survey: Survey) -> dict[str, list[str]]:
    """Give the pages to prefetch from each of the most viewed public pages."""
    usages = survey.usages
    pages = nlargest(MOST_PAGES, usages, lambda page: usages[page].views)
    public = filter(partial(view.predictor().is_public, survey.host), sorted(pages))
    fitting = (page for page in public if len(page.encode()) <= LONGEST_PAGE)
    return {page: found for page in fitting if (found := view.prefetches(survey.host, page))}


def write_rules(folder: Path, prefetches: dict[str, list[str]]) -> None:
    """Write each page's rules, and the map. Names are hashes, since paths are untrusted."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {
        page: f"{blake2b(page.encode(), digest_size=8).hexdigest()}.json" for page in prefetches
    }
    contents = {EMPTY_FILE: [], **{name: prefetches[page] for page, name in names.items()}}
    for name, pages in contents.items():
        replace_file(folder / name, json.dumps(speculation_rules(pages)) + "\n")
    rows = [(f'"~^https?://[^/]+{literal(page)}(?:[?]|$)"', name) for page, name in names.items()]
    text = block("map $http_referer $footfall_rules_file", reversed(rows), EMPTY_FILE)
    replace_file(folder / MAP_FILE, f"{HEADER}\n{text}")
    for path in folder.iterdir():
        if _OURS.fullmatch(path.name) and path.name not in contents:
            path.unlink()
