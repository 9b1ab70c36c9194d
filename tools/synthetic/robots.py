"""Robots: crawlers that say what they are, scrapers that do not, and the members of a spike."""

from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice

from footfall.tools.synthetic import identities
from footfall.tools.synthetic.dice import Dice
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.site import HOME, ORIGIN, Site, size_of

# Each pair is a least and a most; pauses are in seconds.
CRAWLER_PAGES, CRAWLER_PAUSE = (3, 30), (5, 40)
SCRAPER_PAGES, SCRAPER_PAUSE = (8, 45), (1, 6)
SPIKE_PAUSE = (2, 6)

# Crawlers remember pages that are long gone.
DEAD_LINK_SHARE = 0.05
NOT_FOUND_SIZE = 153  # nginx's own error page
FORGES_REFERER = 0.3


def crawler(dice: Dice, site: Site, time: int) -> Iterator[Hit]:
    """Reads robots.txt, then pages from its own list, at a polite pace."""
    user_agent = dice.favour(identities.CRAWLERS)
    who = Actor.CRAWLER, identities.crawler_address(dice, user_agent), user_agent
    paths = list(site)
    yield Hit(time, *who, "/robots.txt", size_of("/robots.txt"))
    for _ in range(dice.between(*CRAWLER_PAGES)):
        time += dice.between(*CRAWLER_PAUSE)
        path = dice.pick(paths)
        if dice.chance(DEAD_LINK_SHARE):
            yield Hit(time, *who, f"/old{path}", NOT_FOUND_SIZE, status=404)
        else:
            yield Hit(time, *who, path, size_of(path))


def scraper(dice: Dice, site: Site, time: int) -> Iterator[Hit]:
    """Poses as a browser, but takes the site breadth first, on a fixed beat, without assets."""
    who = Actor.SCRAPER, identities.scraper_address(dice), dice.favour(identities.BROWSERS)
    pause = dice.between(*SCRAPER_PAUSE)
    forges = dice.chance(FORGES_REFERER)
    for path, referer in islice(_breadth_first(site), dice.between(*SCRAPER_PAGES)):
        yield Hit(time, *who, path, size_of(path), referer if forges else "")
        time += pause


def spike_member(dice: Dice, site: Site, time: int, end: int, member: int) -> Iterator[Hit]:
    """One of a pack that shares a network and a user agent, and takes every page over and over."""
    who = Actor.SPIKE, identities.spike_address(member), identities.BROWSERS[0]
    for path in islice(cycle(site), dice.between(0, len(site)), None):
        time += dice.between(*SPIKE_PAUSE)
        if time >= end:
            return
        yield Hit(time, *who, path, size_of(path))


def _breadth_first(site: Site) -> Iterator[tuple[str, str]]:
    """Each page that links lead to, with the URL where it was found."""
    seen = {HOME}
    queue = deque([(HOME, "")])
    while queue:
        path, referer = queue.popleft()
        yield path, referer
        for link in site[path].links:
            if link not in seen:
                seen.add(link)
                queue.append((link, ORIGIN + path))
