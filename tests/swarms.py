"""Synthetic swarms on a synthetic site, served by whatever an export says."""

from functools import cache
from ipaddress import IPv4Address
from random import Random

from footfall.tools.synthetic.behaviours import BROWSERS
from footfall.tools.synthetic.generator import Mix, hits
from footfall.tools.synthetic.hits import Hit
from tests.harness import BROWSER, line, time_of

AGENTS = {
    "one": [BROWSER.replace("140", "60")],
    "64": [BROWSER.replace("140", str(60 + n)) for n in range(64)],
    "the readers' three": list(BROWSERS[:3]),
}
READERS_FOLDERS = "/guides/", "/plants/", "/shop/", "/blog/"


@cache
def site():
    """Two hours of lines, each after its time. The swarms begin after the first."""
    lines = map(Hit.line, hits(hours=2, mix=Mix(people=90, spike_robots=0)))
    return [(time_of(text), text) for text in lines]


def start():
    return site()[0][0] + 3600


class Swarm:
    """Three requests a second, each from a new address, for a new page."""

    def __init__(self, agents, folders=("/archive/",)):
        self._dice, self._agents, self._folders = Random(str(folders)), agents, folders

    def member(self):
        """Give its path, client and user agent."""
        dice = self._dice
        client = str(IPv4Address(dice.randint(11 << 24, 99 << 24)))
        path = f"{dice.choice(self._folders)}{dice.getrandbits(40):x}"
        return path, client, dice.choice(self._agents)

    def lines(self, first, end, status=200):
        """Of these seconds after the start, with the site's own."""
        own = [
            (start() + second, line(start() + second, *self.member(), status))
            for second in range(first, end)
            for _ in range(3)
        ]
        return [text for _, text in sorted(between(first, end) + own, key=lambda pair: pair[0])]


def between(first, end):
    return [pair for pair in site() if first <= pair[0] - start() < end]


def site_lines(first, end):
    return [text for _, text in between(first, end)]
