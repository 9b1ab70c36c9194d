"""A person: reads, follows links out of habit, goes back, and returns with a warm cache."""

from collections.abc import Iterable, Iterator

from footfall.tools.synthetic.dice import Dice
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.identities import BROWSERS, HOME_NETWORKS, home_address
from footfall.tools.synthetic.site import HOME, ORIGIN, Site, size_of

# Chances, set by eye so that a visit has about five pages and half its clicks can be foreseen.
STARTS_AT_HOME = 0.5
LEAVES = 0.18
GOES_BACK = 0.12
KEEPS_HABIT = 0.6
RETURNS = 0.35

# Seconds. The longest read is well inside a session's timeout and every absence is beyond it,
# so that one visit is one session.
SHORTEST_READ, USUAL_READ, LONGEST_READ = 4, 25, 600
ABSENCES = (2 * 3600, 3 * 3600, 23 * 3600, 24 * 3600, 25 * 3600)

SEARCH_ENGINE = "https://search.example/"


class Person:
    def __init__(self, dice: Dice, site: Site, time: int) -> None:
        self._dice = dice
        self._pages = site
        self._time = time
        self._client = home_address(dice, dice.favour(range(HOME_NETWORKS)))
        self._user_agent = dice.favour(BROWSERS)
        self._cache: set[str] = set()
        self._habits: dict[str, str] = {}

    def hits(self) -> Iterator[Hit]:
        dice = self._dice
        if dice.chance(STARTS_AT_HOME):
            landing, referer = HOME, ""
        else:
            landing, referer = dice.favour(list(self._pages)), SEARCH_ENGINE
        yield from self._visit(landing, referer)
        while dice.chance(RETURNS):
            self._time += dice.pick(ABSENCES) + dice.between(0, 3600)
            yield from self._visit(landing, "")

    def follow(self, route: Iterable[tuple[str, str]]) -> Iterator[Hit]:
        """Hurry along a route: each page, with the page that links to it if there is one."""
        for path, source in route:
            yield from self._load(path, source and ORIGIN + source)
            self._time += self._dice.between(SHORTEST_READ, USUAL_READ)

    def _visit(self, landing: str, referer: str) -> Iterator[Hit]:
        dice = self._dice
        trail = [landing]
        yield from self._load(landing, referer)
        while not dice.chance(LEAVES):
            self._time += SHORTEST_READ + dice.long_tailed(USUAL_READ, LONGEST_READ)
            if len(trail) > 1 and dice.chance(GOES_BACK):
                # The browser shows its own copy: only the next referer betrays the step.
                trail.pop()
            here = trail[-1]
            if not self._pages[here].links:
                return
            trail.append(self._choose_link(here))
            yield from self._load(trail[-1], ORIGIN + here)

    def _choose_link(self, path: str) -> str:
        if path not in self._habits or not self._dice.chance(KEEPS_HABIT):
            self._habits[path] = self._dice.favour(self._pages[path].links)
        return self._habits[path]

    def _load(self, path: str, referer: str) -> Iterator[Hit]:
        yield self._fetch(path, referer)
        self._time += self._dice.between(0, 1)
        for asset in self._pages[path].assets:
            if asset not in self._cache:
                yield self._fetch(asset, ORIGIN + path)

    def _fetch(self, path: str, referer: str) -> Hit:
        status, size = (304, 0) if path in self._cache else (200, size_of(path))
        self._cache.add(path)
        who = Actor.PERSON, self._client, self._user_agent
        return Hit(self._time, *who, path, size, referer, status)
