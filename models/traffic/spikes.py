"""Robot spikes: when one starts, and when it is over.

A half minute is *hot* when its robot requests, or their bytes, are above both a floor and a
multiple of the usual level. Enough hot ones in a row open an incident, and a calm spell ends it.
In between, it fires again only when another actor clearly takes over.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from statistics import median_low
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from footfall.models.records import Alert, Culprit, Leader, Top, utc
from footfall.models.request import LARGEST_SUM
from footfall.models.settings import Positive, Section
from footfall.models.time import HOUR, MINUTE
from footfall.models.traffic.actors import Actor, grouped, leader_of, load_of
from footfall.models.traffic.minutes import HALF, Load, Minute, Tops
from footfall.models.traffic.sketches import Sampled, thinned

WebhookFormat = Literal["json", "slack", "alertmanager"]

# The recent level is a moving average over an hour, and says little before one has been seen.
RECENT_HALVES = HOUR // HALF
# An hour of the day is remembered for a week. Its level is the lower median of those days, so a
# nightly crawl becomes usual and a single incident does not.
RHYTHM_DAYS = 7

KIND = "robot_spike"
UNITS = ("requests", "bytes")
TOP = 5
# What lasts this long has been reported, and is learned as the site's new level.
NEW_LEVEL_SECONDS = 2 * HOUR
# A minute so far behind the last one shows that the last one had a wrong date.
WRONG_DATE_SECONDS = 10 * MINUTE
# An incident "now" is its last hot minutes: as many as it takes to fire by default.
RECENT_MINUTES = 2
# How much larger a new leader must be than the old one, so that two of a size do not take turns.
TAKEOVER_FACTOR = 2
# In the sample of a whole incident.
MOST_SAMPLED = 300

# Gives the name of the crawler that a user agent declares, or "".
CrawlerName = Callable[[str], str]


class AlertSettings(Section, frozen=True):
    """The `[alerts]` section."""

    # Half of the tenfold burst that must always fire, since the level is only an estimate.
    factor: Annotated[float, Meta(gt=1)] = 5.0
    # Per minute. Less than a request or a megabyte a second troubles no server.
    min_requests: Positive = 60
    min_bytes: Positive = 60_000_000
    # Most bursts are over within a minute, before anyone could act.
    duration: Annotated[int, Meta(ge=30, le=3600)] = 2 * 60
    # Crawlers pause and come back, and that is one incident.
    calm: Annotated[int, Meta(ge=60, le=3600)] = 15 * 60
    webhook: str = ""
    webhook_format: WebhookFormat = "json"

    def __post_init__(self) -> None:
        url = urlsplit(self.webhook)
        is_plain = self.webhook.isascii() and self.webhook.isprintable() and " " not in self.webhook
        is_http = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if self.webhook and not (is_plain and is_http and url.username is None):
            raise ValueError("webhook must be an http:// or https:// URL, without a user name")


class Level(Struct):
    """The usual level of robot requests, or of their bytes."""

    recent: float = 0
    samples: int = 0
    rhythm: dict[int, list[float]] = {}  # the means of each hour of the day, by day
    hour: int = 0  # the one being summed, since 1970
    total: float = 0
    halves: int = 0

    @property
    def is_known(self) -> bool:
        return self.samples >= RECENT_HALVES

    def at(self, time: int) -> float:
        """Give the level to expect at a time of day."""
        days = self.rhythm.get(time // HOUR % 24, ())
        return max(self.recent, median_low(days)) if len(days) > 1 else self.recent

    def learn(self, time: int, rate: float, *, is_usual: bool) -> None:
        """Take in one half minute."""
        if is_usual:
            self.samples = min(self.samples + 1, RECENT_HALVES)
            self.recent += (rate - self.recent) / self.samples
        self._move_to(time // HOUR)
        self.total += rate
        self.halves += 1

    def learn_silence(self, start: int, end: int) -> None:
        """Take in all the half minutes of a silence at once."""
        while start < end and not self.is_known:
            self.learn(start, 0, is_usual=True)
            start += HALF
        self.recent *= (1 - 1 / RECENT_HALVES) ** ((end - start) // HALF)
        while start < end:
            self._move_to(start // HOUR)
            stop = min(end, (self.hour + 1) * HOUR)
            self.halves += (stop - start) // HALF
            start = stop

    def _move_to(self, hour: int) -> None:
        if hour == self.hour:
            return
        if self.halves:
            days = self.rhythm.setdefault(self.hour % 24, [])
            days[:] = [*days, self.total / self.halves][-RHYTHM_DAYS:]
        self.hour, self.total, self.halves = hour, 0, 0


def opens_incident(alert: Alert) -> bool:
    """Tell whether it is an incident's first record. Later firing ids end in their time."""
    return alert.id.endswith("-firing")


class _Recent(Struct):
    """One minute of an incident."""

    start: int
    tops: Tops
    sample: list[Sampled]
    rates: list[tuple[float, float]] = []  # of its hot halves

    def rate(self, unit: int) -> float:
        return sum(rates[unit] for rates in self.rates) / len(self.rates)


