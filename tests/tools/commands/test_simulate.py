import json
import re

import pytest

from tests import hostile
from tests.harness import footfall, write_log

MARKUP = "/</script><img src=x onerror=alert(1)>"
LINKS = [("/", "/a"), ("/", "/b"), ("/a", "/c"), ("/b", MARKUP), ("/c", "/goal"), ("/far", "/")]


@pytest.fixture
def site(tmp_path):
    (path := tmp_path / "site.json").write_text(json.dumps(LINKS))
    return path


def simulate(site, *arguments, **options):
    return footfall("simulate", "--site", site, "--set=ants.seconds=600", *arguments, **options)


def test_before_and_after(site):
    change = "--target=/goal", "--add-link", "/", "/goal", "--remove-link", "/c", "/goal"
    report = json.loads(simulate(site, *change, "--json").stdout)
    assert report["before"]["clicks"]["mean"] > 3 > report["after"]["clicks"]["mean"]
    assert len(report["times"]) == len(report["after"]["throughput"]) == 10
    assert report["gain"]["throughput"]["mean"] > 0
    assert "throughput % at 360 s" in simulate(site, *change).stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffSource,Destination\r\nhttps://example.org, /a\r\n\r\n/a,/goal\r\n"),
        ("a.csv", "Type;To;From;\nlink;/a;/;\nlink;/goal;/a;\n"),
        ("b.txt", "/,/a,0.5\n/a,/goal,\n/,https://other.example/goal\n"),
        ("c.json", '{"home": "x", "links": [["x", "/a"], {"from": "/a", "to": "/goal"}]}'),
    ],
)
def test_forms_of_a_site_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    report = json.loads(simulate(tmp_path / name, "--target=/goal", "--json").stdout)
    assert (report["before"]["clicks"]["mean"], report["after"]) == (2, None)


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("a.csv", "/,/a\n/b\n", "line 2: it needs from,to"),
        ("a.csv", "/,/a,-1\n", "line 1: the share '-1' is not a number"),
        ("a.csv", "", "it has no links"),
        ("a.json", "{", "is not a site file"),
        ("a.json", '{"links": [["/", "/a"]], "home": "/x"}', "has no page /x"),
    ],
)
def test_a_malformed_site_file(tmp_path, name, text, error):
    (tmp_path / name).write_text(text)
    assert error in simulate(tmp_path / name, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("--target /gaol", "no page /gaol; did you mean /goal?"),
        ("--target /far", "no known links lead from / to /far"),
        ("--target /", "where the ants start"),
        ("", "give --target"),
        ("--add-link / /a", "links to /a already"),
        ("--remove-link / /c", "has no link to /c"),
    ],
)
def test_what_cannot_be_simulated(site, arguments, error):
    assert error in simulate(site, *arguments.split(), status=1).stderr


def test_a_page_with_no_link_to_suggest_says_so(tmp_path):
    log = write_log(tmp_path / "log", hostile.reader(0, "192.0.2.1", "/", "/a", "/b"))
    command = "simulate", log, "--set=ants.seconds=60"
    printed = footfall(*command, "--html", tmp_path / "a.html").stdout
    for said in "Too little evidence to suggest a link. Of 1 search by", "shown as it is":
        assert said in printed
        assert said in (tmp_path / "a.html").read_text()
    assert printed.endswith(footfall(*command).stdout)


async def test_the_page_plays_and_pauses(site, tmp_path, browser):
    simulate(site, "--target=/goal", "--add-link", MARKUP, "/goal", "--html", tmp_path / "a.html")
    events = []
    for name in "pageerror", "console", "dialog", "request":
        browser.on(name, lambda event: events.append(event))
    await browser.goto((tmp_path / "a.html").as_uri())
    await browser.locator("#after .ant:visible").first.wait_for()
    await browser.get_by_role("button", name="Pause").click()
    frame = await browser.inner_html("main")
    await browser.wait_for_timeout(200)
    assert await browser.inner_html("main") == frame

    async def thickest(step):
        await browser.fill("#time", str(step))
        widths = "trails => trails.map(trail => parseFloat(trail.style.strokeWidth))"
        return max(await browser.locator("#before .trail").evaluate_all(widths))

    assert await thickest(100) > await thickest(0)
    await browser.get_by_role("button", name="Play").click()
    await browser.locator("#clock", has_text=re.compile("^[1-9]")).wait_for()
    assert await browser.locator("#curves polyline").count() == 2
    assert f"Added: {MARKUP} → /goal" in await browser.inner_text("#about")
    assert [event.url for event in events] == [browser.url]
