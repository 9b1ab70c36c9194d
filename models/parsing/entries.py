"""What a line says, before any setting is applied, and the nginx variables that say it."""

import re
from collections.abc import Mapping

from msgspec import Struct

from footfall.models.columns import Columns, Flags, Floats, Ints, Texts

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
    language: str = ""  # Accept-Language
    fetch_site: str = ""  # Sec-Fetch-Site, or else another of Sec-Fetch-*


class Entries(Columns):
    """The same fields as `Entry`, for many lines."""

    time: Ints
    client: Texts
    user: Texts
    request: Texts
    status: Ints
    size: Ints
    referer: Texts
    user_agent: Texts
    host: Texts
    escaped: Flags
    forwarded: Texts
    purpose: Texts
    cookies: Texts
    seconds: Floats
    upstream_seconds: Floats
    language: Texts
    fetch_site: Texts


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
    entry.language, entry.fetch_site = fields.get("language", ""), fields.get("fetch_site", "")
    if "seconds" in fields:
        entry.seconds = seconds_in(fields["seconds"])
    if "upstream_seconds" in fields:
        entry.upstream_seconds = seconds_in(fields["upstream_seconds"])


def seconds_in(text: str) -> float | None:
    """nginx lists a time for each upstream that it tried, and Go writes units.

    >>> seconds_in("0.25, 0.5"), seconds_in("6.767e-05"), seconds_in("1m1.5s"), seconds_in("-")
    (0.75, 6.767e-05, 61.5, None)
    """
    parts = [float(number) * _UNITS[unit] for number, unit in _DURATION.findall(text)]
    return round(min(sum(parts), LONGEST_ANSWER), 9) if parts else None
