"""The saved report, in Chromium."""

import re
import shlex
from collections import Counter, defaultdict

import pytest
from playwright.async_api import expect

from footfall.tools.report.page import TOP
from tests import hostile
from tests.harness import ROOT, footfall, line, records, write_log
from tests.pages import choose_period, data_of, opened, rows_in, search, shows
from tests.visits import GPTBOT


def report_of(lines, folder, *settings):
    options = [f"--set={each}" for each in ("robots.retrain=false", *settings)]
    result = footfall(
        "run", write_log(folder / "shop.log", lines), "--out", folder, *options, page=True
    )
    return folder / "report.html", result


async def test_every_robots_row_is_the_sum_of_its_final_verdicts(example, browser):
    requests, clients, reasons = Counter(), defaultdict(Counter), defaultdict(set)
    for each in records(example, "verdicts"):
        if each["final"] and each["verdict"] == "robot":
            name = each["actor"] or "Other disguised robots"
            requests[name] += each["requests"]
            clients[name][each["client"]] += each["requests"]
            reasons[name].add("; ".join(each["reasons"][:2]))
    events = await opened(
        browser, f"{(example / 'report.html').as_uri()}#all-robots=1&all-places=1"
    )
    rows = await rows_in(browser, "#robots")
    assert {row["Actor"]: (row["Requests"], row["Addresses"]) for row in rows} == {
        name: (f"{count:,}", str(len(clients[name]))) for name, count in requests.items()
    }
    assert all(row["Why"] in reasons[row["Actor"]] for row in rows)
    rows = await rows_in(browser, "#places")
    assert len(rows) >= 150
    assert all(int(row["Requests"]) == clients[row["Mostly"]][row["Address"]] for row in rows)

    await browser.locator("#robots").get_by_role("link", name="GPTBot").press("Enter")
    await shows(browser.locator("#reasons"), "its user agent names GPTBot")
    rows = await rows_in(browser, "#places")
    assert {row["Address"]: int(row["Requests"]) for row in rows} == clients["GPTBot"]
    assert len(await rows_in(browser, "#paths")) == TOP
    assert len(events) == 1  # the file itself


async def test_it_agrees_with_the_terminal_also_on_lines_with_no_address(tmp_path, browser):
    page, result = report_of(
        [line(0, agent=GPTBOT), line(1, client="-"), line(2, client="-")], tmp_path
    )
    assert re.search(r"robots +1 +100.0 % +1 +33.3 % +100 B +33.3 %", result.stdout)
    await browser.goto(page.as_uri())
    await shows(browser.locator("#headline"), "33.3 % of 3 requests and took 33.3 % of 300 B")
    await shows(browser.locator("#classes"), "of bytes (100 B)1 session")
    await expect(browser).to_have_title("shop.log · footfall")


async def test_a_spike_has_its_end_and_the_file_names_the_commands_for_more(example, ask, browser):
    async def run_the_command():
        words = shlex.split(await browser.locator(".command code").inner_text())
        return footfall(*(example / word if word == "period.html" else word for word in words[1:]))

    await browser.goto((example / "report.html").as_uri())
    [spike] = await rows_in(browser, "#spikes")
    times = spike["Began"], spike["Ended"], spike["Length"]
    assert times == ("2025-03-03 15:00", "2025-03-03 15:10", "10 min")

    person = next(each for each in records(example, "sessions") if each["verdict"] == "human")
    await search(browser, person["client"])
    await shows(browser.locator("#found"), "This file is a summary")
    assert person["id"] in (await run_the_command()).stdout

    await choose_period(browser, "2025-03-03 15:00", "2025-03-03 16:00")
    await shows(browser.locator("#more"), "--from 2025-03-03T15:00:00Z")
    await run_the_command()
    assert data_of(example / "period.html")["parties"][-1]["requests"] == ask(
        "count(*)", "hour(time) = 15"
    )


async def test_the_ledger_tells_each_ai_crawlers_cost_and_return(example, ask, browser):
    await browser.goto((example / "report.html").as_uri())
    await browser.get_by_role("button", name="AI crawlers").click()
    rows = {row["Crawler"]: row for row in await rows_in(browser, "#ledger")}
    assert rows.keys() == {"GPTBot", "Bytespider", "ClaudeBot", "OAI-SearchBot", "PerplexityBot"}
    gpt, is_gpt = rows["GPTBot"], "actor = 'GPTBot'"
    assert gpt["Requests"] == str(ask("count(*)", is_gpt))
    assert gpt["Server time"] == f"{ask('sum(upstream_seconds)', is_gpt):.1f} s"
    assert gpt["Visits referred"] == str(ask("count(DISTINCT session)", "referer LIKE '%chatgpt%'"))
    assert [name for name, row in rows.items() if row["Against robots.txt"] != "0"] == [
        "Bytespider"
    ]
    await browser.get_by_role("button", name="By day").click()
    assert {**gpt, "Day (UTC)": "2025-03-03"} in await rows_in(browser, "#ledger")


