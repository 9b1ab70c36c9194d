"""The rules stage: closed sessions and clicks in, changes to the rule book out."""

from collections.abc import Iterator

from msgspec import Struct

from footfall.models.prediction.audiences import Crawl, person_member
from footfall.models.prediction.clicks import Click, PageStatus
from footfall.models.prediction.counts import expiry_of
from footfall.models.prediction.patterns import (
    Pages,
    RuleKey,
    RuleSet,
    Shape,
    Tally,
    patterns,
    without_reloads,
)
from footfall.models.prediction.predictor import BookChanges
from footfall.models.prediction.profiles import (
    EVERYBODY,
    OCCASIONAL,
    OCCASIONAL_SESSIONS,
    Cluster,
    Clusters,
    Profile,
)
from footfall.models.prediction.settings import RuleSettings
from footfall.models.sessions.closed import ClosedSession
from footfall.models.tokens import masked
from footfall.streams.stages.base import Output, Stage, Stream
from footfall.streams.stages.clicks import ClickCounter
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import TimerQueue, TtlTable

# The paper's crude guard against robots drops sessions over this many times the mean length.
LENGTH_FILTER_FACTOR = 3

# A busy site need not wait for the clock: this many sessions also renew the book, which bounds
# the changes that wait.
REFRESH_SESSIONS = 5000

RuleUpdate = Click | PageStatus | Crawl | ClosedSession


class ListedRule(Struct):
    """An association rule as `footfall rules` lists it."""

    profile: Profile
    cluster: str
    after: Pages
    gap: int
    pages: Pages
    count: int
    sessions: int
    support: float
    confidence: float
    host: str | None


class _Progress(Struct):
    refreshed: int = 0  # the log's time at the last re-thresholding
    new_sessions: int = 0
    min_confidence: float | None = None  # that the book was made with
    rules: int = 0  # in the book


