"""What is known of one visitor.

Each request is met twice. On *arrival* it extends the visitor's trail, which is just enough to
name its session and predict the next page at once. When the watermark passes it, it is *settled*
into the session, in time order. The settled view decides where sessions begin and end; the trail
is a guess that is right unless a late line proves otherwise, and is then corrected.
"""

from msgspec import Struct, field

from footfall.models.clock import DAY
from footfall.models.records import Next
from footfall.models.requests import Request
from footfall.models.robots.agents import is_declared
from footfall.models.robots.behaviour import History
from footfall.models.rules.context import Context
from footfall.models.rules.patterns import Pages
from footfall.models.sessions.open import Session
from footfall.models.sessions.settings import SessionSettings

# How long a visitor is remembered after its last session. Browsers change their user agent, and so
# become new visitors, about as often.
MEMORY_SECONDS = 30 * DAY
LONGEST_ORIGIN = 100


class Trail(Struct, array_like=True, gc=False):
    session: str
    start: int
    end: int
    robot: bool
    context: Context | None = None  # by its pages as they arrived
    expected: Pages = ()  # the last prediction
    prefetched: dict[str, Request] = {}  # by path, until it is seen to be viewed

    def view(self, request: Request, keep_reloads: bool) -> Context:
        """Move on to the request's page. A click is marked with how well it was predicted."""
        page, context = request.page, self.context
        if context is None:
            origin = (request.referer or "").partition("//")[2].partition("/")[0][:LONGEST_ORIGIN]
            who = request.host, request.visitor, request.client
            context = Context(*who, origin, (page,), (page,), "entry")
        elif context.page != page:
            request.rank = self.expected.index(page) + 1 if page in self.expected else 0
            request.context, context = context, context.after(page, request.came_from)
        elif keep_reloads:
            context = context.after(page, request.came_from)
        self.context = context
        return context

    def expect(self, predicted: list[Next]) -> None:
        self.expected = tuple([entry.pages[0] for entry in predicted if entry.is_next_page])


class Visitor(Struct, array_like=True, gc=False):
    trail: Trail | None = None
    session: Session | None = None
    history: History = field(default_factory=History)
    views: int = 0  # numbers its predictions, whether or not each view gets one
    closed: int = 0  # sessions so far
    last_id: str = ""  # of the last closed session
    last_end: int = 0
    watched: bool = False  # whether a deadline is set to look at its session
    is_fading: bool = False  # whether it is in line to be forgotten

    @property
    def remembered_until(self) -> int:
        return (self.last_end + MEMORY_SECONDS) // DAY * DAY

    def arrive(self, request: Request, settings: SessionSettings) -> Trail:
        """Extend the trail, or start a new one, and mark the request with its session."""
        trail, time = self.trail, request.time
        if trail is None or not (
            time == trail.end or settings.admits(trail.start, trail.end, time)
        ):
            robot = is_declared(request.user_agent)
            trail = self.trail = Trail(self._new_id(request, settings), time, time, robot)
        elif time > trail.end:
            trail.end = time
        elif time < trail.start:
            trail.start = time
        request.session = trail.session
        return trail

    def is_past(self, time: int, settings: SessionSettings) -> bool:
        """Whether `time` lies before all that is open, too early to be part of it."""
        oldest = self.session or self.trail
        return oldest is not None and settings.deadline(time, time) <= oldest.start

    def open(self, request: Request, settings: SessionSettings) -> Session:
        # Its record may not be deleted yet, and a verdict must not depend on when that happens.
        if self.closed and request.time >= self.remembered_until:
            self.history = History()
        taken = request.session == self.last_id
        id = self._new_id(request, settings) if taken else request.session
        self.session = Session.opened_by(request, id)
        return self.session

    def correct_trail(self, guess: str, session: Session) -> None:
        """A request that arrived as part of session `guess` turned out to belong to `session`."""
        if self.trail and self.trail.session == guess:
            self.trail.session, self.trail.start = session.id, session.start

    def close(self, session: Session) -> None:
        self.session = None
        self.closed += 1
        self.last_id, self.last_end = session.id, max(self.last_end, session.end)
        if self.trail and self.trail.end <= session.end:
            self.trail = None

    def _new_id(self, request: Request, settings: SessionSettings) -> str:
        time = settings.anchor(request.time)
        # After a flush, or with late lines, a closed session may already bear this time.
        return f"{request.visitor}-{time}" + (f"-{self.closed}" if time <= self.last_end else "")
