"""What is remembered of an address and of a network, whichever user agents they show."""

from msgspec import Struct

from footfall.models.clock import DAY

# A network's counts halve in this time, so that it can change hands.
HALF_LIFE_SECONDS = 14 * DAY
# An address may pass to someone else, so its probes count against it only this long.
GRUDGE_SECONDS = DAY
MOST_AGENTS = 8
# Enough to see why an address has its verdict, and few enough to keep for every address.
RECENT_SESSIONS = 3


class Network(Struct, array_like=True, gc=False):
    """Counts of its closed sessions. They rest on behaviour alone, never on a name or a verdict."""

    until: int = 0  # when it is forgotten
    time: int = 0
    sessions: float = 0
    bare: float = 0  # viewed a page and loaded no assets
    rendered: float = 0
    browsed: float = 0

    def add(self, time: int, *, viewed: bool, rendered: bool, browsed: bool) -> None:
        kept = 0.5 ** (max(0, time - self.time) / HALF_LIFE_SECONDS)
        self.time = max(time, self.time)
        self.sessions = self.sessions * kept + 1
        self.bare = self.bare * kept + (viewed and not rendered)
        self.rendered = self.rendered * kept + (viewed and rendered)
        self.browsed = self.browsed * kept + browsed


class Judged(Struct, array_like=True, gc=False):
    """A session and its latest verdict."""

    session: str
    host: str
    user_agent: str | None
    start: int
    time: int
    requests: int
    pages: int
    final: bool
    verdict: str
    score: float
    kind: str | None
    actor: str | None
    identity: str | None
    reasons: tuple[str, ...]
    model: str
    features: bytes  # a snapshot, if the model judged it or it closed with a page view


class Address(Struct, array_like=True, gc=False):
    until: int = 0  # when it is forgotten
    probes: int = 0  # their weight
    probed: int = 0  # the time of the last
    agents: tuple[int, ...] = ()  # checksums of its latest user agents
    spare: int = 0  # holds its place in the stored array
    recent: list[Judged] = []

    def probes_at(self, time: int) -> int:
        return self.probes if time - self.probed < GRUDGE_SECONDS else 0

    def probe(self, time: int, weight: int) -> None:
        self.probes, self.probed = self.probes_at(time) + weight, max(time, self.probed)

    def show(self, agent: int) -> None:
        if agent not in self.agents:
            self.agents = (*self.agents[1 - MOST_AGENTS :], agent)

    def note(self, judged: Judged) -> None:
        recent = self.recent
        for each in recent:
            if each.session == judged.session:
                recent.remove(each)
                break
        recent.append(judged)
        del recent[:-RECENT_SESSIONS]


class Entrance(Struct, array_like=True, gc=False):
    """The latest sessions that began on one page."""

    sessions: float = 0
    people: float = 0  # those that showed a page, then or earlier

    @property
    def share(self) -> float:
        return self.people / (self.sessions + 2)

    def add(self, rendered: bool) -> None:
        self.sessions = 0.99 * self.sessions + 1
        self.people = 0.99 * self.people + rendered


class Host(Struct, array_like=True, gc=False):
    """Whether a site's assets reach this log. If not, their absence says nothing of a visitor."""

    until: int = 0  # when it is forgotten
    has_rendered: bool = False
    # Of the latest sessions that followed a link after time to read: whether each loaded assets.
    readers: list[bool] = []
    last_reader: str = ""

    @property
    def shows_assets(self) -> bool:
        """Scrapers forge referers too, so a fifth is enough. An editor's own pages are less."""
        if len(self.readers) < 10:
            return self.has_rendered
        return 5 * self.readers.count(True) >= len(self.readers)

    def add_reader(self, network: str, rendered: bool) -> None:
        if network != self.last_reader:
            self.readers, self.last_reader = [*self.readers[-99:], rendered], network