class RuleMiner(Stage):
    """The rules stage, which mines association rules: who viewed these pages viewed those."""

    def __init__(self, store: Store, settings: RuleSettings) -> None:
        self._settings = settings
        self._clusters = Clusters(settings.clusters)
        self.clicks = ClickCounter(store, settings)
        self._expiring = TtlTable[RuleKey, Tally](
            store, "rules.tallies", RuleKey, Tally, self._expiry
        )
        self.tallies = self._expiring.table
        self._first_sessions = store.table("rules.first", tuple[str, Shape], list[Pages])
        self._lengths = store.table("rules.lengths", str, tuple[int, int])
        self._changed = TimerQueue(store, "rules.changed", list[RuleKey])
        self._progress = store.cell("rules", _Progress)

    @property
    def rule_count(self) -> int:
        return self._progress.rules

    def apply_thresholds(self) -> None:
        """Mark the whole book as changed if it was made with other thresholds."""
        if self._progress.min_confidence not in (None, self._settings.min_confidence):
            self._changed.add(0, [key for key, _ in self.tallies.scan()])
        self._progress.min_confidence = self._settings.min_confidence

    def process(self, batch: list[RuleUpdate]) -> Iterator[Output]:
        for update in batch:
            match update:
                case Click():
                    self.clicks.learn(update)
                case PageStatus():
                    self.clicks.set_status(update)
                case Crawl():
                    self.clicks.add_audience(update.host, update.pages, update.member, update.time)
                case ClosedSession():
                    self._learn_session(update)
                    if self._progress.new_sessions >= REFRESH_SESSIONS:
                        self._expire(now := self._progress.refreshed)
                        yield Stream.RULE_BOOK, [self.rethreshold(now)]

    def on_watermark(self, time: int) -> Iterator[Output]:
        self._expire(time)
        is_due = abs(time - self._progress.refreshed) >= self._settings.refresh
        if is_due and (self._changed or self.clicks.has_changed):
            yield Stream.RULE_BOOK, [self.rethreshold(time)]

    def _expire(self, now: int) -> None:
        """Delete the counters that have long been idle, and those that there is no room for."""
        self.clicks.expire(now)
        keys = []
        for key, tally in self._expiring.expire(now, self._settings.most_counters):
            _, who, _, shape, after = key
            if _is_in_book(key, tally):
                keys.append(key)
            self._progress.rules -= tally.kept
            if not after and self._first_sessions.peek((who, shape)):
                self._first_sessions[who, shape] = None
        if keys:
            self._changed.add(0, keys)

    def rethreshold(self, now: int) -> BookChanges:
        """Apply the thresholds to the changed counters, and give the book's changes."""
        self._progress.refreshed, self._progress.new_sessions = now, 0
        keys = dict.fromkeys(self._changed.pop())
        return BookChanges([(key, self._keep(key)) for key in keys], *self.clicks.changes())

    def listing(self, profile: Profile) -> Iterator[ListedRule]:
        """List a profile's committed rules that pass the thresholds, with tokens masked."""
        for (_, who, host, shape, after), tally in self.tallies.scan(profile):
            if not (tally.followers and tally.sessions):
                continue
            total = self.tallies.peek((profile, who, host, shape, ())) or tally
            is_visitor = profile == "personal" and (profile, who) != OCCASIONAL
            if is_visitor and total.sessions <= OCCASIONAL_SESSIONS:
                continue
            kept = tally.keep(self._settings.min_confidence, len(tally.followers))
            for pages, sessions, count in kept.rules:
                shares = sessions / total.sessions, sessions / tally.sessions
                if shares[0] > self._settings.min_support:
                    rule = tuple(map(masked, after)), shape[1], tuple(map(masked, pages))
                    yield ListedRule(profile, who, *rule, count, sessions, *shares, host or None)

    def _keep(self, key: RuleKey) -> RuleSet | None:
        if (tally := self.tallies.peek(key)) is None:
            return None
        kept = tally.keep(self._settings.min_confidence)
        if len(kept.rules) != tally.kept:
            self._progress.rules += len(kept.rules) - tally.kept
            tally.kept = len(kept.rules)
            self.tallies[key] = tally
        return kept if tally.sessions and _is_in_book(key, tally) else None

    def _passes_filter(self, host: str, length: int) -> bool:
        sessions, pages = self._lengths[host] or (0, 0)
        sessions, pages = self._lengths[host] = sessions + 1, pages + length
        return 1 < length <= LENGTH_FILTER_FACTOR * pages / sessions

    def _expiry(self, key: RuleKey, tally: Tally) -> int:
        if key[0] == "personal" and key[:2] != OCCASIONAL:
            return self._settings.forgets_visitor(tally.time)
        return expiry_of(tally.time, tally.sessions, self._settings.half_life)

    def _learn_session(self, session: ClosedSession) -> None:
        pages = (tuple if self._settings.keep_reloads else without_reloads)(session.pages)
        member = person_member(session.client)
        self.clicks.add_audience(session.host, dict.fromkeys(pages), member, session.end)
        if self._settings.length_filter and not self._passes_filter(session.host, len(pages)):
            return
        self._progress.new_sessions += 1
        for shape in self._settings.shapes:
            self._learn(session, shape, pages)

    def _learn(self, session: ClosedSession, shape: Shape, pages: Pages) -> None:
        own: Cluster = "personal", session.visitor
        clusters = [EVERYBODY, self._clusters.of(session.client), own]
        total = self.tallies.peek((*own, session.host, shape, ()))
        earlier = total.sessions if total else 0
        if earlier < OCCASIONAL_SESSIONS:
            clusters.append(OCCASIONAL)
            self._first_sessions.ensure((session.visitor, shape), list).append(pages)
        elif earlier == OCCASIONAL_SESSIONS:
            # The visitor has turned frequent, and takes its sessions out of the shared cluster.
            for first in self._first_sessions[session.visitor, shape] or ():
                self._count([OCCASIONAL], session, shape, first, -1)
            self._first_sessions[session.visitor, shape] = None
        self._count(clusters, session, shape, pages, 1)

    def _count(
        self, clusters: list[Cluster], session: ClosedSession, shape: Shape, pages: Pages, sign: int
    ) -> None:
        found = patterns(pages, shape)
        found[()] = {}
        keys = []
        for cluster in clusters:
            for antecedent, followers in found.items():
                key = *cluster, session.host, shape, antecedent
                tally = (known := self.tallies[key]) or Tally()
                tally.add(followers, sign)
                tally.time = max(tally.time, session.end)
                if not known:
                    self._expiring.add(key, tally)
                if tally.followers or _is_in_book(key, tally):
                    keys.append(key)
        self._changed.add(0, keys)


def _is_in_book(key: RuleKey, tally: Tally) -> bool:
    """Whether it is an antecedent with rules, or a cluster's number of sessions."""
    return tally.kept > 0 or not key[-1]
