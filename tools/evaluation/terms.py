"""The scorer's own page views, assets and sessions.

They repeat notions that the product has, on purpose: a score must not move because the product
changed its mind about what a page or a session is. Only the splitting of a line is borrowed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from footfall.models.request import Request
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake, Lines

TIMEOUT = 30 * 60
LONGEST_SESSION = 24 * 3600

PAGE_EXTENSIONS = {"html", "htm", "php", "asp", "aspx", "jsp", "shtml", "cgi"}
ASSET_EXTENSIONS = {
    *("css", "js", "mjs"),
    *("png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp"),
    *("woff", "woff2", "ttf", "otf", "eot"),
}
FEED_ENDINGS = ("/feed", "/rss", "/atom")
# The magazine's pages load this by themselves, so counting it would invent clicks.
FRAGMENTS = {"/src/emoji.html"}


class Visitor(NamedTuple):
    client: str
    user_agent: str  # "" when blank or not logged


class Entry(NamedTuple):
    line: int  # its place among the usable lines, from 0
    time: int
    visitor: Visitor
    page: str  # "" unless it is a page view
    asset: bool
    robots_txt: bool
    referred: bool
    traits: int = 0  # of its HTTP version and headers


@dataclass(slots=True)
class Session:
    visitor: Visitor
    start: int
    entries: list[Entry] = field(default_factory=list)

    @property
    def views(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.page]

    @property
    def referred_assets(self) -> int:
        return sum(entry.asset and entry.referred for entry in self.entries)


def entries_of(lines: Iterable[str]) -> Iterator[Entry]:
    """Leaves out lines that cannot be read or have no client."""
    return entries_from(Intake(Settings()).read([Lines("", 0, list(lines))])[0].rows())


def entries_from(requests: Iterable[Request], first: int = 0) -> Iterator[Entry]:
    """Takes only what the line said, and nothing that the product made of it."""
    for line, request in enumerate(requests, first):
        if request.client == "-":
            continue
        path = request.path.rstrip()  # some clients pad the request line
        viewed = request.method == "GET" and request.status in (200, 304) and is_page(path)
        yield Entry(
            line,
            request.time,
            Visitor(request.client, request.user_agent or ""),
            path if viewed else "",
            is_asset(path),
            is_robots_txt(path),
            bool(request.referer),
            request.traits,
        )


def is_robots_txt(path: str) -> bool:
    return path.rstrip() == "/robots.txt"


def is_asset(path: str) -> bool:
    return _extension(path.rstrip()) in ASSET_EXTENSIONS


def is_page(path: str) -> bool:
    if path in FRAGMENTS or path.removesuffix("/").endswith(FEED_ENDINGS):
        return False
    extension = _extension(path)
    return extension is None or extension in PAGE_EXTENSIONS


def sessions_of(entries: Iterable[Entry]) -> list[Session]:
    """In the order in which they start."""
    sessions: list[Session] = []
    latest: dict[Visitor, Session] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        session = latest.get(entry.visitor)
        if session is None or _is_over(session, entry.time):
            session = latest[entry.visitor] = Session(entry.visitor, entry.time)
            sessions.append(session)
        session.entries.append(entry)
    return sessions


def _is_over(session: Session, time: int) -> bool:
    return time - session.entries[-1].time >= TIMEOUT or time - session.start >= LONGEST_SESSION


@lru_cache(1 << 16)
def _extension(path: str) -> str | None:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else None
