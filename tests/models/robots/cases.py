"""Sessions and examples for the tests of robot verdicts."""

import random
from functools import cache

import numpy as np

from footfall.models.columns import Scan
from footfall.models.request import Requests
from footfall.models.robots import behaviour, features
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.context import SessionContext
from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotSettings
from tests.harness import line, read_line

SITE = "https://example.org"
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
QUICK = RobotSettings(particles=10, iterations=5, sample_size=400)


@cache
def request(time, path, referer="-", status=200):
    return read_line(line(time, path, referer=referer, status=status))


def counted(requests, stored=(b"", b"")):
    """One session's stored counts and paths, after these requests."""
    r, owners = Requests.of(list(requests)), np.zeros(len(requests), int)
    if not requests:
        return stored
    scan, paths = Scan(owners, 1), r.path.map(behaviour.path_checksum, int) * behaviour.is_hit(r)
    is_new, [known] = behaviour.first_visits([stored[1]], owners, paths)
    flags = is_new[scan.items], np.zeros(len(scan.items), int)
    rows = behaviour.count(Behaviour.unpack([stored[0]]), scan, r[scan.items], *flags)
    return rows.pack()[-1], known


def behaviour_of(requests):
    return Behaviour.unpack([counted(requests)[0]])


def stranger(**fields):
    """The context of a session of which nothing else is known."""
    blank = dict.fromkeys(SessionContext.__struct_fields__, 0) | {"earlier_entry": -1}
    return SessionContext.of([tuple((blank | fields).values())])


def snapshot(requests):
    return features.snapshot_of(behaviour_of(requests), stranger())


def with_assets(time, page, referer="-"):
    """A page, and at once the files that it embeds."""
    assets = ["/site.css", "/site.js", "/logo.png", f"{page}/photo.jpg", "/favicon.ico"]
    return [request(time, page, referer), *(request(time, a, SITE + page) for a in assets)]


def browsing():
    return [*with_assets(0, "/news"), request(40, "/news/today", SITE + "/news")]


def crawling(pages):
    return [request(2 * n, f"/item/{n}") for n in range(pages)]


@cache
def _features(robot, length):
    requests = crawling(length) if robot else browsing()[:length]
    return snapshot(requests)


def examples(count, seed=0, swapped=False, spacing=1):
    """People and crawlers in turn, each a client of its own."""
    dice = random.Random(seed)
    made = []
    for n in range(count):
        robot = n % 2 == 1
        packed = _features(robot, dice.randint(1, 9) if robot else dice.randint(4, 7))
        made.append(
            Example(f"{seed}-{n}", f"host-{seed}-{n}", n * spacing, robot != swapped, packed)
        )
    return made
