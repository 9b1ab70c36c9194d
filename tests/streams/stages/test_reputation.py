"""Who gets on the blocklist, and who never does."""

import pytest

from footfall.streams.view import StateView
from tests.harness import BROWSER, SECRET, Bench, line
from tests.hostile import reader, swarm

DAY = 86_400
ROBOT, ODD = "203.0.113.9", BROWSER.replace("140", "41")
GOOGLE = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def scraping(time, client=ROBOT, agent=BROWSER, pages=30):
    return [line(time + n, f"/story/{n}", client, agent) for n in range(pages)]


def probing(time, client=ROBOT, agent=BROWSER):
    return [line(time, path, client, agent, 404) for path in ("/.env", "/.git/config", "/.aws/x")]


def listed(*lines, settings=()):
    bench = Bench(*settings).feed(*reader(0, "198.51.100.1", "/", "/a"), *lines).flush().restart()
    return StateView.of_run(bench.saved, bench.settings).blocklist()


def entries(*lines, **options):
    return [(each.value, each.kind, each.action) for each in listed(*lines, **options).entries]


def test_scrapers_and_scanners_are_blocked():
    assert entries(*scraping(100)) == [(ROBOT, "disguised", "block")]
    assert entries(*probing(100, agent="GPTBot/1.0")) == [(ROBOT, "scanner", "block")]


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(scraping(100, pages=1), id="one page"),
        pytest.param([line(100, f"/{n}", ROBOT) for n in range(20)], id="restored tabs"),
        pytest.param([line(100, "/a.sql", ROBOT, status=404)], id="one missing dump"),
        pytest.param(
            [line(100, f"/r/{n}", ROBOT, "cargo 1.84.0", 404) for n in range(50)], id="routine 404s"
        ),
        pytest.param([line(99, "/p/.git/objects/ab", ROBOT, "git/2", 404)], id="a clone"),
        pytest.param([line(100 + 60 * n, f"/{n}", ROBOT) for n in range(20)], id="slow bare pages"),
        pytest.param([line(4000 * n + 100, f"/{n}", ROBOT) for n in range(9)], id="lone pages"),
        pytest.param([line(99, f"/{n}.xml", ROBOT, status=404) for n in range(6)], id="dead links"),
        pytest.param([line(90, "/feed", ROBOT), *scraping(100, pages=40)], id="a feed's articles"),
        pytest.param(scraping(100, "10.1.2.3"), id="a private address"),
        pytest.param(scraping(100, "162.158.0.9"), id="a CDN's"),
        pytest.param(scraping(100, "crawl.example.net"), id="a host name"),
        pytest.param(scraping(100, agent=GOOGLE), id="a declared crawler"),
        pytest.param([*reader(50, ROBOT, "/", agent=ODD), *probing(100)], id="a person before"),
        pytest.param([*scraping(100), *reader(5000, ROBOT, "/", agent=ODD)], id="a person after"),
        pytest.param([line(50, "/1.png", ROBOT, "YahooMailProxy"), *scraping(9000)], id="a proxy"),
        pytest.param(
            [*scraping(100), *(line(2 * DAY + n, "/x.txt") for n in range(4))], id="two days ago"
        ),
    ],
)
def test_what_is_never_listed(lines):
    assert entries(*lines) == []


def test_the_deny_list_outweighs_a_claim():
    deny = f'lists.deny.networks=["{ROBOT}"]'
    assert entries(line(100, "/", ROBOT, GOOGLE), settings=[deny]) == [(ROBOT, "denied", "block")]


def test_an_agent_too_long_for_nginx_is_left_out():
    lines = (line(100, "/", ROBOT, f"GPTBot/1.2 {end}") for end in ("", "\N{SPIDER}" * 300))
    assert len(entries(*lines, settings=['export.kinds={ai_crawler="limit"}'])) == 1


def test_an_impostor_is_blocked_and_the_real_crawler_is_not(tmp_path):
    (tmp_path / "ranges").write_text("192.0.2.0/24\n")
    ranges = f'crawlers.ranges={{Googlebot = "{tmp_path / "ranges"}"}}'
    lines = *scraping(100, agent=GOOGLE), *scraping(200, "192.0.2.5", GOOGLE)
    assert entries(*lines, settings=[ranges]) == [(ROBOT, "impostor", "block")]


@pytest.mark.parametrize(
    "lines",
    [[*swarm(ODD, 100)], [line(100 + n, "/story", f"203.0.113.{n}") for n in range(220)]],
    ids=["an agent", "a network"],
)
def test_what_people_may_share_is_left_alone_without_a_secret(lines):
    blocklist = listed(*lines, settings=['export.kinds={disguised="block"}'])
    assert (blocklist.entries, blocklist.scopes) == ([], [])


def test_a_few_bare_pages_earn_a_challenge_until_the_visitor_shows_one():
    assert entries(*scraping(100, pages=4), settings=[SECRET]) == [
        (ROBOT, "disguised", "challenge")
    ]
    assert entries(*scraping(100, pages=3), settings=[SECRET]) == []
    assert entries(*scraping(100, pages=4), *reader(120, ROBOT, "/"), settings=[SECRET]) == []


def test_a_suspicion_does_not_take_the_place_of_a_block():
    lines = *scraping(100), *scraping(4000, pages=5)
    assert entries(*lines, settings=[SECRET]) == [(ROBOT, "disguised", "block")]


def test_an_entry_goes_when_its_verdict_is_revised():
    articles = [line(100, f"/{n}", ROBOT) for n in range(24)]
    assert entries(*articles) == [(ROBOT, "disguised", "block")]
    assert entries(*articles, line(200, "/feed", ROBOT)) == []


def test_a_scanner_is_not_spared_for_the_page_that_it_showed_first():
    lines = *reader(50, ROBOT, "/", "/a"), *probing(100)
    assert entries(*lines) == [(ROBOT, "scanner", "block")]


def test_the_policy_goes_by_actor_and_then_by_kind():
    names = "GPTBot/1.0", "GPTBot/1.2", "ClaudeBot/1.0", "CCBot/2.0", GOOGLE
    lines = [line(100, "/", f"203.0.{n}.1", name) for n, name in enumerate(names)]
    policy = 'export.kinds={ai_crawler="limit"}', 'export.actors={claudebot="block", CCBot="allow"}'
    found = {
        each.value: (each.actor, each.action) for each in listed(*lines, settings=policy).entries
    }
    assert found == {
        "GPTBot/1.0": ("GPTBot", "limit"),
        "GPTBot/1.2": ("GPTBot", "limit"),
        "ClaudeBot/1.0": ("ClaudeBot", "block"),
    }


def test_the_list_has_a_cap_and_keeps_the_latest():
    lines = [text for n in range(5) for text in probing(100 + n, f"203.0.{n}.1")]
    blocklist = listed(*lines, settings=["export.most_entries=2"])
    assert [each.value for each in blocklist.entries] == ["203.0.4.1", "203.0.3.1"]
    assert blocklist.left_out == 3
