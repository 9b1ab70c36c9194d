"""Swarms: far more newcomers that load no assets than the site usually has."""

import math

from msgspec import Struct, field

from footfall.models.defence.scopes import Conditions, Newcomer, Profile, Scope, simplified
from footfall.models.defence.settings import ChallengeSettings
from footfall.models.time import MINUTE, decay

WINDOW_SECONDS = 5
# A swarm has filled both halves of this span. Most bursts are over before that.
SPAN_SECONDS = 30
# On Kafka, a partition's windows may come this far behind the others'.
LAG_SECONDS = 2 * MINUTE
MOST_WINDOWS = 1000
USUAL_HALF_LIFE_SECONDS = 30 * MINUTE
# Of a swarm's requests, the share that a scope may miss for the sake of being narrow.
SLACK = 0.01
# A condition is dropped once so many newcomers in a span fail it, beyond those expected to.
LEAKED_NEWCOMERS = 6
# Each profile of a swarm is twice as large as the last, up to this many newcomers.
LARGEST_PROFILE = 5000


class Window(Struct, array_like=True, gc=False, tag=16):
    """One partition's newcomers in WINDOW_SECONDS."""

    start: int
    people: int = 0  # who loaded their page's assets
    strangers: int = 0
    sample: list[Newcomer] = []  # the first few, strangers or not


class _Fit(Struct):
    """The conditions that hold one swarm. One is dropped at once, and added only after a trial."""

    conditions: Conditions
    wanted: int  # newcomers in the profile, for the next proposal
    profile: Profile = field(default_factory=Profile)
    proposed: Conditions = {}
    proposed_at: int = 0

    def follow(self, window: Window, recent: list[Newcomer], slack: float) -> None:
        kept, now = _holding(self.conditions, recent, slack), window.start
        if kept != self.conditions:
            self.conditions, self.wanted = kept, len(recent)
            self.profile, self.proposed = Profile(), {}
        self.profile.add(filter(self._may_belong, window.sample))
        if self.proposed and now - self.proposed_at >= SPAN_SECONDS:
            self.conditions |= _holding(self.proposed, recent, slack)
            self.proposed = {}
        if not self.proposed and self.profile.total >= self.wanted:
            self.conditions = self.profile.confirmed(self.conditions, slack + SLACK)
            self.proposed, self.proposed_at = self.profile.narrowest(slack), now
            self.profile, self.wanted = Profile(), min(2 * self.wanted, LARGEST_PROFILE)

    def _may_belong(self, newcomer: Newcomer) -> bool:
        """One that fails two conditions is the site's usual traffic, and no stray of this swarm."""
        fine = self.conditions.keys() - {"claim", "depth"}
        failed = sum(newcomer.value(facet) not in self.conditions[facet] for facet in fine)
        return newcomer.is_stranger and failed < 2


def _holding(conditions: Conditions, newcomers: list[Newcomer], slack: float) -> Conditions:
    most = slack * len(newcomers) + LEAKED_NEWCOMERS
    return {
        facet: values
        for facet, values in conditions.items()
        if sum(each.value(facet) not in values for each in newcomers) < most
    }


class SwarmDetector(Struct):
    """Finds a swarm, and keeps its scope as narrow as will hold it."""

    recent: list[Window] = []  # the latest first
    usual: float = 0  # strangers in a span, while there is no swarm
    learned: int = 0  # when
    fit: _Fit | None = None

    def add(self, window: Window, scope: Scope | None, settings: ChallengeSettings) -> Scope | None:
        """Give the swarm's scope: the one that it has, brought up to date, or a new one."""
        now, floor = window.start, settings.min_newcomers * SPAN_SECONDS / MINUTE
        span = self._span(window)
        strangers = sum(each.strangers for each in span)
        is_hot = strangers >= floor and _is_hot(span, now, floor + 2 * self.usual)
        if scope is None and not is_hot:
            self._learn(window)
            return None

        sample = [new for each in span for new in each.sample if new.is_stranger]
        slack = SLACK + min(self.usual / max(1, strangers), 0.2)
        if scope is None or self.fit is None:
            (profile := Profile()).add(sample)
            self.fit = _Fit(profile.narrowest(slack), 2 * profile.total)
            scope = scope or Scope("swarm", "", "disguised", {}, now, now)
        elif is_hot:
            self.fit.follow(window, sample, slack)
        scope.conditions = simplified(self.fit.conditions)
        covered = strangers * sum(map(scope.covers, sample)) / max(1, len(sample))
        if is_hot or covered >= floor / 2 + 1.5 * self.usual:
            scope.until = max(scope.until, now + settings.calm)
        self.learned = max(self.learned, now)
        return scope

    def _span(self, window: Window) -> list[Window]:
        """Keep a window, and give those of the span that it ends."""
        span, kept = [window], [window]
        for each in self.recent:
            age = window.start - each.start
            if age >= SPAN_SECONDS:
                each = Window(each.start, each.people, each.strangers)
            if 0 <= age < SPAN_SECONDS:
                span.append(each)
            if age < LAG_SECONDS:
                kept.append(each)
        self.recent = kept[:MOST_WINDOWS]
        return span

    def _learn(self, window: Window) -> None:
        elapsed, self.fit = window.start - self.learned, None
        self.usual *= decay(elapsed, USUAL_HALF_LIFE_SECONDS)
        self.usual += window.strangers * SPAN_SECONDS * math.log(2) / USUAL_HALF_LIFE_SECONDS
        if not -LAG_SECONDS < elapsed < 0:  # further back, the later time was a wrong date
            self.learned = window.start


def _is_hot(span: list[Window], now: int, level: float) -> bool:
    """Tell whether a span is a swarm's. Warm caches look alike, but seldom outnumber people."""
    halves, people = [0, 0], 0
    for each in span:
        halves[now - each.start >= SPAN_SECONDS // 2] += each.strangers
        people += each.people
    return 2 * min(halves) >= level and sum(halves) > people
