"""What a line says, before any setting is applied, and the nginx variables that say it."""

import re
from collections.abc import Mapping

from msgspec import Struct

# Of a size, only these many are read. It is far past its cap by then.
SIZE_DIGITS = 18
# Keeps a time such as 1e999 finite. A month is longer than any real answer takes.
LONGEST_ANSWER = 30 * 24 * 3600.0


class UnusableLineError(Exception):
    """Its argument is the reason, from a small fixed set."""


class Entry(Struct, gc=False):
    """Text is as logged. None means that the format has no such field."""

    time: int
    client: str
    user: str
    request: str  # the request line
    status: int
    size: int
    referer: str | None
    user_agent: str | None
    host: str = ""
    escaped: bool = True  # whether its text has `\xNN` escapes
    forwarded: str = ""  # X-Forwarded-For
    purpose: str | None = None  # Sec-Purpose
    cookies: str | None = None
    seconds: float | None = None  # to answer it
    upstream_seconds: float | None = None


_ESCAPE = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')
_DURATION = re.compile(r"(\d++(?:\.\d++)?+(?:[eE][+-]?+\d++)?+) ?+([nuµm]?s|[mh])?+", re.ASCII)
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "": 1, "s": 1, "m": 60, "h": 3600}


def unescape(field: str) -> str:
    """Undo nginx's `\\xNN` and Apache's `\\"` escapes."""
    if "\\" not in field:
        return field
    raw = _ESCAPE.sub(lambda m: m[2] or bytes.fromhex(m[1].decode()), field.encode())
    return raw.decode(errors="replace")


def add_details(entry: Entry, fields: Mapping[str, str]) -> None:
    """Fill in what few formats have. The keys are those of `names.FIELDS`."""
    entry.host = entry.host or fields.get("host", "")
    entry.forwarded = fields.get("forwarded", "")
    entry.purpose = fields.get("purpose")
    entry.cookies = fields.get("cookies")
    if "seconds" in fields:
        entry.seconds = _seconds(fields["seconds"])
    if "upstream_seconds" in fields:
        entry.upstream_seconds = _seconds(fields["upstream_seconds"])


def _seconds(text: str) -> float | None:
    """nginx lists a time for each upstream that it tried, and Go writes units.

    >>> _seconds("0.25, 0.5"), _seconds("6.767e-05"), _seconds("1m1.5s"), _seconds("-")
    (0.75, 6.767e-05, 61.5, None)
    """
    parts = [float(number) * _UNITS[unit] for number, unit in _DURATION.findall(text)]
    return round(min(sum(parts), LONGEST_ANSWER), 9) if parts else None
