"""Predicting the next page at each page view, and telling the rules stage what came of it."""

from collections.abc import Callable

from msgspec import Struct

from footfall.models.prediction.audiences import CRAWLER_KINDS, Crawl, admits, audience_key, crawler
from footfall.models.prediction.book import Book
from footfall.models.prediction.context import Click, Context, PageStatus
from footfall.models.prediction.persons import Evidence, PersonRates, stratum_of
from footfall.models.prediction.predictor import Predictor
from footfall.models.prediction.settings import RuleSettings
from footfall.models.prediction.sources import gone_key, known_keys
from footfall.models.records import Prediction, utc
from footfall.models.sessions.closed import Clicks, ClosedSession
from footfall.models.sessions.visitor import Session
from footfall.models.trimming import trimmed
from footfall.streams.stages.rules import RuleUpdate
from footfall.streams.state.store import Store

# A session that is still undecided after this many clicks gets the benefit of the doubt.
MOST_HELD_CLICKS = 16
REMEMBERED_REPORTS = 100

Viewed = tuple[int, str, str]  # a time, a page, and the page that its referer names


class _Reports(Struct):
    """The latest pages reported gone. One may be back before the rule book has heard."""

    pages: dict[tuple[str, str], None] = {}


class Predictions:
    """`made` and `updates` grow until the caller takes them."""

    def __init__(self, store: Store, book: Book, settings: RuleSettings) -> None:
        self.made: list[Prediction] = []
        self.updates: list[RuleUpdate] = []
        self.observers: list[Callable[[Context, int], None]] = []  # of each view
        self._predictor, self._counts = Predictor(book, settings), book.counts
        self._settings = settings
        self._rates = store.cell("person_rates", PersonRates)
        self._reported = store.cell("gone", _Reports)

    def view(
        self, session: Session, view: Viewed, number: int, evidence: int, *, may_teach: bool
    ) -> None:
        """Predict the next page. Until its clicks `may_teach`, a session holds them."""
        host, (time, page, came_from) = session.host, view
        if (host, page) in self._reported.pages or self._counts(gone_key(host, page)):
            self._reported.pages.pop((host, page), None)
            self.updates.append(PageStatus(time, host, page, gone=False))
        context = session.context = self._move(session, view)
        session.expected, session.held_prediction = (), None
        for observer in self.observers:
            observer(context, time)
        if predicted := self._predictor.predict(context, time):
            ids = f"{session.id}-p{number}", session.id, session.client
            prediction = Prediction(*ids, utc(time), page, predicted, host or None, 0)
            session.held_prediction = prediction, bool(came_from)
            self.offer(session, evidence)
        if may_teach or session.user_agent is None or len(session.held_clicks) >= MOST_HELD_CLICKS:
            self.release_clicks(session, is_robot=False)

    def offer(self, session: Session, evidence: int) -> None:
        """Give out a session's held prediction, unless a stranger like it is mostly a robot."""
        if not (session.held_prediction and session.context):
            return
        (prediction, is_referred), is_first = (
            session.held_prediction,
            session.context.move == "entry",
        )
        stratum = stratum_of(evidence, is_first=is_first, is_referred=is_referred)
        session.strata |= 1 << stratum
        chance = self._rates.chance(stratum)
        if chance >= self._settings.min_person or evidence > Evidence.WAITED:
            prediction.person, session.held_prediction = round(chance, 2), None
            session.expected = tuple([e.pages[0] for e in prediction.next if e.is_next_page])
            self.made.append(prediction)

    def close(self, session: Session, closed: ClosedSession) -> None:
        self._rates.learn(session.strata, closed.verdict)
        if closed.teaches_rules:
            self.updates.append(closed)
        elif closed.kind in CRAWLER_KINDS and closed.actor:
            member, size = crawler(closed.actor), self._settings.min_visitors
            found = {page: self._counts(audience_key(closed.host, page)) for page in closed.pages}
            pages = [page for page, each in found.items() if each and admits(each, member, size)]
            if pages:
                self.updates.append(Crawl(closed.end, closed.host, member, pages))

    def release_clicks(self, session: Session, *, is_robot: bool) -> None:
        """Let a session's clicks teach the blend, unless it has turned out to be a robot."""
        if not is_robot:
            self.updates += session.held_clicks
        session.held_clicks = ()

    def gone(self, host: str, page: str, time: int) -> None:
        """Scanners ask for endless pages that never were, so only known pages count."""
        reported = self._reported
        if any(map(self._counts, known_keys(host, page))):
            reported.pages = trimmed(reported.pages | {(host, page): None}, REMEMBERED_REPORTS)
            self.updates.append(PageStatus(time, host, page, gone=True))

    def _move(self, session: Session, view: Viewed) -> Context:
        """Move on to the page. A click is scored by how well it was predicted."""
        (time, page, came_from), context = view, session.context
        if context is None:
            who = session.host, session.visitor, session.client
            return Context(*who, session.origin, (page,), (page,), "entry")
        if context.page == page:
            return context.after(page, came_from) if self._settings.keep_reloads else context
        session.clicks = session.clicks or Clicks()
        session.clicks.add(Clicks(1, session.expected[:1] == (page,), page in session.expected))
        if not 0 < session.cut_at < time:
            session.held_clicks += (Click(time, context, page, came_from),)
        return context.after(page, came_from)
