"""The README's example: the usual traffic, with something for every part of footfall to find.

It adds a page that people look for in the wrong place, a campaign, crawlers of different habits,
the sites that refer people, and server times. The names are real, but all that they do is made up.
"""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from footfall.models.time import HOUR
from footfall.tools.synthetic.behaviours import (
    CRAWLER_PAUSE,
    SEARCH_ENGINE,
    Person,
    scraper_address,
)
from footfall.tools.synthetic.dice import Dice
from footfall.tools.synthetic.garden import HOME, Site, garden_site, size_of
from footfall.tools.synthetic.generator import DEFAULT_MIX, START, hits
from footfall.tools.synthetic.hits import ActorKind, Hit

HOURS = 24
# Each actor that is added has left by the end of the day.
LAST_ARRIVAL = (HOURS - 1) * HOUR


class _Crawler(NamedTuple):
    claim: str  # the part of its user agent that names it
    visits: int
    pages: int  # in each visit
    takes_images: bool = False
    obeys: bool = True


CRAWLERS = (
    _Crawler("Googlebot/2.1; +http://www.google.com/bot.html", 20, 12),
    _Crawler("bingbot/2.0; +http://www.bing.com/bingbot.htm", 10, 10),
    _Crawler("GPTBot/1.2; +https://openai.com/gptbot", 12, 30),
    _Crawler("OAI-SearchBot/1.0; +https://openai.com/searchbot", 8, 4),
    _Crawler("ClaudeBot/1.0; +claudebot@anthropic.com", 8, 25),
    _Crawler("PerplexityBot/1.0; +https://perplexity.ai/perplexitybot", 6, 5),
    _Crawler("Bytespider; spider-feedback@bytedance.com", 8, 20, takes_images=True, obeys=False),
    _Crawler("AhrefsBot/7.0; +http://ahrefs.com/robot/", 4, 15),
)
# As examples/robots.txt says.
DISALLOWED = "/shop/basket", "/shop/checkout"

# Where people come from, each as often as it stands here.
REFERERS = (
    *["https://www.google.com/"] * 12,
    *["https://www.bing.com/", "https://chatgpt.com/"] * 3,
    *["https://www.perplexity.ai/", "https://claude.ai/"],
)

# People who want to know about delivery try the shop first, and then go back to the home page.
SEEKERS = 40
SEARCH = (HOME, ""), ("/shop/", HOME), ("/about/", HOME), ("/about/delivery", "/about/")

# Each member of the campaign takes one page, from an address of its own, under one stale agent.
CAMPAIGN_MEMBERS = 240
CAMPAIGN_HOURS = 8, 12
CAMPAIGN_AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/104.0.0.0 Safari/537.36"
)


def example() -> Iterator[str]:
    """Write a day of lines in nginx's combined format, with the upstream's time after it."""
    dice, site = Dice(0), garden_site()
    usual = hits(hours=HOURS, mix=replace(DEFAULT_MIX, crawlers=0, scrapers=0.5))
    added = sorted(_added(dice, site), key=attrgetter("time"))
    for hit in merge(usual, added, key=attrgetter("time")):
        if hit.referer == SEARCH_ENGINE:
            hit = hit._replace(referer=dice.pick(REFERERS))
        yield f'{hit.line()} urt="{_upstream_time(hit.path) if hit.path in site else "-"}"'


def _added(dice: Dice, site: Site) -> Iterator[Hit]:
    for number, crawler in enumerate(CRAWLERS):
        for _ in range(crawler.visits):
            client = f"192.0.2.{32 * number + dice.between(1, 4)}"
            yield from _crawl(dice, site, crawler, client)
    for _ in range(SEEKERS):
        yield from Person(dice, site, START + dice.between(7 * HOUR, LAST_ARRIVAL)).follow(SEARCH)
    for _ in range(CAMPAIGN_MEMBERS):
        time = START + dice.between(*(hour * HOUR for hour in CAMPAIGN_HOURS))
        path = dice.pick(list(site))
        yield Hit(
            time, ActorKind.SCRAPER, scraper_address(dice), CAMPAIGN_AGENT, path, size_of(path)
        )


def _crawl(dice: Dice, site: Site, crawler: _Crawler, client: str) -> Iterator[Hit]:
    who = ActorKind.CRAWLER, client, f"Mozilla/5.0 (compatible; {crawler.claim})"
    pages = [path for path in site if not (crawler.obeys and path in DISALLOWED)]
    paths = ["/robots.txt"]
    for _ in range(crawler.pages):
        paths.append(page := dice.pick(pages))
        if crawler.takes_images:
            paths += (asset for asset in site[page].assets if asset.endswith(".jpg"))
    time = START + dice.between(0, LAST_ARRIVAL)
    for path in paths:
        yield Hit(time, *who, path, size_of(path))
        time += dice.between(*CRAWLER_PAUSE)


def _upstream_time(page: str) -> str:
    """Give seconds that are arbitrary, but always the same for one page. The shop is slow."""
    least = 200 if page.startswith("/shop/") else 30
    return f"0.{least + crc32(page.encode()) % least:03}"
