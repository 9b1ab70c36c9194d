"""A stranger's text, and lines that carry it."""

from tests.harness import BROWSER, line

MARKUP = "</script><img src=x onerror=alert(1)>"
TEXT = MARKUP + "\"'; $host ${x} {}#\\ \x1b[2J\r\nX-Evil: 1 é"


def logged(text):
    """As nginx escapes it."""
    return "".join(
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02X}" for b in text.encode()
    )


def swarm(agent, start=0, count=260):
    """One page from each of many addresses."""
    for n in range(count):
        yield line(start + n, f"/story/{n}", f"203.{n % 250}.{n // 250}.9", logged(agent))


def reader(time, client, *pages, agent=BROWSER):
    """A person, who reads each page for ten seconds."""
    referer = "-"
    for n, page in enumerate(pages):
        yield line(time + 10 * n, page, client, agent, referer=referer)
        referer = f"https://example.org{page}"
        for asset in "/a.css", "/a.js", "/favicon.ico", *(f"/{n}-{k}.jpg" for k in range(5)):
            yield line(time + 10 * n, asset, client, agent, referer=referer)


def traffic():
    path = "/" + logged(TEXT).replace(" ", "%20")
    for n in range(4):
        yield from reader(100 * n, f"198.51.100.{n}", "/", path)
    yield from swarm(f"{BROWSER} {TEXT}", 500)
    for n in range(300):
        yield line(800 + n, path, "192.0.2.66", logged(f"EvilBot {TEXT}"), referer=logged(TEXT))
    yield f"junk {MARKUP}"
