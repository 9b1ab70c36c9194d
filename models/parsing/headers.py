"""Warnings about a log that lacks the request headers which verdicts rest on."""

import re
from collections.abc import Sequence

from footfall.models.parsing.entries import Entry

WITHOUT_AGENTS = (
    "people behind one address count as one visitor, and verdicts are undecided or wrong"
)
WITHOUT_REFERERS = (
    "robots that pose as browsers are not told from people, and predictions are weaker"
)

# A lone scanner sends no user agent either.
FEWEST_LINES = 3
# Browsers send a referer with nearly every one.
FEWEST_ASSETS = 20

_REMEDY = "Have the server log it; Traefik needs `accesslog.fields.headers.names.{}=keep`"
_ASSET = re.compile(r"\.(?:css|js)[ ?]")
_BLANK = (None, "", "-")


def header_advice(sample: Sequence[Entry]) -> str | None:
    """A format may have the fields, and its server still leave them blank."""
    if all(entry.user_agent in _BLANK for entry in sample):
        remedy = _REMEDY.format("User-Agent") + ", and the same for Referer"
        warning = f"none of the first lines has a user agent: {WITHOUT_AGENTS}. {remedy}"
        return warning if len(sample) >= FEWEST_LINES else None
    if all(entry.referer in _BLANK for entry in sample):
        assets = sum(bool(_ASSET.search(entry.request)) for entry in sample)
        remedy = _REMEDY.format("Referer")
        warning = f"none of the first lines has a referer: {WITHOUT_REFERERS}. {remedy}"
        return warning if assets >= FEWEST_ASSETS else None
    return None
