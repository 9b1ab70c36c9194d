"""What is kept of one visitor and of its open sessions.

A request joins its session on arrival. The lateness delays only the session's close, which is when
its pages are put in order.
"""

from collections.abc import Iterator
from itertools import starmap

import numpy as np
from msgspec import Struct, field

from footfall.models.columns import Texts, rows_of
from footfall.models.prediction.clicks import Click, Context
from footfall.models.prediction.patterns import Pages
from footfall.models.records import Prediction
from footfall.models.request import Requests, path_of
from footfall.models.robots.behaviour import concatenated
from footfall.models.robots.context import History
from footfall.models.sessions.closed import Clicks, PageView, Prefetches
from footfall.models.sessions.settings import SessionSettings
from footfall.models.time import DAY

# How long a visitor is remembered after its last session. Browsers change their user agent, and so
# become new visitors, about as often.
MEMORY_SECONDS = 30 * DAY
# No person reads this many pages. The limit in characters keeps a record well under the 1 MB of
# a Kafka message, even if every one has to be escaped.
MOST_PAGES = 1000
MOST_PAGE_CHARACTERS = 120_000
LONGEST_ORIGIN = 100
MOST_REDIRECTED = 8
# Gives a load time where the log has none: a slow mobile connection.
BYTES_A_SECOND = 200_000


class View(Struct, array_like=True, order=True, gc=False):
    """A page view. Logs count whole seconds, so the fields after `time` break ties."""

    time: int
    length: int  # of the path
    path: str
    source: str  # the path that its referer names
    page: str
    came_from: str  # the page that its referer names
    load: float  # seconds
    is_public: bool


class Session(Struct, array_like=True, gc=False):
    """An open session. Its size is bounded, however many requests it has."""

    id: str
    visitor: str
    host: str
    client: str
    user_agent: str | None
    start: int
    end: int
    is_declared: bool  # its user agent names a crawler
    owner: str = ""  # of its network
    folder: str = ""  # of its first request
    first_path: int = 0  # a checksum
    listing: int = 0  # a place in LISTINGS
    held_until: int = 0  # a session fed by late lines waits for more of them
    current_path: str = ""  # the path of the page that its last requests were for
    paths: bytes = b""  # checksums
    behaviour: bytes = b""  # a row of Behaviour
    opening: bytes = b""  # that row before its first click, if it had loaded assets by then
    stripped: bytes = b""  # that row as if it had fetched no assets, once it has fetched one
    # Its pages, as they arrived.
    views: list[View] = []
    view_count: int = 0  # numbers its predictions, whether or not each view gets one
    characters: int = 0
    cut_at: int = 0  # its end when it had too many pages
    origin: str = ""  # the site that it came from
    # Its verdict.
    verdict: str = "undecided"
    kind: str | None = None
    verdict_requests: int = 0  # its requests at the last verdict
    is_sure: bool = False
    role: int = 0  # a Role, in the count of each minute's traffic
    observed: int = 0  # a bit for each Look that the traffic stage was told of
    # Its predictions.
    context: Context | None = None
    expected: Pages = ()
    clicks: Clicks | None = None
    held_clicks: tuple[Click, ...] = ()  # that wait for its verdict
    counted: Prefetches | None = None  # of its prefetches, what the site's totals have
    strata: int = 0  # a bit for each stratum that it had a page view in
    held_prediction: tuple[Prediction, bool] | None = None  # and whether its view had a referer
    redirected: Pages = ()  # the last pages whose links sent it elsewhere

    def view(self, view: View, origin: str) -> None:
        """Keep a page view. One past the limits is kept only if it may sort in before them."""
        self.view_count += 1
        if not self.views:
            self.origin = origin
        elif view.came_from == "/" and origin == self.origin:
            view.came_from = ""  # a search engine's referer has the path /, as the home page has
        if len(self.views) >= MOST_PAGES or self.characters >= MOST_PAGE_CHARACTERS:
            self.cut_at = self.cut_at or max(self.views).time
            fullness = max(len(self.views) / MOST_PAGES, self.characters / MOST_PAGE_CHARACTERS)
            if view.time > self.cut_at or fullness >= 2:
                return
        self.characters += len(view.page)
        self.views.append(view)

    def redirect(self, path: str) -> None:
        if path not in self.redirected:
            self.redirected = (*self.redirected[1 - MOST_REDIRECTED :], path)

    def views_in_order(self) -> tuple[list[View], bool]:
        """Give its page views by time, up to the limits, and whether there were more."""
        if len(self.views) < 2:
            return self.views, False
        views: list[View] = []
        characters = 0
        for view in sorted(self.views):
            characters += len(view.page)
            if len(views) == MOST_PAGES or characters > MOST_PAGE_CHARACTERS:
                return views, True
            # Within one second, only the referer tells which page led to which.
            led_on = bool(views) and (views[-1].time, views[-1].source) == (view.time, view.path)
            views.insert(len(views) - led_on, view)
        return views, bool(self.cut_at)

    def absorb(self, later: "Session") -> None:
        """Take in the next session, after a line that came out of order has closed the gap."""
        self.end, self.current_path = later.end, later.current_path
        self.held_until = max(self.held_until, later.held_until)
        if self.stripped or later.stripped:
            self.stripped = concatenated(*(s.stripped or s.behaviour for s in (self, later)))
        self.behaviour = concatenated(self.behaviour, later.behaviour)
        self.listing = max(self.listing, later.listing)
        self.view_count += later.view_count
        if later.counted:
            self.counted = self.counted or Prefetches()
            self.counted.add(later.counted)
        if not self.cut_at:
            self.views += later.views
            self.characters, self.cut_at = self.characters + later.characters, later.cut_at


