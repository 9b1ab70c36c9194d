"""The visitors stage: requests in; predictions, verdicts and closed sessions out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from footfall.models.census.costs import SLOT
from footfall.models.errors import FootfallError
from footfall.models.records import Prediction, utc
from footfall.models.requests import Request, in_time_order
from footfall.models.robots.model import RobotModel
from footfall.models.rules.book import Book
from footfall.models.rules.context import Context
from footfall.models.rules.predictor import Predictor
from footfall.models.sessions.open import Session
from footfall.models.sessions.visitors import Trail, Visitor
from footfall.models.traffic.signs import Sign, Signature
from footfall.streams.fading import Fading
from footfall.streams.identities import Identities
from footfall.streams.settings import Settings
from footfall.streams.stages.docket import Docket
from footfall.streams.stages.fragments import Fragments
from footfall.streams.stages.gone import GonePages
from footfall.streams.stages.minutes import Minutes
from footfall.streams.stages.prefetches import implied_view
from footfall.streams.stages.settled import Settled
from footfall.streams.stages.witnesses import Witnesses
from footfall.streams.store import Store
from footfall.streams.timeline import Timeline

# Marks a visitor's second record, for lines from before the session that is open now.
BACKLOG = "~"
# With their sessions, some tens of megabytes.
PART_VERDICTS = 5000


class Headway(Struct):
    watermark: int = 0
    late: int = 0  # requests that arrived behind it
    open_sessions: int = 0
    key: str | None = None  # the privacy key's fingerprint, once there are clients to hash


class Visitors:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        book: Book,
        signs: Mapping[Signature, Sign],
        model: RobotModel,
    ) -> None:
        self.model = model
        self.progress = store.cell("visitors", Headway)
        self._key = settings.privacy.fingerprint
        if self.progress.key not in (None, self._key):
            raise FootfallError(
                "this state was made with another privacy.key, or with none, and its clients "
                "cannot be converted; set the same key, or start a new state"
            )
        self._sessions = settings.sessions
        self._step = settings.sessions.step
        self._keep_reloads = settings.rules.keep_reloads
        self._predictor = Predictor(book, settings.rules)
        self._gone = GonePages(store, book)
        self.onlookers: list[Callable[[Request, Context], None]] = []  # of each prediction
        self._witnesses = Witnesses(store, signs, Identities(settings.crawlers))
        self._docket = Docket(self._witnesses, settings)
        self._fragments = Fragments(store) if settings.pages.fragments else None
        self._fading = Fading[str, Visitor](
            store, "visitors", str, Visitor, lambda _, visitor: visitor.remembered_until
        )
        self._visitors = self._fading.table
        self._minutes = Minutes(store, self._visitors.peek, self._witnesses.shows_assets)
        self._pending = Timeline(store, "visitors.pending", list[Request])
        self._deadlines = Timeline(store, "visitors.deadlines", list[str])
        self._settled = Settled()

    def arrive(self, requests: list[Request]) -> list[Prediction]:
        """Predict at once, and queue the requests until the watermark passes them."""
        if requests:
            self.progress.key = self._key
        predictions: list[Prediction] = []
        slots: defaultdict[int, list[Request]] = defaultdict(list)
        visitors, settings, step = self._visitors, self._sessions, self._step
        watermark, fragments = self.progress.watermark, self._fragments
        for request in requests:
            if not request.visitor:
                continue
            visitor = visitors[request.visitor] or visitors.ensure(request.visitor, Visitor)
            if request.time < watermark:
                visitor = self._late(request, visitor)
            trail = visitor.arrive(request, settings)
            slot = slots[request.time - request.time % step + step]
            if (request.prefetched or trail.prefetched) and (view := implied_view(trail, request)):
                predictions += self._view(view, visitor, trail)
                slot.append(view)
            if request.page and not (fragments and fragments.knows(request)):
                predictions += self._view(request, visitor, trail)
            slot.append(request)
        for end, slot in slots.items():
            self._pending.add(end, slot)
        return predictions

    def advance(self, watermark: int) -> Iterator[Settled]:
        """The log has moved on."""
        self.raise_watermark(watermark)
        return self.settle(watermark)

    def raise_watermark(self, watermark: int) -> None:
        """Lines before it are late from now on."""
        self.progress.watermark = max(self.progress.watermark, watermark - watermark % self._step)

    def settle(self, until: int) -> Iterator[Settled]:
        """Settle and close all that is due. No line turns late, so it suits a quiet source too.

        A million sessions need not fit in memory at once. A checkpoint may follow any part, and
        after a restart the same call gives the rest.
        """
        for _ in self._steps(until - until % self._step):
            if len(self._docket) + len(self._settled.verdicts) >= PART_VERDICTS:
                yield self._part(is_last=False)
        yield self._part(is_last=True)

    def _steps(self, until: int) -> Iterator[None]:
        while (end := self._pending.first()) is not None and end <= until:
            yield from self._close_until(end - self._step)
            settled = self._settled
            clicked = self._add(requests := sorted(self._pending.pop(), key=in_time_order), settled)
            self._docket.decide(self.model, settled)
            settled.clicks.extend(click for each in clicked for click in each.release_clicks())
            settled.statuses.extend(self._gone.news(requests))
            self._minutes.add(requests)
            yield
        yield from self._close_until(until)

    def _close_until(self, until: int) -> Iterator[None]:
        """In the order of time, since what a session leaves behind bears on its neighbours."""
        self._settled.minutes += self._minutes.close(until)
        while (deadline := self._deadlines.first()) is not None and deadline <= until:
            self._close_due(self._deadlines.pop_chunk(), deadline)
            yield

    def _part(self, *, is_last: bool) -> Settled:
        part, self._settled = self._settled, Settled()
        self._docket.decide(self.model, part)
        self._forget(self.progress.watermark if is_last else 0)
        part.is_last = is_last
        return part

    def _forget(self, now: int) -> None:
        most = self._sessions.most_visitors
        for memory in self._witnesses.memories:
            memory.expire(now, most)
        for key, visitor in self._fading.expire(now, most):
            if visitor.trail or visitor.session:  # it is back, and joins the line when it leaves
                visitor.is_fading, self._visitors[key] = False, visitor

    def _late(self, request: Request, visitor: Visitor) -> Visitor:
        self.progress.late += 1
        request.late = True
        if not visitor.is_past(request.time, self._sessions):
            return visitor
        request.visitor += BACKLOG
        return self._visitors.ensure(request.visitor, Visitor)

    def _view(self, request: Request, visitor: Visitor, trail: Trail) -> list[Prediction]:
        """One prediction, or none."""
        visitor.views += 1
        if trail.robot:
            return []
        context = trail.view(request, self._keep_reloads)
        predicted = self._predictor.predict(context, request.time)
        for onlooker in self.onlookers:
            onlooker(request, context)
        trail.expect(predicted)
        if not predicted:
            return []
        id = f"{trail.session}-p{visitor.views}"
        when, host = utc(request.time), request.host or None
        return [Prediction(id, trail.session, request.client, when, request.page, predicted, host)]

    def _add(self, requests: list[Request], settled: Settled) -> list[Session]:
        """Add requests to their sessions, in the order given. Gives the session of each click."""
        visitors, settings, docket = self._visitors, self._sessions, self._docket
        watermark = self.progress.watermark
        opened, clicked = [], []
        for request in requests:
            visitor = visitors[request.visitor] or visitors.ensure(request.visitor, Visitor)
            session, time = visitor.session, request.time
            if session is None or not (
                time == session.end or settings.admits(session.start, session.end, time)
            ):
                if session is not None:
                    self._close(visitor, session)
                session = visitor.open(request, settings)
                self.progress.open_sessions += 1
                if not visitor.watched:
                    visitor.watched = True
                    opened.append(session)
            if request.page and self._fragments:
                self._fragments.sift(request, session)
            if session.verdict != "undecided" and time // SLOT != session.end // SLOT:
                settled.notices.append(session.notice(session.end, final=False, billed=True))
            session.add(request)
            if request.context:
                clicked.append(session)
            if request.session != session.id:
                visitor.correct_trail(request.session, session)
            if request.late:
                session.held_until = watermark + settings.timeout
            docket.consider(visitor, session, request)
        self._watch(opened)
        return clicked

    def _deadline(self, session: Session) -> int:
        return max(self._sessions.deadline(session.start, session.end), session.held_until)

    def _watch(self, sessions: list[Session]) -> None:
        """Look at these sessions again when they would end if nothing more came."""
        slots: defaultdict[int, list[str]] = defaultdict(list)
        for session in sessions:
            deadline = self._deadline(session)
            slots[deadline + -deadline % self._step].append(session.visitor)
        for deadline, keys in slots.items():
            self._deadlines.add(deadline, keys)

    def _close_due(self, keys: list[str], until: int) -> None:
        extended = []
        for key in keys:
            visitor = self._visitors[key]
            assert visitor is not None
            assert visitor.session is not None
            if self._deadline(visitor.session) > until:
                extended.append(visitor.session)
                continue
            self._close(visitor, visitor.session)
            visitor.watched = False
            if not visitor.is_fading:
                visitor.is_fading = True
                self._fading.add(key, visitor)
        self._watch(extended)

    def _close(self, visitor: Visitor, session: Session) -> None:
        self._docket.conclude(visitor, session)
        visitor.close(session)
        self.progress.open_sessions -= 1
