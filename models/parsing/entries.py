"""Entries: the fields of a line, before any setting is applied."""

import re

from msgspec import Struct

from footfall.models.columns import Columns, Flags, Floats, Ints, Texts


class UnusableLineError(Exception):
    """A line cannot be used. The argument is the reason, from a small fixed set."""


class Entry(Struct, gc=False):
    """One line's fields. Text is as logged, and None means that the format has no such field."""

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


def unescape(field: str) -> str:
    """Undo nginx's `\\xNN` and Apache's `\\"` escapes."""
    if "\\" not in field:
        return field
    raw = _ESCAPE.sub(lambda m: m[2] or bytes.fromhex(m[1].decode()), field.encode())
    return raw.decode(errors="replace")
