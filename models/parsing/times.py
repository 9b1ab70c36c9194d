"""Times as logs write them, to seconds since 1970."""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from footfall.models.parsing.entries import UnusableLineError

# `$time_local`: the minute, the second and the zone.
LOCAL = r"(\d\d/\w{3}/\d{4}:\d\d:\d\d):([0-5]\d) ([+-]\d{4})"

_LOCAL = re.compile(rf"\[?{LOCAL}\]?", re.ASCII)
# Ten digits of seconds serve from 2001 to 2286. More digits are fractions, with a point or without.
_EPOCH = re.compile(r"(\d{10})(?:\.\d*+|(?:\d{3}){1,3}(?:\.\d*+)?)?", re.ASCII)
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@lru_cache(64)
def read_time(text: str) -> int:
    """A time with no zone is taken to be UTC.

    >>> {read_time(t) for t in ["01/Mar/2026:11:00:00 +0100", "2026-03-01T10:00:00.9Z"]}
    {1772359200}
    """
    is_iso = text[4:5] == "-"
    if not is_iso and (match := _LOCAL.fullmatch(text)):
        return minute_of(match[1], match[3]) + int(match[2])
    if not is_iso and (match := _EPOCH.fullmatch(text)):
        return int(match[1])
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UnusableLineError("time") from None
    return _seconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


@lru_cache(1024)
def minute_of(text: str, zone: str) -> int:
    try:
        offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:]))
        day = int(text[7:11]), _MONTHS.index(text[3:6]) + 1, int(text[:2])
        return _seconds(datetime(*day, int(text[12:14]), int(text[15:]), tzinfo=timezone(offset)))
    except ValueError:
        raise UnusableLineError("time") from None


def _seconds(moment: datetime) -> int:
    if not 1970 < moment.year < 9999:
        raise UnusableLineError("time")
    return int(moment.timestamp())
