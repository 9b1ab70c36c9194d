"""How synthetic people and robots behave. All their addresses are reserved, and never routed."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import cycle, islice

from footfall.tools.synthetic.dice import Dice
from footfall.tools.synthetic.garden import HOME, ORIGIN, Site, size_of
from footfall.tools.synthetic.hits import ActorKind, Hit

_CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0"
_SAFARI = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1"

# The most common first. People and scrapers share them, so the agent gives nothing away.
BROWSERS = (
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_CHROME} Safari/537.36",
    f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) {_SAFARI} Mobile/15E148 Safari/604.1",
    f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_SAFARI} Safari/605.1.15",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
)
CRAWLERS = (
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; "
    "+https://openai.com/gptbot)",
    "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
    "CCBot/2.0 (https://commoncrawl.org/faq/)",
)

IPV6_SHARE = 0.2
# Enough for the rules of one network to mean something in a small log.
HOME_NETWORKS = 64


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

# Each pair is a least and a most; pauses are in seconds.
CRAWLER_PAGES, CRAWLER_PAUSE = (3, 30), (5, 40)
SCRAPER_PAGES, SCRAPER_PAUSE = (8, 45), (1, 6)
SPIKE_PAUSE = (2, 6)

# Crawlers remember pages that are long gone.
DEAD_LINK_SHARE = 0.05
NOT_FOUND_SIZE = 153  # nginx's own error page
FORGES_REFERER = 0.3


class Person:
    """A reader who follows links out of habit, goes back, and returns with a warm cache."""

    def __init__(self, dice: Dice, site: Site, time: int) -> None:
        self._dice = dice
        self._pages = site
        self._time = time
        network = dice.favour(range(HOME_NETWORKS))
        if dice.chance(IPV6_SHARE):
            self._client = f"2001:db8:{network + 1:x}::{dice.between(1, 0xFFFF):x}"
        else:
            self._client = f"198.18.{network}.{dice.between(1, 254)}"
        self._user_agent = dice.favour(BROWSERS)
        self._cache: set[str] = set()
        self._habits: dict[str, str] = {}

    def hits(self) -> Iterator[Hit]:
        """Make a first visit, and perhaps more."""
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
        who = ActorKind.PERSON, self._client, self._user_agent
        return Hit(self._time, *who, path, size, referer, status)


def crawler_hits(dice: Dice, site: Site, time: int) -> Iterator[Hit]:
    """Read robots.txt, and then random pages at a polite pace, under a crawler's own name."""
    user_agent = dice.favour(CRAWLERS)
    block = 32 * CRAWLERS.index(user_agent)
    who = ActorKind.CRAWLER, f"192.0.2.{block + dice.between(1, 31)}", user_agent
    paths = list(site)
    yield Hit(time, *who, "/robots.txt", size_of("/robots.txt"))
    for _ in range(dice.between(*CRAWLER_PAGES)):
        time += dice.between(*CRAWLER_PAUSE)
        path = dice.pick(paths)
        if dice.chance(DEAD_LINK_SHARE):
            yield Hit(time, *who, f"/old{path}", NOT_FOUND_SIZE, status=404)
        else:
            yield Hit(time, *who, path, size_of(path))


def scraper_address(dice: Dice) -> str:
    """Draw an address from the scrapers' range."""
    return f"198.19.{dice.between(0, 255)}.{dice.between(1, 254)}"


def scraper_hits(dice: Dice, site: Site, time: int) -> Iterator[Hit]:
    """Pose as a browser, but take the site breadth first, at a fixed pace and without assets."""
    who = ActorKind.SCRAPER, scraper_address(dice), dice.favour(BROWSERS)
    pause = dice.between(*SCRAPER_PAUSE)
    forges = dice.chance(FORGES_REFERER)
    for path, referer in islice(_breadth_first(site), dice.between(*SCRAPER_PAGES)):
        yield Hit(time, *who, path, size_of(path), referer if forges else "")
        time += pause


def spike_hits(dice: Dice, site: Site, time: int, end: int, member: int) -> Iterator[Hit]:
    """Take every page over and over, from the network and user agent that the spike shares."""
    who = ActorKind.SPIKE, f"203.0.113.{member % 254 + 1}", BROWSERS[0]
    for path in islice(cycle(site), dice.between(0, len(site)), None):
        time += dice.between(*SPIKE_PAUSE)
        if time >= end:
            return
        yield Hit(time, *who, path, size_of(path))


def _breadth_first(site: Site) -> Iterator[tuple[str, str]]:
    """Yield each reachable page, with the URL where its link was found."""
    seen = {HOME}
    queue = deque([(HOME, "")])
    while queue:
        path, referer = queue.popleft()
        yield path, referer
        for link in site[path].links:
            if link not in seen:
                seen.add(link)
                queue.append((link, ORIGIN + path))
