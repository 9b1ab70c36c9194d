"""Robots that render, told by how they differ from the site's readers."""

import json
import re

import pytest

from footfall.models.request import Trait
from footfall.models.robots.features import unpack
from footfall.streams.stages.base import Stream
from tests.harness import BROWSER, ROOT, Bench, read_line, time_of
from tests.visits import HOUR, browsing, hit, with_assets

OLD = BROWSER.replace("140", "78")
FORMAT = re.search(r"log_format footfall .*?;", (ROOT / "docs" / "formats.md").read_text(), re.S)[0]


def modern(lines):
    headers = ' sec_purpose="-" accept_language="en" sec_fetch_site="same-origin"'
    return [text.replace("HTTP/1.1", "HTTP/2.0") + headers for text in lines]


def among_readers(lines, as_logged=modern):
    readers = [text for n in range(8) for text in browsing(-HOUR, client=f"192.0.{n}.1")]
    bench = Bench().feed(*sorted([*as_logged(readers), *lines], key=time_of)).flush()
    return max(bench.streams[Stream.VERDICTS], key=lambda each: (each.time, each.final))


@pytest.mark.parametrize(
    ("lines", "as_logged", "verdict"),
    [
        pytest.param(modern(with_assets(0, "/a")), modern, "human", id="like the readers"),
        pytest.param(with_assets(0, "/a"), list, "human", id="the log has no such fields"),
        pytest.param(with_assets(0, "/a"), modern, "undecided", id="no headers"),
        pytest.param(with_assets(0, "/a", agent=OLD), modern, "robot", id="no headers, and old"),
        pytest.param(modern(browsing(agent=OLD)), modern, "human", id="old, and reads"),
    ],
)
def test_the_verdict(lines, as_logged, verdict):
    assert among_readers(lines, as_logged).verdict == verdict


def test_age_is_in_years_behind_the_readers_after_the_first():
    features = unpack(among_readers(modern(with_assets(0, "/a", agent=OLD))).features)
    assert features["browser_age"] == pytest.approx((140 - 78) / 12 - 1)


def test_the_same_burst_from_one_network_is_counted():
    lines = [t for n in range(4) for t in with_assets(n * HOUR, f"/{n}", client=f"203.0.113.{n}")]
    assert unpack(among_readers(lines, list).features)["same_bursts"] == 3


def test_the_traits_are_read_from_any_format():
    headers = {"Accept-Language": ["en"], "Sec-Fetch-Mode": ["navigate"]}
    request = {"remote_ip": "192.0.2.1", "proto": "HTTP/2.0", "method": "GET", "uri": "/"}
    caddy = json.dumps({"ts": 1e9, "status": 200, "request": request | {"headers": headers}})
    [text] = modern([hit(0, "/")])
    found = [read_line(caddy), read_line(text), read_line(text, f"input.format={FORMAT}")]
    assert [(each.path, each.traits) for each in found] == [("/", sum(Trait))] * 3
    assert read_line(hit(0, "/") + ' accept_language="-" sec_fetch_site=""').traits == 0


async def test_the_recommended_format_shows_a_real_browsers_headers(nginx, browser):
    assert FORMAT in (ROOT / "deploy" / "nginx" / "prefetch-http.conf").read_text()
    await nginx.start("", FORMAT, "footfall")
    await browser.goto(nginx.url)
    nginx.get("/")
    nginx.close()
    requests = map(read_line, nginx.log.read_text().splitlines())
    of_browser, of_script = (each.traits for each in requests if each.path == "/")
    assert (of_browser, of_script) == (Trait.LANGUAGE | Trait.FETCH_METADATA, 0)
