"""An open session: what is kept of its requests."""

from msgspec import Struct, field

from footfall.models.addresses import network_of
from footfall.models.census.costs import Bill, Prefetches
from footfall.models.census.notices import Notice, Opinion
from footfall.models.requests import Request, path_of
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.labels import Example
from footfall.models.robots.lists import Listing
from footfall.models.robots.neighbours import Judged
from footfall.models.rules.context import Click
from footfall.models.sessions.closed import Clicks, ClosedSession, PageView
from footfall.models.traffic.signs import Signature, folder_of

# No person reads this many pages. The limit in characters keeps a record well under the 1 MB of
# a Kafka message, even if every one has to be escaped.
MOST_PAGES = 1000
MOST_PAGE_CHARACTERS = 120_000

# A session that is still undecided after this many clicks gets the benefit of the doubt.
MOST_HELD_CLICKS = 16

# Gives a load time where the log has none: a slow mobile connection.
BYTES_A_SECOND = 200_000


class Session(Struct, array_like=True, gc=False):
    """Its size is bounded, however many requests it has. Add new fields at the end."""

    id: str
    visitor: str
    host: str
    client: str
    user_agent: str | None
    start: int
    end: int
    folder: str  # of its first request
    requests: int = 0
    size: int = 0
    pages: list[str] = []
    views: list[PageView] = []
    page_characters: int = 0
    pages_cut: bool = False
    last_view: int = 0  # the time of the last page, and the path that its referer names
    last_referer: str = ""
    behaviour: Behaviour = field(default_factory=Behaviour)
    clicks: Clicks = field(default_factory=Clicks)
    verdict: str = "undecided"
    kind: str | None = None
    opinion: Opinion | None = None  # all of its latest verdict
    bill: Bill = field(default_factory=Bill)
    prefetches: Prefetches | None = None
    listed: Listing | None = None
    looks: int = 0  # a bit for each Look that the minutes have counted
    held_until: int = 0  # a session fed by late lines waits for more of them
    referer: str = ""  # of its last request that had one, or the path of its last page
    held_clicks: list[Click] = []  # that wait for its verdict
    person_in: int = 0  # the start of the last minute that counted it among the people

    @classmethod
    def opened_by(cls, request: Request, id: str) -> "Session":
        who = request.visitor, request.host, request.client, request.user_agent
        return cls(id, *who, request.time, request.time, folder_of(request.path))

    @property
    def signatures(self) -> tuple[Signature, ...]:
        agent, network = self.user_agent or "", network_of(self.client)
        return ("agent", agent), ("network", network), ("folder", self.folder)

    @property
    def showing(self) -> str:
        """The path of the page that its last requests were for."""
        return self.referer if self.referer.startswith("/") else path_of(self.referer)

    def add(self, request: Request) -> None:
        if request.time > self.end:
            self.end = request.time
        elif request.time < self.start:
            self.start = request.time
        if request.is_speculative:
            self._count_prefetch(request)
        if not request.is_implied:
            self.requests += 1
            self.size += request.size
            self.bill.add(request, by_path=self.verdict != "human")
        self.behaviour.add(request)
        if request.page:
            self._view(request)
            self.referer = request.path
        elif request.referer:
            self.referer = request.referer

    def notice(self, time: int, *, final: bool, billed: bool) -> Notice:
        b, bill = self.behaviour, None
        if billed:
            bill, self.bill = self.bill, Bill()
        who = time, self.client, self.user_agent, self.opinion or Opinion()
        conduct = b.pages, b.distinct_pages, b.rendered, b.browsed
        return Notice(*who, bill, final, *conduct, self.listed)

    def release_clicks(self, *, closing: bool = False) -> list[Click]:
        """The clicks that may teach the blend now: a robot's never, and a person's at once."""
        held = self.held_clicks
        is_doubtful = self.verdict == "undecided" and not self.behaviour.browsed
        can_be_judged = self.user_agent is not None and not closing
        if is_doubtful and can_be_judged and len(held) < MOST_HELD_CLICKS:
            return []
        self.held_clicks = []
        return [] if self.verdict == "robot" else held

    def closed(self, judged: Judged, examples: list[Example]) -> ClosedSession:
        return ClosedSession(
            self.id,
            self.visitor,
            self.host,
            self.client,
            self.user_agent,
            self.start,
            self.end,
            self.requests,
            self.size,
            self.pages,
            self.pages_cut,
            self.clicks,
            judged.verdict,
            judged.kind,
            judged.actor,
            examples,
            judged.features,
            self.behaviour.robots_txt > 0,
            [] if judged.verdict == "robot" else self.views,
            self.behaviour.referred > 0,
            self.prefetches or Prefetches(),
        )

    def _count_prefetch(self, request: Request) -> None:
        self.prefetches = self.prefetches or Prefetches()
        if request.is_implied:
            self.prefetches.add(Prefetches(hits=1, hit_size=request.size))
        elif request.prefetched:
            self.prefetches.add(Prefetches(1, request.size))

    def _view(self, request: Request) -> None:
        if (rank := request.rank) is not None:
            self.clicks.add(Clicks(1, int(rank == 1), int(rank > 0)))
        if request.context and not self.pages_cut:
            click = Click(request.time, request.context, request.page, request.came_from)
            self.held_clicks.append(click)
        characters = self.page_characters + len(request.page)
        if self.pages_cut or len(self.pages) == MOST_PAGES or characters > MOST_PAGE_CHARACTERS:
            self.pages_cut = True
            return
        self.page_characters = characters
        load = request.size / BYTES_A_SECOND if request.seconds is None else request.seconds
        target = f"{request.path}?{request.query}" if request.query else request.path
        is_public = request.status == 200 and request.page == target and not request.signed_in
        view = PageView(request.time, load, self._place_of_referer(request), is_public)
        # Within one second, only the referer tells which page led to which.
        if request.time == self.last_view and self.last_referer == request.path:
            self.pages.insert(-1, request.page)
            self.views.insert(-1, view)
            self.views[-1].source = len(self.pages) - 2
        else:
            self.pages.append(request.page)
            self.views.append(view)
            self.last_view = request.time
            self.last_referer = path_of(request.referer) if request.referer else ""

    def _place_of_referer(self, request: Request) -> int | None:
        """A search engine's referer has the path /, as the home page has."""
        page, context = request.came_from, request.context
        if page == "/" and context and f"//{context.origin}/" in f"{request.referer}/":
            return None
        return self.pages.index(page) if page in self.pages else None
