"""Synthetic people who look for a page of the garden site, and often in the wrong section."""

from heapq import merge
from operator import attrgetter

from footfall.tools.synthetic.garden import ORIGIN, garden_site
from footfall.tools.synthetic.generator import START, hits
from footfall.tools.synthetic.hits import ActorKind, Hit
from tests.harness import BROWSER

TARGET, EXPECTED, ACTUAL = "/about/delivery", "/shop/", "/about/"


def seekers(count):
    pages = garden_site()
    for n in range(count):
        route = [("/", ""), (EXPECTED, "/"), (ACTUAL, "/"), (TARGET, ACTUAL)]
        for step, (path, source) in enumerate(route[: n % 2 + 1] + route[2:]):
            who = START + 600 * n + 8 * step, ActorKind.PERSON, f"10.9.{n}.1", BROWSER
            yield Hit(*who, path, 9000, source and ORIGIN + source)
            for asset in pages[path].assets[-1 if step else 0 :]:
                yield Hit(*who, asset, 9000, ORIGIN + path)


def traffic(seed=1, misled=60, referers=True):
    for hit in merge(hits(seed), seekers(misled), key=attrgetter("time")):
        yield hit.line() if referers else hit.line().rsplit(' "', 2)[0]
