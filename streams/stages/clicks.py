"""The blend's part of the rules stage: clicks in; its counts and weights out."""

from collections.abc import Iterable

from footfall.models.prediction.audiences import AUDIENCE, admits, audience_key, person_member
from footfall.models.prediction.blend import Blend, Weights
from footfall.models.prediction.clicks import Click, PageStatus
from footfall.models.prediction.counts import LEAST_COUNT, CountKey, Counts, expiry_of
from footfall.models.prediction.profiles import Clusters
from footfall.models.prediction.settings import RuleSettings
from footfall.models.prediction.sources import (
    ALWAYS,
    DECAY,
    PROFILES,
    WeightCap,
    favourites_key,
    gone_key,
    habit_key,
    keys_to_count,
    situations,
)
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import TimerQueue, TtlTable

# The count that marks a page as gone. It lasts over a year, longer than the counts it hides.
GONE = 1000


class ClickCounter:
    """Keeps the decaying counts of clicks, each page's audience, and the blend's weights."""

    def __init__(self, store: Store, settings: RuleSettings) -> None:
        self._settings = settings
        self._clusters = Clusters(settings.clusters)
        self.counts = TtlTable[CountKey, Counts](
            store, "clicks.counts", CountKey, Counts, self._expiry
        )
        self._changed = TimerQueue(store, "clicks.changed", list[CountKey])
        self._weights = store.cell("clicks.weights", Weights)

    @property
    def has_changed(self) -> bool:
        return bool(self._changed)

    @property
    def size(self) -> int:
        """The number of committed counts."""
        counters = self.counts.table.scan()
        return sum(len(counts.followers) for key, counts in counters if key[0] != AUDIENCE)

    def learn(self, click: Click) -> None:
        """Count a click, under its visitor's weight cap."""
        context, (_, cluster) = click.context, self._clusters.of(click.context.client)
        cap = WeightCap(
            *self._past(habit_key(context), click), *self._past(favourites_key(context), click)
        )
        if cap.teaches_weights:
            self._learn_weights(click, cluster)
        changed = []
        for key, page in keys_to_count(click, cluster):
            if (count := cap.in_counter(key, click)) >= LEAST_COUNT:
                self._add(key, page, click.time, count)
                changed.append(key)
        self._changed.add(0, changed)
        self.add_audience(
            context.host, (context.page, click.page), person_member(context.client), click.time
        )

    def add_audience(self, host: str, pages: Iterable[str], member: str, time: int) -> None:
        """Add somebody to the audience of these pages."""
        changed = []
        for page in pages:
            if (audience := self.counts.table[key := audience_key(host, page)]) is None:
                self.counts.add(key, audience := Counts(time, self._half_life(key), 1))
            # It does not decay, and its total only makes it outlast the counts that name the page.
            audience.time, audience.total = max(audience.time, time), audience.total + 1
            if admits(audience, member, self._settings.min_visitors):
                audience.followers[member] = 1
                changed.append(key)
        if changed:
            self._changed.add(0, changed)

    def set_status(self, status: PageStatus) -> None:
        key = gone_key(status.host, status.page)
        if status.gone:
            self._add(key, status.page, status.time, GONE)
        elif mark := self.counts.table[key]:
            mark.followers.clear()
        self._changed.add(0, [key])

    def expire(self, now: int) -> None:
        if keys := [key for key, _ in self.counts.expire(now, self._settings.most_counters)]:
            self._changed.add(0, keys)

    def changes(self) -> tuple[list[tuple[CountKey, Counts | None]], Weights]:
        """Take the counts that changed since the last call, and the weights."""
        keys = dict.fromkeys(self._changed.pop())
        return [(key, self._entry(key)) for key in keys], self._weights.published()

    def _learn_weights(self, click: Click, cluster: str) -> None:
        """Learn from what would have been predicted. Call it before the click is counted."""
        own = situations(click.context)
        weights = self._weights.under(own)
        blend = Blend(click.context, cluster, click.time, self._entry, weights)
        by_context, plain = blend.gradients(click.page)
        self._weights.update(ALWAYS, plain)
        for situation in own:
            self._weights.update(situation, by_context)

    def _entry(self, key: CountKey) -> Counts | None:
        counts = self.counts.table.peek(key)
        return counts.best() if counts and counts.followers else None

    def _past(self, key: CountKey, click: Click) -> tuple[float, float]:
        """Give a counter's clicks to the same page, and to any."""
        counts = self.counts.table.peek(key) or Counts(0, 1)
        left = counts.left_at(click.time)
        return counts.followers.get(click.page, 0) * left, counts.total * left

    def _add(self, key: CountKey, page: str, time: int, count: float) -> None:
        if counts := self.counts.table[key]:
            counts.half_life = self._half_life(key)
            counts.add(page, time, count)
        else:
            self.counts.add(key, Counts(time, self._half_life(key), count, {page: count}))

    def _expiry(self, key: CountKey, counts: Counts) -> int:
        # Not by its own half-life, or the quick counters would always be the first to make room.
        expiry = expiry_of(counts.time, counts.total, self._settings.half_life)
        is_personal = PROFILES.get(key[0]) == "personal"
        return min(expiry, self._settings.forgets_visitor(counts.time)) if is_personal else expiry

    def _half_life(self, key: CountKey) -> int:
        return max(1, self._settings.half_life // DECAY.get(key[0], 1))
