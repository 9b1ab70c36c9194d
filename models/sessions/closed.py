"""What is left of a session when it has closed."""

from operator import sub

from msgspec import Struct
from msgspec.structs import astuple

from footfall.models.records import SessionRecord, utc
from footfall.models.request import LARGEST_SUM
from footfall.models.robots.labels import Example


class Clicks(Struct, array_like=True, gc=False):
    """Counts of clicks, and of those that were predicted."""

    total: int = 0
    first: int = 0  # the first entry came true
    listed: int = 0  # some entry did

    def add(self, other: "Clicks") -> None:
        self.total += other.total
        self.first += other.first
        self.listed += other.listed


class Prefetches(Struct, array_like=True, gc=False):
    """Counts of prefetched pages, and of those that were then viewed."""

    pages: int = 0
    size: int = 0
    hits: int = 0
    hit_size: int = 0

    def add(self, other: "Prefetches") -> None:
        self.pages += other.pages
        self.size = min(self.size + other.size, LARGEST_SUM)
        self.hits += other.hits
        self.hit_size = min(self.hit_size + other.hit_size, LARGEST_SUM)

    def since(self, earlier: "Prefetches") -> "Prefetches":
        """Give what these counts have grown by."""
        return Prefetches(*map(sub, astuple(self), astuple(earlier)))


class PageView(Struct, array_like=True, gc=False):
    """The details of one entry in a closed session's `pages`."""

    time: int
    load: float  # seconds
    source: int | None  # the place among those pages of the one that its referer names
    is_public: bool  # the page's very address answered 200, with no login


class ClosedSession(Struct, array_like=True, gc=False, tag=0):
    """A closed session, as the stages after `visitors` learn from it."""

    id: str
    visitor: str
    host: str
    client: str
    user_agent: str | None
    start: int
    end: int
    requests: int
    size: int
    pages: list[str]
    pages_cut: bool
    clicks: Clicks
    verdict: str
    kind: str | None
    actor: str | None
    examples: list[Example]
    features: bytes  # a snapshot, if it viewed a page
    robots_txt: bool
    views: list[PageView]  # none for a robot
    has_referers: bool
    prefetches: Prefetches
    owner: str = ""  # of its network
    redirected: tuple[str, ...] = ()  # pages whose links sent it elsewhere

    @property
    def teaches_rules(self) -> bool:
        return self.verdict != "robot" and bool(self.pages)

    def record(self) -> SessionRecord:
        return SessionRecord(
            self.id,
            self.client,
            self.user_agent or None,
            utc(self.start),
            utc(self.end),
            self.requests,
            self.size,
            self.pages,
            self.pages_cut,
            self.verdict,
            self.host or None,
            self.owner or None,
            self.kind,
            self.actor,
        )
