"""Reading lines in nginx's combined format or the Common Log Format."""

import re
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from hashlib import blake2b

from footfall.models.addresses import canonical_client
from footfall.models.requests import Request
from footfall.models.resources import Resource, resource_of

# Lines repeat their clients, agents and targets, so each is worked out once and remembered.
CACHE_SIZE = 1 << 15

# Nothing real is longer. Pages and agents are stored and sent in bulk, so they need bounds.
LONGEST_PAGE = 1000  # bytes
LONGEST_AGENT = 2000

_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
# A user name may hold spaces and brackets but never a colon, which tells it from a torn line.
_LINE = re.compile(
    r"(\S++) \S++ ([^:]+?) \[(\d\d/\w{3}/\d{4}:\d\d:\d\d):([0-5]\d) ([+-]\d{4})\] "
    rf'"(.*?)" (\d{{3}}) (\d{{1,18}}|-)(?: "({_QUOTED})" "({_QUOTED})"(?:\s.*)?|\s*)$',
    re.ASCII,
)
_REQUEST = re.compile(r"([A-Z][A-Z_-]*+) (?:https?://[^/ ]*+)?(.*?)(?: HTTP/[\d.]++)?")
_ESCAPE = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


class UnusableLineError(Exception):
    """Its argument is the reason, from a small fixed set."""


def read_line(text: str, number: int) -> Request:
    match = _LINE.match(text)
    if match is None:
        raise UnusableLineError("format")
    client, user, minute, second, zone, request, status, size, referer, agent = match.groups()
    visitor, client, agent = _who(client, agent)
    method, path, query, resource, page = _what(request)
    return Request(
        _minute(minute, zone) + int(second),
        visitor,
        "",
        client,
        "" if user == "-" else user,
        method,
        path,
        query,
        resource,
        page if status == "200" or status == "304" else "",
        int(status),
        0 if size == "-" else int(size),
        referer and _text(referer),
        agent,
        number,
    )


@lru_cache(CACHE_SIZE)
def _minute(text: str, zone: str) -> int:
    try:
        offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))
        day = int(text[7:11]), _MONTHS.index(text[3:6]) + 1, int(text[:2])
        moment = datetime(*day, int(text[12:14]), int(text[15:]), tzinfo=timezone(offset))
    except ValueError:
        raise UnusableLineError("time") from None
    if not 1970 < moment.year < 9999:
        raise UnusableLineError("time")
    return int(moment.timestamp())


@lru_cache(CACHE_SIZE)
def _who(client: str, agent: str | None) -> tuple[str, str, str | None]:
    """A visitor goes by its user agent as logged; records show the agent with escapes undone."""
    logged, agent = "" if agent in (None, "-") else agent, agent and _text(agent)[:LONGEST_AGENT]
    if client == "-":
        return "", client, agent
    address = canonical_client(client)
    if address is None:
        raise UnusableLineError("client")
    return blake2b(f" {address} {logged}".encode(), digest_size=8).hexdigest(), address, agent


@lru_cache(CACHE_SIZE)
def _what(request: str) -> tuple[str, str, str, Resource, str]:
    match = _REQUEST.fullmatch(request)
    if match is None:
        return "", "", "", Resource.OTHER, ""
    method, target = match.groups()
    path, _, query = target.partition("?")
    path = path or "/"
    resource = resource_of(path)
    is_page = method == "GET" and resource is Resource.PAGE and " " not in target
    is_page = is_page and len(path.encode()) <= LONGEST_PAGE
    return method, path, query, resource, path if is_page else ""


def _text(field: str) -> str:
    """Undo nginx's `\\xNN` and Apache's `\\"` escapes."""
    if "\\" not in field:
        return "" if field == "-" else field
    raw = _ESCAPE.sub(lambda m: m[2] or bytes.fromhex(m[1].decode()), field.encode())
    return raw.decode(errors="replace")
