"""The scorer's own page views, assets and sessions.

They repeat notions that the product has, on purpose: a score must not move because the product
changed its mind about what a page or a session is. Only the splitting of a line is borrowed.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import click

from footfall.models.request import Request

TIMEOUT = 30 * 60
LONGEST_SESSION = 24 * 3600

PAGE_EXTENSIONS = {"html", "htm", "php", "asp", "aspx", "jsp", "shtml", "cgi"}
ASSET_EXTENSIONS = {
    *("css", "js", "mjs"),
    *("png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp"),
    *("woff", "woff2", "ttf", "otf", "eot"),
}
FEED_ENDINGS = ("/feed", "/rss", "/atom")

not_a_page_option = click.option(
    "--not-a-page",
    "not_pages",
    metavar="PATH",
    multiple=True,
    help="Score PATH as no page view, such as a fragment that pages load. May be repeated.",
)


class ScorerVisitor(NamedTuple):
    """A client address and a user agent."""

    client: str
    user_agent: str  # "" when blank or not logged


class ScorerEntry(NamedTuple):
    """What the scorer keeps of a request."""

    line: int  # its place among the usable lines, from 0
    time: int
    visitor: ScorerVisitor
    page: str  # "" unless it is a page view
    asset: bool
    robots_txt: bool
    referred: bool
    traits: int = 0  # of its HTTP version and headers


@dataclass(slots=True)
class ScorerSession:
    """A visitor's requests, up to half an hour's pause or a day in all."""

    visitor: ScorerVisitor
    start: int
    entries: list[ScorerEntry] = field(default_factory=list)

    @property
    def views(self) -> list[ScorerEntry]:
        return [entry for entry in self.entries if entry.page]

    @property
    def referred_assets(self) -> int:
        return sum(entry.asset and entry.referred for entry in self.entries)


def entries_from(
    requests: Iterable[Request], first: int = 0, not_pages: Container[str] = ()
) -> Iterator[ScorerEntry]:
    """Convert the requests that have a client, ignoring all that the product derived from them."""
    for line, request in enumerate(requests, first):
        if request.client == "-":
            continue
        path = request.path.rstrip()  # some clients pad the request line
        viewed = request.method == "GET" and request.status in (200, 304) and _is_page(path)
        yield ScorerEntry(
            line,
            request.time,
            ScorerVisitor(request.client, request.user_agent or ""),
            path if viewed and path not in not_pages else "",
            is_asset(path),
            is_robots_txt(path),
            bool(request.referer),
            request.traits,
        )


def is_robots_txt(path: str) -> bool:
    """Tell whether a path, which may be padded, is that of robots.txt."""
    return path.rstrip() == "/robots.txt"


def is_asset(path: str) -> bool:
    """Tell whether a path is that of a style sheet, script, image or font."""
    return _extension(path.rstrip()) in ASSET_EXTENSIONS


def _is_page(path: str) -> bool:
    if path.removesuffix("/").endswith(FEED_ENDINGS):
        return False
    extension = _extension(path)
    return extension is None or extension in PAGE_EXTENSIONS


def sessions_of(entries: Iterable[ScorerEntry]) -> list[ScorerSession]:
    """Group entries into sessions, in the order in which those start."""
    sessions: list[ScorerSession] = []
    latest: dict[ScorerVisitor, ScorerSession] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        session = latest.get(entry.visitor)
        if session is None or entry.time >= _deadline(session):
            session = latest[entry.visitor] = ScorerSession(entry.visitor, entry.time)
            sessions.append(session)
        session.entries.append(entry)
    return sessions


def _deadline(session: ScorerSession) -> int:
    return min(session.entries[-1].time + TIMEOUT, session.start + LONGEST_SESSION)


@lru_cache(1 << 16)
def _extension(path: str) -> str | None:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else None