class _Lead(Struct):
    """The leader that the last firing record named, and who is about to take over."""

    actor: Actor
    others: float  # the rate of everyone else at the time
    challenger: Actor | None = None
    minutes: int = 0  # in a row, for which the challenger has been ahead

    def contest(self, minute: _Recent, unit: int) -> None:
        """Count a minute for its leader if that has half the load and is far ahead.

        It must also be far ahead of `others`, or it may be the same actors under a wider name.
        """
        actor, own = leader_of(minute.sample, unit)
        load, total, taken = load_of(own, unit), load_of(minute.sample, unit), set(own)
        old = [row for row in minute.sample if row not in taken and self.actor.covers(row)]
        is_ahead = (
            actor != self.actor
            and load >= max(total / 2, TAKEOVER_FACTOR * load_of(old, unit))
            and load * minute.rate(unit) >= TAKEOVER_FACTOR * self.others * total
        )
        earlier = self.minutes if actor == self.challenger else 0
        self.challenger, self.minutes = (actor, earlier + 1) if is_ahead else (None, 0)


class _Incident(Struct):
    """A run of hot half minutes: unbroken until it fires, and with pauses from then on."""

    start: int
    end: int
    baselines: list[float]  # in each unit, as are the totals
    totals: list[float] = field(default_factory=lambda: [0.0, 0.0])
    halves: int = 0
    unit: int = len(UNITS) - 1  # the first in which it was hot before it fired
    tops: Tops = field(default_factory=Tops)
    fired: bool = False
    sample: list[Sampled] = []
    recent: list[_Recent] = []
    lead: _Lead | None = None
    takeovers: list[int] = []  # their times
    now: Alert | None = None  # as of the last hot minute

    def add_names(self, minute: Minute, crawler_name: CrawlerName) -> None:
        """Take in who is behind a hot minute."""
        tops, rows = minute.top_names(), minute.sampled(self.unit)
        sample = [row._replace(crawler=crawler_name(row.agent)) for row in rows]
        self.tops.merge(tops)
        self.sample = thinned(self.sample + sample, MOST_SAMPLED, self.unit)
        since = minute.start - RECENT_MINUTES * MINUTE
        self.recent = [each for each in self.recent if each.start > since]
        self.recent.append(_Recent(minute.start, tops, sample))
        if self.lead and len(self.recent) == 1:  # after a pause
            self.lead.minutes = 0

    def fire(self, time: int) -> Alert:
        self.fired = True
        alert = self.alert("firing", time)
        self.lead = self._lead(self.sample, alert.value)
        return alert

    def follow(self, time: int, settings: AlertSettings) -> Iterator[Alert]:
        """Bring `now` up to date after a hot minute, and fire again at a takeover."""
        tops, sample = Tops(), [row for each in self.recent for row in each.sample]
        for each in self.recent:
            tops.merge(each.tops)
        rates = [half[self.unit] for each in self.recent for half in each.rates]
        rate = sum(rates) / len(rates)
        old, new = self.lead, self._lead(sample, rate)
        if old and self.recent[-1].sample:
            old.contest(self.recent[-1], self.unit)
        # Each takeover needs a minute more than the last, so actors that take turns cannot flood.
        needed = max(RECENT_MINUTES, settings.duration / MINUTE) + len(self.takeovers)
        is_takeover = old and new and old.minutes >= needed and new.actor != old.actor
        if is_takeover or not old:
            self.lead = new
        if is_takeover:
            self.takeovers.append(time)
        suffix = f"-{self.takeovers[-1]}" if self.takeovers else ""
        self.now = self._alert("firing", suffix, time, rate, tops, sample)
        if is_takeover:
            yield self.now

    def alert(self, state: str, time: int) -> Alert:
        """Describe the whole incident so far."""
        rate = self.totals[self.unit] / self.halves
        return self._alert(state, "", time, rate, self.tops, self.sample)

    def _lead(self, sample: list[Sampled], rate: float) -> _Lead | None:
        if not (total := load_of(sample, self.unit)):
            return None
        actor, own = leader_of(sample, self.unit)
        return _Lead(actor, rate * (1 - load_of(own, self.unit) / total))

    def _alert(
        self, state: str, suffix: str, time: int, rate: float, tops: Tops, sample: list[Sampled]
    ) -> Alert:
        unit = self.unit
        top, leader = _culprits(tops, sample, unit)
        return Alert(
            f"{KIND}-{self.start}-{state}{suffix}",
            utc(time),
            KIND,
            state,
            round(rate, 1),
            round(self.baselines[unit], 1),
            top,
            UNITS[unit],
            utc(self.start),
            leader,
            utc(self.end),
        )


