"""A synthetic request and its log line."""

from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

# Spelt out because strftime's names follow the locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class ActorKind(StrEnum):
    """Who really made a request."""

    PERSON = "person"
    CRAWLER = "crawler"  # says what it is
    SCRAPER = "scraper"  # poses as a browser
    SPIKE = "spike"  # scrapers that come all at once


class Hit(NamedTuple):
    """A synthetic GET request."""

    time: int  # seconds since 1970, UTC
    actor: ActorKind
    client: str
    user_agent: str
    path: str
    size: int
    referer: str = ""
    status: int = 200

    def line(self) -> str:
        """Write it in nginx's combined format, without a newline."""
        time, _, client, user_agent, path, size, referer, status = self
        return (
            f'{client} - - [{_minute(time // 60)}:{time % 60:02} +0000] "GET {path} HTTP/1.1" '
            f'{status} {size} "{referer or "-"}" "{user_agent}"'
        )


@lru_cache(1)  # hits come in time order
def _minute(minutes: int) -> str:
    moment = datetime.fromtimestamp(minutes * 60, UTC)
    return f"{moment:%d}/{_MONTHS[moment.month - 1]}/{moment:%Y:%H:%M}"
