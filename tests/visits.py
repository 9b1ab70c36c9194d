"""The lines of typical visits, by people and by robots."""

from tests.harness import line

SITE = "https://example.org"
CLIENT = "203.0.113.9"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
GPTBOT = "Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)"
HOUR = 3600


def hit(time, path, referer="-", client=CLIENT, **rest):
    return line(HOUR + time, path, client, referer=referer, **rest)


def with_assets(time, page, referer="-", **rest):
    assets = ["/site.css", "/site.js", "/logo.png", f"{page}/photo.jpg", "/favicon.ico"]
    return [hit(time, page, referer, **rest), *(hit(time, a, SITE + page, **rest) for a in assets)]


def browsing(time=0, **rest):
    return [
        *with_assets(time, "/news", **rest),
        hit(time + 40, "/news/today", SITE + "/news", **rest),
    ]


def crawling(pages, pause=2, **rest):
    return [hit(pause * n, f"/item/{n}", **rest) for n in range(pages)]


def images(count, **rest):
    return [hit(n // 10, f"/mail/{n}.png", **rest) for n in range(count)]


def clicking(time, client):
    """A person on a site whose assets are on a CDN."""
    pages = "/", "/news", "/news/today"
    return [
        hit(time + 30 * n, page, SITE + pages[n - 1] if n else "-", client)
        for n, page in enumerate(pages)
    ]


A_PERSON_BEFORE = browsing(-HOUR, client="198.51.100.1")