def _culprits(tops: Tops, sample: list[Sampled], unit: int) -> tuple[Top, Leader | None]:
    """Give the largest names, each list headed by the leader's largest, and the leader."""
    if not sample:
        return Top(*(_largest(table, unit) for table in tops.tables)), None
    actor, rows = leader_of(sample, unit)
    own, headed = [], []
    for facet, table in zip(("agent", "network", "path", "owner"), tops.tables, strict=True):
        loads = {name: _capped(its, table.get(name)) for name, its in grouped(rows, facet).items()}
        own.append(_largest(loads, unit))
        # If the leader has no known owner, that list is empty, or it would seem to have another's.
        head = _largest({each.name: (loads | table)[each.name] for each in own[-1][:1]}, unit)
        headed.append(head and [*head, *(c for c in _largest(table, unit) if c not in head)][:TOP])
    requests, size = round(load_of(rows, 0)), min(round(load_of(rows, 1)), LARGEST_SUM)
    return Top(*headed), Leader(actor.name, actor.kind, requests, size, *own)


def _capped(rows: list[Sampled], counted: Load | None) -> Load:
    """Estimate a name's load, within what was counted: a rare name's weight would mislead."""
    counted = counted or Load(1, min(row.size for row in rows))
    requests, size = round(load_of(rows, 0)), round(load_of(rows, 1))
    return Load(min(max(1, requests), counted.requests), min(size, counted.size))


def _largest(table: dict[str, Load], unit: int) -> list[Culprit]:
    culprits = [Culprit(name, load.requests, load.size) for name, load in table.items()]
    weight = attrgetter(UNITS[unit])
    return sorted(culprits, key=lambda each: (-weight(each), each.name))[:TOP]


class SpikeDetector(Struct):
    """Turns minutes of traffic into alerts."""

    levels: tuple[Level, Level] = field(default_factory=lambda: (Level(), Level()))
    end: int = 0  # of the last minute judged
    run: _Incident | None = None

    @property
    def now(self) -> Alert | None:
        """The firing incident as of its last hot minute, with its last firing record's id."""
        return self.run.now if self.run else None

    def add(
        self, minute: Minute, settings: AlertSettings, crawler_name: CrawlerName
    ) -> Iterator[Alert]:
        """Judge a minute. They come in order, and those without traffic may be left out."""
        if self.end - minute.start > WRONG_DATE_SECONDS or not self.end:
            yield from self.finish()
            self.end = minute.start
        if minute.start < self.end:  # the rest of a minute that a flush cut in two
            return
        # A longer silence may be an outage of the log, and must not wear the level down.
        if silence := range(self.end, min(minute.start, self.end + settings.calm), MINUTE):
            self.end = silence[-1] + MINUTE
            for level in self.levels:
                level.learn_silence(silence.start, self.end)
            if self.run and not self.run.fired:
                self.run = None
            yield from self.wait(self.end, settings)
        yield from self._judge(minute, settings, crawler_name)

    def wait(self, until: int, settings: AlertSettings) -> Iterator[Alert]:
        """Resolve the incident if it has been calm for long enough by `until`."""
        if (run := self.run) and run.fired and until >= run.end + settings.calm:
            self.run = None
            yield run.alert("resolved", run.end + settings.calm)

    def finish(self) -> Iterator[Alert]:
        """Resolve the incident, since the log has ended."""
        run, self.run = self.run, None
        if run and run.fired:
            yield run.alert("resolved", self.end)

    def _judge(
        self, minute: Minute, settings: AlertSettings, crawler_name: CrawlerName
    ) -> Iterator[Alert]:
        self.end = minute.start + MINUTE
        floors = settings.min_requests, settings.min_bytes
        named = None  # the run that has this minute's names
        for time, rates in zip((minute.start, minute.start + HALF), minute.loads(), strict=True):
            hot = [
                rate >= floor and level.is_known and rate >= settings.factor * level.at(time)
                for level, rate, floor in zip(self.levels, rates, floors, strict=True)
            ]
            if any(hot):
                usual = [level.at(time) for level in self.levels]
                run = self.run = self.run or _Incident(time, time, usual)
                if not run.fired:
                    run.unit = min(run.unit, hot.index(True))
                if run is not named:
                    run.add_names(minute, crawler_name)
                    named = run
                yield from self._heat(run, time, rates, settings)
            elif self.run and not self.run.fired:
                self.run = None
            is_usual = not any(hot) or (named and time - named.start >= NEW_LEVEL_SECONDS)
            for level, rate in zip(self.levels, rates, strict=True):
                level.learn(time, rate, is_usual=bool(is_usual))
            if self.run:
                yield from self.wait(time + HALF, settings)
        if named and named.fired and named is self.run:
            yield from named.follow(self.end, settings)

    def _heat(
        self, run: _Incident, time: int, rates: tuple[float, float], settings: AlertSettings
    ) -> Iterator[Alert]:
        run.end = time + HALF
        run.halves += 1
        run.totals = [total + rate for total, rate in zip(run.totals, rates, strict=True)]
        run.recent[-1].rates.append(rates)
        if not run.fired and run.halves * HALF >= settings.duration:
            yield run.fire(self.end)
