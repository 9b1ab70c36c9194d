"""The names that formats give their fields, and reading those fields into an `Entry`."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from footfall.models.parsing.entries import Entry, UnusableLineError
from footfall.models.parsing.pages import PROTOCOL

# Of a size, only these many are read. It is far past its cap by then.
SIZE_DIGITS = 18
# Keeps a time such as 1e999 finite. A month is longer than any real answer takes.
LONGEST_ANSWER = 30 * 24 * 3600.0

# For each field: nginx's variables, then the usual short forms. Earlier names are preferred.
FIELDS = {
    "time": "time_iso8601 time_local msec time timestamp ts datetime date start_time startutc "
    "strftime edgestarttimestamp edgeendtimestamp",
    "client": "remote_addr remote_ip client_ip clientip client_addr client remote_address "
    "remote_host ip addr remote source_ip clienthost",
    "user": "remote_user user username user_id",
    "request": "request request_line req",
    "method": "request_method method http_method verb requestmethod clientrequestmethod",
    "target": "request_uri url_original requestpath clientrequesturi",
    "path": "uri document_uri url path request_url request_path url_path clientrequestpath",
    "query": "args query_string query request_query url_query",
    "protocol": "server_protocol protocol proto request_protocol requestprotocol "
    "clientrequestprotocol",
    "status": "status status_code response_status response_code code response downstreamstatus "
    "edgeresponsestatus",
    "size": "body_bytes_sent bytes_sent bytes size body_bytes response_size response_bytes "
    "downstreamcontentsize edgeresponsebodybytes edgeresponsebytes",
    "referer": "http_referer http_referrer referer referrer ref request_referer "
    "clientrequestreferer",
    "user_agent": "http_user_agent user_agent useragent ua agent user_agent_original "
    "request_user_agent clientrequestuseragent",
    "host": "host http_host vhost server_name request_host domain requesthost clientrequesthost",
    "forwarded": "http_x_forwarded_for x_forwarded_for forwarded_for xff "
    "proxy_add_x_forwarded_for http_cf_connecting_ip http_x_real_ip",
    "purpose": "http_sec_purpose sec_purpose http_purpose purpose",
    "cookies": "http_cookie cookie cookies",
    "language": "http_accept_language accept_language request_accept_language",
    "fetch_site": "http_sec_fetch_site sec_fetch_site request_sec_fetch_site http_sec_fetch_mode "
    "sec_fetch_mode http_sec_fetch_dest sec_fetch_dest",
    "seconds": "request_time rt duration response_time",
    "upstream_seconds": "upstream_response_time urt upstream_time originduration "
    "originresponsedurationms",
}
BY_NAME = {
    name: (field, rank)
    for field, names in FIELDS.items()
    for rank, name in enumerate(names.split())
}

# `$time_local`: the minute, the second and the zone.
LOCAL = r"(\d\d/\w{3}/\d{4}:\d\d:\d\d):([0-5]\d) ([+-]\d{4})"

_LOCAL = re.compile(rf"\[?{LOCAL}\]?", re.ASCII)
# Ten digits of seconds serve from 2001 to 2286. More digits are fractions, with a point or without.
_EPOCH = re.compile(r"(\d{10})(?:\.\d*+|(?:\d{3}){1,3}(?:\.\d*+)?)?", re.ASCII)
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]

_DURATION = re.compile(r"(\d++(?:\.\d++)?+(?:[eE][+-]?+\d++)?+) ?+([nuµm]?s|[mh])?+", re.ASCII)
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "": 1, "s": 1, "m": 60, "h": 3600}


def missing_variables(fields: Collection[str]) -> list[str]:
    """List the variables that a format with these fields needs and lacks."""
    has_target = "target" in fields or "path" in fields
    needs = {
        "$remote_addr": "client" in fields,
        "$time_local (or $time_iso8601 or $msec)": "time" in fields,
        "$request (or $request_method and $request_uri)": "request" in fields
        or ("method" in fields and has_target),
        "$status": "status" in fields,
    }
    return [variable for variable, is_there in needs.items() if not is_there]


def entry_of(fields: Mapping[str, str], *, escaped: bool) -> Entry:
    """Make an entry from a line's texts, by the keys of `FIELDS`. The needed ones must be there."""
    if (status := status_in(fields["status"])) < 0:
        raise UnusableLineError("format")
    if (time := read_time(fields["time"])) is None:
        raise UnusableLineError("time")
    entry = Entry(
        time,
        fields["client"] or "-",
        fields.get("user", ""),
        request_line(fields),
        status,
        size_in(fields.get("size", "")),
        fields.get("referer"),
        fields.get("user_agent"),
        escaped=escaped,
    )
    add_details(entry, fields)
    return entry


def add_details(entry: Entry, fields: Mapping[str, str]) -> None:
    """Fill in the fields that few formats have."""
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
    """Read a duration. nginx lists one for each upstream that it tried, and Go writes units.

    >>> seconds_in("0.25, 0.5"), seconds_in("6.767e-05"), seconds_in("1m1.5s"), seconds_in("-")
    (0.75, 6.767e-05, 61.5, None)
    """
    parts = [float(number) * _UNITS[unit] for number, unit in _DURATION.findall(text)]
    return round(min(sum(parts), LONGEST_ANSWER), 9) if parts else None


def status_in(text: str) -> int:
    """Read a status, or give -1."""
    return int(text) if len(text) <= 3 and text.isascii() and text.isdigit() else -1


def size_in(text: str) -> int:
    """Read a size, or give 0."""
    return int(text) if (text := text[:SIZE_DIGITS]).isascii() and text.isdigit() else 0


def request_line(fields: Mapping[str, str]) -> str:
    """Give the request line, or put it together from the method, target and protocol."""
    request, method = fields.get("request"), fields.get("method", "")
    if request is not None and not (method and request.startswith("/")):
        return request
    target = request or fields.get("target") or fields.get("path", "")
    if (query := fields.get("query", "").removeprefix("?")) not in ("", "-") and "?" not in target:
        target = f"{target}?{query}"
    protocol = fields.get("protocol", "")
    return f"{method} {target} {protocol}" if PROTOCOL.fullmatch(protocol) else f"{method} {target}"


@lru_cache(64)
def read_time(text: str) -> int | None:
    """Read a time as seconds since 1970, or give None. With no zone it is UTC.

    >>> {read_time(t) for t in ["01/Mar/2026:11:00:00 +0100", "2026-03-01T10:00:00.9Z"]}
    {1772359200}
    """
    is_iso = text[4:5] == "-"
    try:
        if not is_iso and (match := _LOCAL.fullmatch(text)):
            return minute_of(match[1], match[3]) + int(match[2])
        if not is_iso and (match := _EPOCH.fullmatch(text)):
            return int(match[1])
        moment = datetime.fromisoformat(text)
        return _timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, UnusableLineError):
        return None


@lru_cache(1024)
def minute_of(text: str, zone: str) -> int:
    """Read the minute and the zone that `LOCAL` matched, as seconds since 1970."""
    try:
        offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))
        day = int(text[7:11]), _MONTHS.index(text[3:6]) + 1, int(text[:2])
        return _timestamp(datetime(*day, int(text[12:14]), int(text[15:]), tzinfo=timezone(offset)))
    except ValueError:
        raise UnusableLineError("time") from None


def _timestamp(moment: datetime) -> int:
    if not 1970 < moment.year < 9999:
        raise ValueError
    return int(moment.timestamp())
