"""Sessions and examples for the tests of robot verdicts."""

import random
from functools import cache

from footfall.models.robots.behaviour import Behaviour, History
from footfall.models.robots.features import snapshot
from footfall.models.robots.labels import Example
from footfall.models.robots.neighbours import Address, Network
from footfall.models.robots.settings import RobotSettings
from tests.harness import line, read_line

SITE = "https://example.org"
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
QUICK = RobotSettings(particles=10, iterations=5, sample_size=400)


def request(time, path, referer="-", status=200):
    return read_line(line(time, path, referer=referer, status=status))


def behaviour_of(requests):
    behaviour = Behaviour()
    for each in requests:
        behaviour.add(each)
    return behaviour


def shown(time, page, referer="-"):
    """A page, and at once the files that it embeds."""
    assets = ["/site.css", "/site.js", "/logo.png", f"{page}/photo.jpg", "/favicon.ico"]
    return [request(time, page, referer), *(request(time, a, SITE + page) for a in assets)]


def browsing():
    return [*shown(0, "/news"), request(40, "/news/today", SITE + "/news")]


def crawling(pages):
    return [request(2 * n, f"/item/{n}") for n in range(pages)]


@cache
def _features(robot, length):
    requests = crawling(length) if robot else browsing()[:length]
    return snapshot(behaviour_of(requests), History(), Address(), Network())


def examples(count, seed=0, swapped=False, spacing=1):
    """People and crawlers in turn, each a client of its own."""
    dice = random.Random(seed)
    made = []
    for n in range(count):
        robot = n % 2 == 1
        features = _features(robot, dice.randint(1, 9) if robot else dice.randint(4, 7))
        made.append(
            Example(f"{seed}-{n}", f"host-{seed}-{n}", n * spacing, robot != swapped, features)
        )
    return made
