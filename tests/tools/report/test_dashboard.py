"""An engineer's jobs on the dashboard, in Chromium."""

import re
import signal
import time
from urllib.parse import parse_qs

import pytest
import pytest_asyncio
from playwright.async_api import expect

from footfall.models.plurals import numbered
from tests import bursts, hostile
from tests.cluster import until
from tests.harness import MIDNIGHT, line, records, write_log
from tests.live import following, viewing, with_defaults
from tests.nginx import PAGES, REAL_IP
from tests.pages import choose_period, opened, rows_in, search, shows

TOKEN = {"Authorization": "Bearer sesame"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def saved(example):
    with viewing(example / "state") as port:
        await until(lambda: port.json("/v1/status"), "the dashboard")
        yield port


@pytest.fixture
def count_of(ask):
    return lambda condition: numbered(ask("count(*)", condition), "request")


def append(log, lines):
    with log.open("a") as file:
        file.writelines(f"{text}\n" for text in lines)


async def test_any_period_is_dragged_or_typed_and_can_be_shared(saved, count_of, browser):
    await browser.goto(saved.url)
    await shows(browser.get_by_role("status"), "Saved state")
    await shows(browser.locator("#headline"), count_of("true"))
    box = await browser.locator("#chart").bounding_box()
    await browser.mouse.move(box["x"] + 300, box["y"] + 100)
    await browser.mouse.down()
    await browser.mouse.move(box["x"] + 600, box["y"] + 100)
    await browser.mouse.up()
    await browser.wait_for_url("**/#*from=*")
    [start], [end] = (parse_qs(browser.url.partition("#")[2])[name] for name in ("from", "to"))
    dragged = count_of(f"time >= '{start[:-1]}' AND time < '{end[:-1]}'")
    await shows(browser.locator("#headline"), dragged)
    await expect(browser.locator("#spikes")).to_have_count(0)

    abroad = await browser.context.browser.new_page(timezone_id="Asia/Kolkata")
    await abroad.goto(browser.url)
    await shows(abroad.locator("#headline"), dragged)
    await abroad.get_by_role("button", name="Local").click()
    await choose_period(abroad, "2025-02-30", "")
    await shows(abroad.get_by_role("alert"), "Write a time as")
    await choose_period(abroad, "2025-03-03 20:30", "2025-03-03 21:30")
    await shows(abroad.locator("#headline"), count_of("hour(time) = 15"))
    assert (await rows_in(abroad, "#spikes"))[0]["Began"] == "2025-03-03 20:30"
    await abroad.go_back()
    await shows(abroad.locator("#headline"), dragged)


async def test_a_spike_leads_to_its_network_an_address_and_a_path(saved, count_of, browser):
    async def open_first(section, title):
        link = browser.locator(f"{section} td[data-title='{title}'] a").first
        name = await link.inner_text()
        await link.click()
        await shows(browser.locator("#subject h2"), f"{title}: {name}")
        return name

    await browser.goto(saved.url)
    await browser.locator("#spikes").get_by_role("link").click()
    await shows(browser.locator("#spike"), re.compile(r"10 min of 15\d requests a minute"))
    chosen = "time >= '2025-03-03 14:55' AND time < '2025-03-03 15:15'"
    await shows(browser.locator("#headline"), count_of(chosen))
    await browser.get_by_role("button", name="Networks").click()
    for section, title, column in [
        ("#places", "Network", "network"),
        ("#places", "Address", "client"),
        ("#paths", "Path", "path"),
    ]:
        chosen += f" AND {column} = '{await open_first(section, title)}'"
        await shows(browser.locator("#headline"), count_of(chosen))
        await shows(browser.locator("#reasons"), "disguised robots")


async def test_one_box_finds_an_address_a_network_and_a_robot(example, saved, count_of, browser):
    sessions = records(example, "sessions")
    client = next(each["client"] for each in sessions if each["verdict"] == "human")
    await browser.goto(f"{saved.url}#last=900")
    await search(browser, f" {client.upper()} ")
    await shows(browser.locator("#subject h2"), f"Address: {client}")
    await shows(browser.locator("#sessions"), "People")
    found = [(row["Verdict"], row["Requests"]) for row in await rows_in(browser, "#sessions")]
    own = [("People", str(each["requests"])) for each in sessions if each["client"] == client]
    assert sorted(found) == sorted(own)

    await search(browser, "203.0.113.251")  # which never came
    await browser.locator("#found").get_by_role("link", name="203.0.113.0/24").click()
    await shows(browser.locator("#headline"), count_of("client LIKE '203.0.113.%'"))
    await search(browser, "claudebot")
    await browser.locator("#found").get_by_role("link", name="ClaudeBot", exact=True).click()
    await shows(browser.locator("#headline"), count_of("actor = 'ClaudeBot'"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Other disguised robots", {"disguised"}),
        ("AI crawler", {"ai_crawler", "ai_crawler GPTBot"}),
        ("203.0.0.0/15", {"203.0.113.0/24"}),
        ("203.0.113.128/25", {"203.0.113.0/24"}),
        ("/about/", {"/about/", "/about/team"}),
    ],
)
def test_search_knows_the_names_on_the_screen_and_wider_networks(saved, text, names):
    assert {row["name"] for row in saved.json("/v1/search", text=text)} >= names


async def test_a_request_to_nginx_shows_within_seconds(nginx, browser, record_property):
    """The bound is far above the measured time, and far below a session's timeout."""
    await nginx.start(REAL_IP)
    with with_defaults(nginx.log) as port:
        await until(lambda: port.json("/v1/status"), "footfall")
        await browser.goto(port.url)
        await shows(browser.get_by_role("status"), "No line has come yet")
        began = time.monotonic()
        nginx.get("/", "198.51.100.7")
        await shows(browser.locator("#sessions"), "198.51.100.7")
        record_property("seconds_to_the_page", seconds := time.monotonic() - began)
        assert seconds < 30
        await shows(browser.get_by_role("status"), re.compile(r"Live · last line \d+ s ago"))

        for page in PAGES * 10:
            nginx.get(page, "203.0.113.5")
        nginx.log.unlink()  # it counts as lost only after some seconds, which the next steps use
        await shows(browser.locator("#robots"), "Other disguised robots")
        await shows(browser.locator("#headline"), "of 201 requests")

        port.process.send_signal(signal.SIGSTOP)
        try:
            await shows(browser.get_by_role("status"), "No answer")
        finally:
            port.process.send_signal(signal.SIGCONT)
        await shows(browser.get_by_role("status"), "Log lost")
        await expect(browser).to_have_title(re.compile("^Log lost"))


async def test_a_refresh_keeps_the_readers_place_and_an_alert_comes_to_the_top(tmp_path, browser):
    def crawl(start, agent, count):
        return [
            line(start + n // 20, f"/{n}", f"192.0.2.{len(agent)}", agent) for n in range(count)
        ]

    log = write_log(tmp_path / "log", bursts.on_a_site(hours=1) + crawl(3600, "OldBot", 9))
    with following(log) as port:
        await until(lambda: port.json("/v1/status"), "footfall")
        await browser.goto(f"{port.url}#last=all")
        await shows(browser.locator("#robots"), "OldBot")
        await browser.locator("#robots").get_by_role("button", name="Bytes").click()
        link = browser.locator("#robots").get_by_role("link", name="OldBot")
        await link.focus()
        await link.evaluate("(link) => getSelection().selectAllChildren(link)")
        await browser.evaluate("() => scrollTo(0, 150)")
        await browser.locator("#chart").hover()
        top = (await browser.locator("#chart").bounding_box())["y"]

        append(log, crawl(3601, "NewerBot", 8000))
        await shows(browser.locator("#firing"), "Led by NewerBot")
        await expect(browser).to_have_title(re.compile("^⚠ Robot spike firing"))
        await shows(browser.locator("#robots tbody tr").first, "NewerBot")
        assert await browser.evaluate("() => String(getSelection())") == "OldBot"
        await expect(link).to_be_focused()
        await shows(browser.locator("#robots [aria-sort=descending]"), "Bytes")
        await shows(browser.locator("#reading b"), "2025-06-01")
        assert await browser.evaluate("() => scrollY") >= 150
        assert abs((await browser.locator("#chart").bounding_box())["y"] - top) < 50


async def test_whoever_has_the_token_blocks_an_address_and_undoes_it(tmp_path, browser):
    with following(write_log(tmp_path / "log", hostile.traffic()), "http.token=sesame") as port:
        await until(lambda: port.json("/v1/status", headers=TOKEN), "footfall")
        events = await opened(browser, port.url.replace("//", "//me:sesame@") + "#last=all")
        await browser.locator("#paths").get_by_role("link", name="</script>").click()
        await shows(browser.locator("#headline"), "of 304 requests")
        await browser.locator("#places").get_by_role("link", name="192.0.2.66").click()
        await shows(browser.locator("#subject"), hostile.MARKUP)
        assert not [each for each in events if not hasattr(each, "url")]
        assert await browser.locator("img").count() == 0

        for token, said in ("wrong", "not http.token"), ("sesame", "192.0.2.66: to be blocked"):
            await browser.get_by_label("Token").fill(token)
            await browser.get_by_label("Note").fill("too fast")
            await browser.get_by_role("button", name="Block").click()
            await shows(browser.locator("#controls"), said)
        await shows(browser.locator("#subject h2"), "on the block list")
        [decision] = port.json("/v1/decisions", headers=TOKEN)
        assert (decision["action"], decision["note"]) == ("block", "too fast")
        assert port.json("/v1/report", headers=TOKEN)["listed"][0]["value"] == "192.0.2.66"
        await browser.get_by_role("button", name="Remove").click()
        await shows(browser.locator("#controls"), "removed")
        assert port.json("/v1/decisions", headers=TOKEN) == []


async def test_the_warning_about_a_proxy_stands_beside_a_live_headline(tmp_path, browser):
    now = int(time.time()) - MIDNIGHT
    lines = [line(now, "/", "10.0.0.1", f"{bursts.BROWSER} {n}") for n in range(100)]
    with following(write_log(tmp_path / "log", lines)) as port:
        await until(lambda: port.json("/v1/status"), "footfall")
        await browser.goto(port.url)
        await shows(browser.locator("#headline + #trouble"), "proxies.trusted")
