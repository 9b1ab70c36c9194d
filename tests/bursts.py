"""Synthetic lines for spikes and signs. Times are in seconds after MIDNIGHT."""

from tests.harness import BROWSER, line, time_of

HOUR = 3600
CRAWLER = "Mozilla/5.0 (compatible; GPTBot/1.2)"
DISGUISE = BROWSER.replace("140", "99")
SITE = "https://example.org/"


def address(n):
    """Each in a network of its own."""
    return f"10.{n // 256 % 256}.{n % 256}.1"


def times(start, seconds, rate):
    return enumerate(start + n * 60 // rate for n in range(seconds * rate // 60))


def crawler(start, seconds=600, rate=100):
    return [line(t, f"/c/{n}", "192.0.2.7", CRAWLER) for n, t in times(start, seconds, rate)]


def scraper(start, seconds=600, rate=100):
    return [line(t, f"/c/{n}", "192.0.2.8", DISGUISE) for n, t in times(start, seconds, rate)]


def swarm(start, seconds=600, rate=100):
    return [line(t, f"/c/{n}", address(n), DISGUISE) for n, t in times(start, seconds, rate)]


def people(start, seconds=600, rate=100, agent=BROWSER):
    return [
        line(t, path, address(30_000 + t + n), agent, referer=referer)
        for n, t in times(start, seconds, rate)
        for path, referer in [("/", "-"), ("/a.css", SITE), ("/a.png", SITE)]
    ]


def images(start, seconds=600, rate=100, different=3, agent="Mozilla/5.0"):
    return [
        line(t, f"/{n % different}.png", address(n), agent) for n, t in times(start, seconds, rate)
    ]


def on_a_site(*bursts, hours=2):
    """Among a person and two robot requests a minute."""
    usual = people(0, hours * HOUR, 1), crawler(0, hours * HOUR, 2)
    return sorted((text for lines in (*usual, *bursts) for text in lines), key=time_of)