async def test_tables_sort_and_filter_by_the_words_on_the_screen(example, browser):
    await browser.goto((example / "report.html").as_uri())
    for _ in range(2):
        await browser.locator("#robots").get_by_role("button", name="Requests").press("Enter")
    counts = [int(row["Requests"].replace(",", "")) for row in await rows_in(browser, "#robots")]
    assert counts == sorted(counts) != sorted(counts, reverse=True)
    for words, found in (
        ("AI crawler gpt", ["GPTBot"]),
        ("other disguised", ["Other disguised robots"]),
        ("ai_crawler", []),
    ):
        await browser.get_by_label("Filter robots").fill(words)
        assert [row["Actor"] for row in await rows_in(browser, "#robots")] == found
    await shows(browser.locator("#robots .command"), "footfall report --state")
    await browser.locator("#chart").press("ArrowRight")
    await shows(browser.locator("#reading"), "2025-03-03 00:00")


async def test_nothing_is_cut_off_on_a_phone_or_on_a4_and_the_chart_answers_a_tap(example, browser):
    beyond = """() => [...document.querySelectorAll("section *")].filter((each) =>
        each.getBoundingClientRect().right > each.closest("section").getBoundingClientRect().right
        ).length + document.documentElement.scrollWidth - innerWidth"""
    phone = await browser.context.browser.new_page(
        viewport={"width": 360, "height": 700}, has_touch=True
    )
    await phone.goto((example / "report.html").as_uri())
    await phone.locator("#chart").tap(position={"x": 200, "y": 100})
    await shows(phone.locator("#reading"), re.compile(r"2025-03-03 \d\d:\d\d.*People \d"))
    await expect(phone.locator("#ledger td[data-title='Server time']").first).to_be_visible()
    assert await phone.evaluate(beyond) == 0
    light = await phone.evaluate("() => getComputedStyle(document.body).color")
    await phone.emulate_media(color_scheme="dark")
    assert await phone.evaluate("() => getComputedStyle(document.body).color") != light
    await phone.emulate_media(media="print")
    await phone.set_viewport_size({"width": 680, "height": 1000})  # A4, less margins of 15 mm
    assert await phone.evaluate(beyond) == 0


async def test_a_strangers_text_stays_text(tmp_path, browser):
    page, result = report_of(hostile.traffic(), tmp_path, "rules.min_visitors=1")
    assert "\x1b" not in result.output
    events = await opened(browser, page.as_uri())
    for part in "#robots", "#places", "#input":
        await shows(browser.locator(part), hostile.MARKUP)
    for part in "#paths", "#people":
        await shows(browser.locator(part), "</script><img%20src")
    await shows(browser.locator("#traffic #trouble"), "1 line of the whole log could not be used")
    await browser.locator("#paths").get_by_role("link", name="</script>").click()
    await shows(browser.locator("#subject h2"), "</script><img%20src")
    assert (await browser.locator("img").count(), len(events)) == (0, 1)


def test_a_run_with_open_sessions_prints_the_reports_headline(tmp_path):
    log = write_log(tmp_path / "log", [line(0, agent=GPTBOT), line(1)])
    result = footfall("run", log, "--out", tmp_path, "--state", tmp_path / "state", page=True)
    assert "too, robots made 50.0 % of 2 requests and took 50.0 % of 200 B." in result.stdout


def test_endless_long_names_leave_it_under_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("footfall.tools.report.page.MOST_BYTES", most := 2_000_000)
    wide = "<" * 300
    lines = (
        line(n, f"/{n}{wide}", f"203.{n % 250}.{n // 250}.1", f"Some{n % 160}Bot {wide}{n}")
        for n in range(800)
    )
    page, _ = report_of(lines, tmp_path)
    actors = data_of(page)["actors"]
    assert page.stat().st_size < most
    assert (len(actors) < 150, len(actors[0]["paths"])) == (True, TOP)


def test_an_actor_whose_name_has_spaces_shows_its_action(tmp_path):
    lines = [line(0, agent="Screaming Frog SEO Spider/20.0")]
    [actor] = data_of(report_of(lines, tmp_path, 'export.kinds={seo_tool="block"}')[0])["actors"]
    assert (actor["name"], actor["action"]) == ("seo_tool Screaming Frog SEO Spider", "block")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "either --output or --port"),
        (["--from=Monday"], "'Monday' is no time"),
        (["--from=2025-03-04", "--to=2025-03-03"], "must end after it begins"),
        ([f"--robots-txt={ROOT}/examples/access.log.gz"], "not plain text"),
        (["--set=report.robots_txt=absent"], "cannot read absent"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, options, words):
    output = ["--output", tmp_path / "page"] * bool(options)
    assert words in footfall("report", "--state", tmp_path, *output, *options, status=2).stderr
