"""The report and the dashboard, in Chromium."""

import json
from collections import Counter

import pytest
from playwright.async_api import expect

from tests import hostile
from tests.cluster import until
from tests.harness import footfall, line, records, write_log
from tests.live import following

PATIENCE = 60_000


@pytest.fixture(scope="module")
def out(traffic_log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    footfall("run", traffic_log, "--out", folder, "--set=robots.retrain=false")
    return folder


async def opened(browser, url):
    """Gives the list that takes the page's errors, dialogs and requests."""
    events = []
    for name in "pageerror", "console", "dialog", "request":
        browser.on(name, lambda event: events.append(event))
    await browser.goto(url)
    return events


def data_of(out):
    text = (out / "report.html").read_text()
    return json.loads(text.partition('id="data">')[2].partition("</script>")[0])


@pytest.mark.slow
def test_its_figures_are_those_of_the_records(out, traffic):
    data, requests = data_of(out), Counter()
    for session in records(out, "sessions"):
        requests[session["verdict"]] += session["requests"]
    people, declared, disguised, mail, rest, whole = (each["requests"] for each in data["parties"])
    assert (people, declared + disguised) == (requests["human"], requests["robot"])
    assert whole == len(traffic) == people + declared + disguised + mail + rest
    assert sum(point[-2] for point in data["charts"][0]["points"]) == whole
    for table in "actors", "kinds", "networks", "clients", "paths":
        assert sum(row["requests"] for row in data[table]) == requests["robot"], table


async def test_tables_sort_and_filter_and_a_client_is_explained_by_keyboard(out, browser):
    events = await opened(browser, (out / "report.html").as_uri())
    await expect(browser.locator("#chart .flag")).to_have_count(1)
    robots = browser.locator("#robots")
    await robots.get_by_role("button", name="Clients").press("Enter")
    await robots.get_by_role("button", name="Requests").press("Enter")
    counts = [int(n) for n in await robots.locator("td:nth-child(4)").all_inner_texts()]
    assert counts == sorted(counts)
    client = data_of(out)["clients"][0]
    await robots.get_by_role("searchbox").fill(client["agent"])
    assert all(client["agent"] in row for row in await robots.locator("tbody tr").all_inner_texts())
    await robots.get_by_role("searchbox").fill(client["name"])
    await robots.get_by_role("button", name=client["name"], exact=True).press("Enter")
    await expect(browser.get_by_role("dialog")).to_contain_text(client["reasons"][0])
    await browser.keyboard.press("Escape")
    await browser.locator("#chart").press("ArrowRight")
    await expect(browser.locator("#reading")).to_contain_text("2025-03-03 00:00")
    assert [event.url for event in events] == [browser.url]


async def test_it_fits_a_phone_in_light_and_dark(out, browser):
    await browser.set_viewport_size({"width": 360, "height": 700})
    await browser.goto((out / "report.html").as_uri())
    assert await browser.evaluate("() => document.documentElement.scrollWidth") == 360
    colours = set()
    for scheme in "light", "dark":
        await browser.emulate_media(color_scheme=scheme)
        colours.add(await browser.evaluate("() => getComputedStyle(document.body).color"))
    assert len(colours) == 2


async def test_a_strangers_text_stays_text(tmp_path, browser):
    result = footfall("run", write_log(tmp_path / "log", hostile.traffic()), "--out", tmp_path)
    assert "\x1b" not in result.output
    events = await opened(browser, (tmp_path / "report.html").as_uri())
    await browser.get_by_role("button", name="EvilBot").click()
    for part in "#why", "#robots", "#input":
        await expect(browser.locator(part)).to_contain_text(hostile.MARKUP)
    for part in "#paths", "#people":
        await expect(browser.locator(part)).to_contain_text("</script><img%20src")
    assert (await browser.locator("img").count(), len(events)) == (0, 1)


def test_endless_long_names_leave_it_small(tmp_path):
    wide = "<" * 900
    lines = (
        line(n, f"/{n}{wide}", f"203.{n % 250}.{n // 250}.1", f"Some{n}Bot {wide}")
        for n in range(3000)
    )
    footfall(
        "run", write_log(tmp_path / "log", lines), "--out", tmp_path, "--set=robots.retrain=false"
    )
    assert (tmp_path / "report.html").stat().st_size < 2_000_000


async def test_the_dashboard_follows_the_log_and_keeps_the_readers_place(tmp_path, browser):
    def crawl(start, agent):
        with log.open("a") as file:
            file.writelines(f"{line(start + 10 * n, agent=agent)}\n" for n in range(100))

    log = write_log(tmp_path / "log", [])
    crawl(0, "FirstBot")
    with following(log) as port:
        await until(lambda: port.json("/v1/report"), "footfall")
        await browser.goto(port.url)
        await browser.get_by_label("Filter robots").fill("Second")
        crawl(1000, "SecondBot")
        await expect(browser.locator("#robots tbody")).to_contain_text(
            "SecondBot", timeout=PATIENCE
        )
        await expect(browser.locator("#robots tbody tr")).to_have_count(1)
        await expect(browser.get_by_label("Filter robots")).to_be_focused()
    await expect(browser.get_by_role("status")).to_contain_text("No answer", timeout=PATIENCE)


def test_an_actor_whose_name_has_spaces_shows_its_action(tmp_path):
    log = write_log(tmp_path / "log", [line(0, agent="Screaming Frog SEO Spider/20.0")])
    footfall("run", log, "--out", tmp_path, '--set=export.kinds={seo_tool="block"}')
    [actor] = data_of(tmp_path)["actors"]
    assert (actor["name"], actor["action"]) == ("Screaming Frog SEO Spider", "block")