def views_of(r: Requests) -> Iterator[tuple[View, str]]:
    """Give the view that each of these requests is, and the site that its referer names."""
    source, origin = r.referer.table(_path_and_site, Texts, Texts)
    load = np.where(np.isnan(r.seconds), r.size / BYTES_A_SECOND, r.seconds)
    is_public = (r.status == 200) & r.is_whole & ~r.signed_in
    length = r.path.map(len, np.int64)
    rows = rows_of(r.time, length, r.path, source, r.page, r.came_from, load, is_public)
    return zip(starmap(View, rows), origin.tolist(), strict=True)


def _path_and_site(referer: str | None) -> tuple[str, str]:
    if not referer:
        return "", ""
    return path_of(referer), referer.partition("//")[2].partition("/")[0][:LONGEST_ORIGIN]


def page_views(views: list[View]) -> list[PageView]:
    """Point each view to the first one before it of the page that its referer names."""
    places: dict[str, int] = {}
    linked = []
    for place, view in enumerate(views):
        linked.append(PageView(view.time, view.load, places.get(view.came_from), view.is_public))
        places.setdefault(view.page, place)
    return linked


class Visitor(Struct, array_like=True, gc=False):
    """One client and user agent on one site. Add new fields at the end."""

    sessions: list[Session] = []  # that are open, the oldest first
    history: History = field(default_factory=History)
    closed: int = 0  # sessions so far
    last_end: int = 0
    timer: int = 0  # at which its sessions are next looked at
    is_expiring: bool = False  # whether it is in line to be forgotten

    def session_at(self, time: int, settings: SessionSettings) -> Session | None:
        """Find the oldest open session that a request at this time belongs to."""
        for session in self.sessions:
            if settings.admits(session.start, session.end, time):
                return session
        return None

    def bridged(self, session: Session, time: int, settings: SessionSettings) -> Session | None:
        """Find the next session, if a request at this time joins it to this one."""
        deadline = settings.deadline(session.start, max(session.end, time))
        return next((s for s in self.sessions if session.start < s.start < deadline), None)

    def begin(self, key: str, time: int, settings: SessionSettings) -> str:
        """Make ready for a session that begins at this time. Gives its id."""
        # Its record may not be deleted yet, and nothing must depend on when that happens.
        if self.closed and not self.sessions and time >= remembered_until(self.last_end):
            self.history = History()
        anchor = settings.anchor(time)
        # After a flush, or with late lines, a closed session may already bear this time.
        return f"{key}-{anchor}-{self.closed}" if anchor <= self.last_end else f"{key}-{anchor}"


def remembered_until(last_end: int) -> int:
    """Give the time at which a visitor is forgotten, from the end of its last session."""
    return (last_end + MEMORY_SECONDS) // DAY * DAY
