"""What a line says, before any setting is applied, and the nginx variables that say it."""

import re
from collections.abc import Mapping

from msgspec import Struct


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
_NUMBER = re.compile(r"\d{1,9}+(?:\.\d++)?+", re.ASCII)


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
    """nginx lists a time for each upstream that it tried."""
    return sum(map(float, times)) if (times := _NUMBER.findall(text)) else None
