"""Robot spikes: when one starts, and when it is over.

A half minute is *hot* when its robot requests, or their bytes, are above both a floor and a
multiple of the usual level. Enough hot ones in a row open an incident, and a calm spell ends it.
"""

from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct, field

from footfall.models.records import Alert, Culprit, Top, utc
from footfall.models.time import HOUR, MINUTE
from footfall.models.traffic.levels import Level
from footfall.models.traffic.minutes import HALF, Load, Minute, Tops
from footfall.models.traffic.settings import AlertSettings

KIND = "robot_spike"
UNITS = ("requests", "bytes")
TOP = 5
# What lasts this long has been reported, and is learned as the site's new level.
NEW_LEVEL_SECONDS = 2 * HOUR
# A minute so far behind the last one shows that the last one had a wrong date.
WRONG_DATE_SECONDS = 10 * MINUTE


class _Run(Struct):
    """Hot half minutes: in a row until it fires, and with pauses from then on."""

    start: int
    end: int
    baselines: list[float]  # in each unit, as are the totals
    totals: list[float] = field(default_factory=lambda: [0.0, 0.0])
    halves: int = 0
    unit: int = len(UNITS) - 1  # the first in which it was hot before it fired
    tops: Tops = field(default_factory=Tops)
    fired: bool = False

    def alert(self, state: str, time: int) -> Alert:
        unit = self.unit
        return Alert(
            f"{KIND}-{self.start}-{state}",
            utc(time),
            KIND,
            state,
            round(self.totals[unit] / self.halves, 1),
            round(self.baselines[unit], 1),
            Top(*map(self._culprits, self.tops.tables)),
            UNITS[unit],
            utc(self.start),
        )

    def _culprits(self, table: dict[str, Load]) -> list[Culprit]:
        culprits = [Culprit(name, load.requests, load.size) for name, load in table.items()]
        weight = attrgetter(UNITS[self.unit])
        return sorted(culprits, key=lambda each: (-weight(each), each.name))[:TOP]


class Spikes(Struct):
    levels: tuple[Level, Level] = field(default_factory=lambda: (Level(), Level()))
    end: int = 0  # of the last minute judged
    run: _Run | None = None

    def add(self, minute: Minute, settings: AlertSettings) -> Iterator[Alert]:
        """Minutes come in order, and those without traffic may be left out."""
        if self.end - minute.start > WRONG_DATE_SECONDS or not self.end:
            yield from self.finish()
            self.end = minute.start
        if minute.start < self.end:  # the rest of a minute that a flush cut in two
            return
        # A longer silence may be an outage of the log, and must not wear the level down.
        if silence := range(self.end, min(minute.start, self.end + settings.calm), MINUTE):
            self.end = silence[-1] + MINUTE
            for level in self.levels:
                level.rest(silence.start, self.end)
            if self.run and not self.run.fired:
                self.run = None
            yield from self.wait(self.end, settings)
        yield from self._judge(minute, settings)

    def wait(self, until: int, settings: AlertSettings) -> Iterator[Alert]:
        """Nothing has been hot from the last minute to `until`."""
        if (run := self.run) and run.fired and until >= run.end + settings.calm:
            self.run = None
            yield run.alert("resolved", run.end + settings.calm)

    def finish(self) -> Iterator[Alert]:
        run, self.run = self.run, None
        if run and run.fired:
            yield run.alert("resolved", self.end)

    def _judge(self, minute: Minute, settings: AlertSettings) -> Iterator[Alert]:
        self.end = minute.start + MINUTE
        floors = settings.min_requests, settings.min_bytes
        named = None  # the run that has this minute's names
        for time, rates in zip((minute.start, minute.start + HALF), minute.loads(), strict=True):
            hot = [
                rate >= floor and level.is_known and rate >= settings.factor * level.at(time)
                for level, rate, floor in zip(self.levels, rates, floors, strict=True)
            ]
            if any(hot):
                run = self.run = self.run or _Run(time, time, self._usual(time))
                if run is not named:
                    run.tops.merge(minute.named())
                    named = run
                yield from self._heat(run, time, rates, hot.index(True), settings)
            elif self.run and not self.run.fired:
                self.run = None
            is_usual = not any(hot) or (named and time - named.start >= NEW_LEVEL_SECONDS)
            for level, rate in zip(self.levels, rates, strict=True):
                level.learn(time, rate, is_usual=bool(is_usual))
            if self.run:
                yield from self.wait(time + HALF, settings)

    def _usual(self, time: int) -> list[float]:
        return [level.at(time) for level in self.levels]

    def _heat(
        self, run: _Run, time: int, rates: tuple[float, float], unit: int, settings: AlertSettings
    ) -> Iterator[Alert]:
        run.end = time + HALF
        run.halves += 1
        run.totals = [total + rate for total, rate in zip(run.totals, rates, strict=True)]
        if not run.fired:
            run.unit = min(run.unit, unit)
            if run.halves * HALF >= settings.duration:
                run.fired = True
                yield run.alert("firing", self.end)
