"""Synthetic traffic: actors arrive minute by minute, and their hits are merged in time order.

Only the actors that are on the site, or will return to it, are held: memory follows the rate of
arrivals, not the length of the log. A longer log begins with the shorter one of the same seed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from heapq import heappop, heappush
from itertools import count

from footfall.tools.synthetic.behaviours import Person, crawler_hits, scraper_hits, spike_hits
from footfall.tools.synthetic.dice import Dice
from footfall.tools.synthetic.garden import Site, garden_site
from footfall.tools.synthetic.hits import Hit

START = int(datetime(2025, 3, 3, tzinfo=UTC).timestamp())
DEFAULT_HOURS = 24.0

# People's arrivals in each hour of the day, in per cent of the daily mean. Robots do not sleep.
RHYTHM = (
    *(30, 20, 10, 10, 10, 20, 50, 80, 110, 130, 140, 140),
    *(150, 140, 130, 130, 130, 140, 160, 180, 180, 150, 100, 60),
)


@dataclass(frozen=True, slots=True)
class Mix:
    """How many actors of each kind arrive. The defaults make about 12,000 lines a day."""

    people: float = 24  # new arrivals an hour, as are the next two
    crawlers: float = 3
    scrapers: float = 2
    spike_robots: int = 10  # each makes 15 requests a minute; 0 for no spike
    spike_hour: float = 15  # from the start: late enough for a usual level to be known
    spike_minutes: int = 10

    def scaled(self, factor: float) -> "Mix":
        return replace(
            self,
            people=self.people * factor,
            crawlers=self.crawlers * factor,
            scrapers=self.scrapers * factor,
            spike_robots=round(self.spike_robots * factor),
        )


DEFAULT_MIX = Mix()


def generate(seed: int = 1, hours: float = DEFAULT_HOURS, mix: Mix = DEFAULT_MIX) -> Iterator[str]:
    """Generate log lines in nginx's combined format, without newlines."""
    return map(Hit.line, hits(seed, hours, mix))


def hits(seed: int = 1, hours: float = DEFAULT_HOURS, mix: Mix = DEFAULT_MIX) -> Iterator[Hit]:
    """Generate the requests behind the lines of `generate`, each with who really made it."""
    dice = Dice(seed)
    site = garden_site()
    end = START + round(hours * 3600)
    waiting: list[tuple[int, int, Hit, Iterator[Hit]]] = []
    tie_breaker = count()

    def schedule(actor: Iterator[Hit]) -> None:
        if hit := next(actor, None):
            heappush(waiting, (hit.time, next(tie_breaker), hit, actor))

    for minute in range(START, end, 60):
        for actor in _arrivals(dice, site, mix, minute):
            schedule(actor)
        while waiting and waiting[0][0] < min(minute + 60, end):
            *_, hit, actor = heappop(waiting)
            yield hit
            schedule(actor)


def _arrivals(dice: Dice, site: Site, mix: Mix, minute: int) -> Iterator[Iterator[Hit]]:
    def moments(hourly: float) -> list[int]:
        return [minute + dice.between(0, 59) for _ in range(dice.count(hourly / 60))]

    for time in moments(mix.people * RHYTHM[minute // 3600 % 24] / 100):
        yield Person(dice, site, time).hits()
    for time in moments(mix.crawlers):
        yield crawler_hits(dice, site, time)
    for time in moments(mix.scrapers):
        yield scraper_hits(dice, site, time)
    if minute == START + 60 * round(mix.spike_hour * 60):
        for member in range(mix.spike_robots):
            yield spike_hits(dice, site, minute, minute + 60 * mix.spike_minutes, member)
