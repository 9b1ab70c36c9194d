"""Verdicts, from lines to records, with the shipped model."""

import pytest

from footfall.streams.settings import SettingsError
from footfall.streams.stages.base import Stream
from tests.harness import BROWSER, Bench, configured, time_of
from tests.visits import (
    A_PERSON_BEFORE,
    CLIENT,
    GOOGLEBOT,
    GPTBOT,
    HOUR,
    SITE,
    browsing,
    clicking,
    crawling,
    hit,
    images,
    with_assets,
)

APP = [*with_assets(0, "/app"), *(hit(n // 20, f"/v2/items/{n}", SITE + "/app") for n in range(60))]
POLLS = [hit(30 * n, "/inbox/count", SITE + "/inbox") for n in range(1, 600)]
POSTS = [text.replace("GET", "POST") for text in POLLS]
DOORS = "/wp-login.php", "/phpmyadmin/", "/shell.php", "/xmlrpc.php"
DEVICE = "Mail/3826 CFNetwork/1568 Darwin/24.0"
OFFICE = [
    text
    for n in range(400)
    for text in with_assets(n * 2 + n // 50 * 5, f"/p/{n * 7 % 90}", f"{SITE}/p/{n % 40}")[
        : 6 - n % 6
    ]
]
SYNC = [
    text.replace(" - - ", " - ann ")
    for text in crawling(200, 1, agent="Mozilla/5.0 (Linux) mirall/3.11 (NextCloud)")
]

# The lines of one visitor; then its last verdict and kind. "not robot" holds at every moment.
CASES = {
    "person": (browsing(), "human", None),
    "one page with its assets": (with_assets(0, "/a"), "human", None),
    "warm cache": ([*browsing(), hit(9 * HOUR, "/news", "https://s.example/")], "human", None),
    "scraper": (crawling(30), "robot", "disguised"),
    "polite mirror": (
        [hit(n, f"/{n}.{'png' if n < 4 else 'html'}" if n else "/", SITE) for n in range(12)],
        "robot",
        "disguised",
    ),
    "page with frames": (
        [*with_assets(5, "/a"), *(hit(5, f"/frame{n}.html", SITE + "/a") for n in range(4))],
        "human",
        None,
    ),
    "one bare page": (crawling(1), "robot", "disguised"),
    "blank agent": (crawling(9, agent="-"), "robot", "other"),
    "search engine": (browsing(agent=GOOGLEBOT), "robot", "search_engine"),
    "dead links": (crawling(50, agent=GOOGLEBOT, status=404), "robot", "search_engine"),
    "AI crawler": (crawling(1, agent=GPTBOT), "robot", "ai_crawler"),
    "SEO tool": (crawling(1, agent="Mozilla/5.0 (AhrefsBot/7.0)"), "robot", "seo_tool"),
    "monitor": (crawling(1, agent="Mozilla/5.0+(UptimeRobot/2.0)"), "robot", "monitor"),
    "feed reader": (crawling(1, agent="Feedly/1.0"), "robot", "feed_reader"),
    "link preview": (crawling(1, agent="facebookexternalhit/1.1"), "robot", "link_preview"),
    "HTTP library": (crawling(1, agent="curl/8.5.0"), "robot", "http_library"),
    "harvester": (images(300), "robot", "image_harvester"),
    "newsletter": (images(60), "undecided", "mail_client"),
    "mail proxy": (images(300, agent="YahooMailProxy"), "undecided", "mail_proxy"),
    "missing paths": (crawling(8, status=404), "robot", "scanner"),
    "probe under a name": ([hit(0, "/.env", agent=GPTBOT, status=404)], "robot", "scanner"),
    "probe under another agent": (
        [hit(-9, "/.git/config", status=403), *crawling(2, agent=GPTBOT)],
        "robot",
        "scanner",
    ),
    "person beside a scanner": (
        [hit(-9, "/.env", agent="curl/8", status=404), *browsing()],
        "human",
        None,
    ),
    "single-page app": (APP, "not robot", None),
    "single-page app from a warm cache": ([APP[0], *APP[6:20]], "undecided", None),
    "open tab": ([*with_assets(0, "/inbox"), *POLLS], "not robot", None),
    "tab that was open before the log began": (POSTS, "undecided", "open_tab"),
    "image search": ([hit(0, "/a.jpg", "https://search.example/")], "undecided", "embed"),
    "unlisted feed reader": ([hit(0, "/feed", agent="Quill/2.1")], "undecided", "feed_reader"),
    "download": ([hit(0, "/manual.pdf")], "undecided", "download"),
    "old bookmark": ([hit(0, "/gone", status=404)], "undecided", "dead_end"),
    "a phone's icons": ([hit(0, "/favicon.ico", agent=DEVICE)], "undecided", "app"),
    "a phone's mail": (images(40, agent=DEVICE), "undecided", "mail_client"),
    "harvester under its own name": (
        [hit(2 * HOUR * n, f"/{n}.jpg", SITE + "/a", agent="Gather/1.0") for n in range(21)],
        "robot",
        "image_harvester",
    ),
    "one missing door": ([hit(0, "/wp-login.php", status=404)], "robot", "scanner"),
    "doors, after a page and with a referer": (
        [*with_assets(0, "/a"), *(hit(1, p, SITE + "/a", status=404) for p in DOORS)],
        "robot",
        "scanner",
    ),
    "web shells, with a referer and a name": (
        [hit(n, f"/x{n}.php", SITE, agent="Foo/1.0", status=404) for n in range(12)],
        "robot",
        "scanner",
    ),
    "restored tabs, one changed": (
        [hit(0, f"/{n}", status=304 if n else 200) for n in range(14)],
        "not robot",
        None,
    ),
    "crawler that shows its first page": (
        [*with_assets(0, "/"), *(hit(3 * n, f"/{n}.html", SITE + "/") for n in range(1, 300))],
        "robot",
        "disguised",
    ),
    "one link to a secret": (
        [*browsing(), hit(60, "/dump.sql", SITE + "/news", status=404)],
        "human",
        None,
    ),
    "secrets that another site embeds": (
        [
            hit(0, path, "https://forum.example/", status=404) + ' sec_fetch_site="cross-site"'
            for path in ("/.env", "/.git/config", "/.aws/x", "/id_rsa")
        ],
        "not robot",
        None,
    ),
    "forged referer": (
        [hit(n * n, f"/item/{n}", "https://search.example/") for n in range(15)],
        "robot",
        "disguised",
    ),
    "browser that races": (
        [text for n in range(20) for text in with_assets(n // 4, f"/{n}.html")],
        "robot",
        "disguised",
    ),
    "many people behind one address": (OFFICE, "not robot", None),
    "sync client": (SYNC, "undecided", "sync_client"),
    **{
        f"refused with {s}": (crawling(99, status=s), "undecided", "refused")
        for s in (403, 429, 444)
    },
    "assets refused": ([hit(0, "/a"), *with_assets(0, "/a", status=429)[1:]], "human", None),
}


def verdicts_on(lines, *settings, before=A_PERSON_BEFORE):
    """Those on the visitor of the last line."""
    bench = Bench(*settings).feed(*sorted([*before, *lines], key=time_of)).flush()
    agent = lines[-1].split('"')[5]
    mine = (v for v in bench.out["verdicts"] if v["client"] == CLIENT)
    return [v for v in mine if (v["user_agent"] or "-") == agent]


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_its_kind(name):
    lines, expected, kind = CASES[name]
    verdicts = verdicts_on(lines)
    assert all(each["reasons"] for each in verdicts)
    assert verdicts[-1]["final"]
    if expected != "not robot":
        assert (verdicts[-1]["verdict"], verdicts[-1]["kind"]) == (expected, kind)
    if expected != "robot":
        assert "robot" not in {each["verdict"] for each in verdicts}


def test_a_tab_that_polls_what_looks_like_a_page_ends_as_no_robot():
    assert verdicts_on(POLLS)[-1]["verdict"] != "robot"


def test_where_assets_are_on_a_cdn_their_absence_means_nothing():
    editor = A_PERSON_BEFORE
    others = [text for n in range(12) for text in clicking(n * 60 - HOUR, f"192.0.{n}.1")]
    for before in [], editor + others:
        assert verdicts_on(clicking(0, CLIENT), before=before)[-1]["verdict"] == "human"
        assert verdicts_on(crawling(1), before=before)[-1]["verdict"] == "undecided"
        assert verdicts_on(crawling(10), before=before)[0]["verdict"] == "robot"


def test_a_lone_page_is_no_robot_where_many_people_arrive():
    people = [text for n in range(12) for text in browsing(-HOUR, client=f"192.0.{n}.1")]
    people += [text for n in range(12) for text in with_assets(-HOUR, "/", client=f"192.1.{n}.1")]
    found = [verdicts_on([hit(0, page)], before=people)[-1] for page in ("/news", "/rare", "/")]
    assert [each["verdict"] for each in found] == ["undecided", "robot", "robot"]


@pytest.mark.parametrize(
    "entry", ['networks=["203.0.113.0/24"]', 'agents=["firefox/"]', 'paths=["/item/*","/news/*"]']
)
def test_lists_overrule_behaviour_and_label_examples(entry):
    def judged(lines, *lists):
        bench = Bench(*(f"lists.{each}.{entry}" for each in lists))
        closed = bench.streams[Stream.SESSIONS]
        bench.feed(*A_PERSON_BEFORE, *lines).flush()
        last = bench.out["verdicts"][-1]
        return last["verdict"], last["listed"], {example.robot for example in closed[-1].examples}

    assert judged(crawling(30), "allow", "deny") == ("human", "allow", {False})
    assert judged(browsing(), "deny") == ("robot", "deny", {True})


def test_a_list_of_networks_is_refused_when_addresses_are_hashed():
    with pytest.raises(SettingsError, match="real addresses"):
        configured('lists.deny.networks=["192.0.2.0/24"]', f"privacy.key={BROWSER}")


def test_addresses_and_networks_are_forgotten():
    bench = Bench().feed(*crawling(3), *(hit(day * 86_400, "/", client="::1") for day in [40] * 4))
    bench.feed(hit(40 * 86_400 + HOUR, "/", client="::1")).restart()
    assert not [key for key, _ in bench.saved.scan(b"") if b"203.0.113" in key]
