"""The blended profile, through the whole pipeline."""

from random import Random

import pytest

from tests.harness import BROWSER, Bench, line

HOUR, DAY = 3600, 86_400
SITE = "https://example.org"


class Site(Bench):
    """Visits come an hour apart, each from a new network unless a client is named."""

    now = visits = 0

    def __init__(self, *assignments):
        super().__init__("rules.min_visitors=1", *assignments)

    def lines(self, pages, client=None, agent=None, status=200):
        """One letter a page, unless they are paths."""
        self.now, self.visits = self.now + HOUR, self.visits + 1
        client = client or f"{11 + self.visits // 250}.{self.visits % 250}.0.1"
        yield line(self.now - 600, "/tick.txt", "192.0.2.99", agent)
        for n, page in enumerate(pages):
            path = page if page.startswith("/") else f"/{page}"
            yield line(self.now + 5 * n, path, client, agent, status)

    def visit(self, pages, **who):
        """Gives the prediction for the last page."""
        *earlier, last = self.lines(pages, **who)
        self.feed(*earlier).out["predictions"].clear()
        return [entry for each in self.feed(last).out["predictions"] for entry in each["next"]]

    def teach(self, *visits, **who):
        return self.feed(*(text for pages in visits for text in self.lines(pages, **who)))

    def first(self, pages, **who):
        return self.visit(pages, **who)[0]["pages"][0]


def pages_of(entries):
    return [entry["pages"][0] for entry in entries]


def test_a_longer_antecedent_outweighs_a_shorter_one():
    site = Site().teach(*["xab", "xab", "yac"] * 20)
    [best, *_] = site.visit("ya")
    assert (best["pages"], best["after"], best["source"]) == (["/c"], ["/y", "/a"], "pair")
    assert site.first("xa") == "/b"


def test_a_visitors_own_habit_outweighs_everybodys():
    site = Site()
    for _ in range(20):
        site.teach("ab", "ab").teach("ac", client="192.0.2.7")
    [best, *_] = site.visit("a", client="192.0.2.7")
    assert (best["pages"], site.first("a")) == (["/c"], "/b")
    assert best["profile"] in ("personal", "clustered")


def test_a_page_never_seen_gets_the_rules_of_its_folder():
    stories = [[f"/news/{n}", "/news/"] for n in range(9)]
    site = Site().teach(*stories, *([f"/shop/{n}", "/shop/"] for n in range(20)))
    [best, *_] = site.visit(["/news/new"])
    assert (best["pages"], best["source"]) == (["/news/"], "folder")


def test_confidence_is_the_share_that_comes_true():
    dice = Random(0)
    site = Site().teach(*("a" + dice.choices("bcd", [6, 3, 1])[0] for _ in range(600)))
    found = {entry["pages"][0]: entry["confidence"] for entry in site.visit("a")}
    assert found == pytest.approx({"/b": 0.6, "/c": 0.3, "/d": 0.1}, abs=0.06)


@pytest.mark.parametrize(
    ("setting", "expected"), [("rules.top=1", ["/b"]), ("rules.min_confidence=0.2", ["/b", "/c"])]
)
def test_how_many_are_emitted(setting, expected):
    site = Site(setting).teach(*["ab", "ac", "ab", "ab", "ac", "ab", "ad", "ab", "ac", "ab"] * 5)
    assert pages_of(site.visit("a")) == expected


@pytest.mark.parametrize(("half_life", "expected"), [(DAY, "/c"), (10**5 * DAY, "/b")])
def test_old_clicks_fade(half_life, expected):
    site = Site(f"rules.half_life={half_life}").teach(*["ab"] * 40)
    site.now += 6 * DAY
    assert site.teach("x", "x", "ac", "ac").first("a") == expected


@pytest.mark.parametrize("profile", ["blended", "global"])
@pytest.mark.parametrize("status", [404, 410])
def test_a_page_that_is_gone_leaves_until_it_answers_again(profile, status):
    site = Site(f"rules.profile={profile}").teach("ab", "ab", "ab", "ac")
    site.visit(["/b?draft=1"], status=status)
    assert site.first("a") == "/b"
    site.visit("b", status=status)
    assert pages_of(site.restart().visit("a")) == ["/c"]
    assert site.teach("b").first("a") == "/b"


@pytest.mark.parametrize("visits", [["az" * 499], ["az"] * 1000], ids=["at once", "in turn"])
def test_one_visitor_cannot_move_everybodys_predictions(visits):
    site = (
        Site(f"rules.half_life={365 * DAY}").teach(*["ab"] * 10).teach(*visits, client="192.0.2.7")
    )
    site.now += 2 * HOUR
    [best, *_] = site.teach("x").visit("a")
    assert best["pages"] == ["/b"]
    assert best["confidence"] > 0.6


def test_nor_can_one_that_never_repeats_itself():
    site = Site().teach(*["ab"] * 30)
    visits = ([p for n in range(10) for p in ("/a", f"/item/{v}-{n}", "/spam")] for v in range(40))
    site.teach(*visits, client="192.0.2.7")
    [best, *_] = site.teach("x").visit("a")
    assert best["pages"] == ["/b"]
    assert best["confidence"] > 0.4


def test_nor_those_further_ahead():
    site = (
        Site("rules.shapes=[[1,1,1]]").teach(*["abc"] * 5).teach(*["ayz"] * 50, client="192.0.2.7")
    )
    assert pages_of(entry for entry in site.visit("a") if entry["gap"]) == ["/c"]


def test_a_landing_page_that_is_gone_stays_away():
    site = Site().teach(*["ab"] * 9)
    assert site.first("b") == "/a"
    site.visit("a", status=410)
    site.now += 120 * DAY
    assert "/a" not in pages_of(site.teach("x", "x", "x").visit("b"))


def test_a_page_that_fails_for_a_moment_stays():
    site = Site().teach("ab", "ab", "x")
    site.feed(
        line(site.now + 1, "/b", agent=None, status=404), line(site.now + 6, "/b", agent=None)
    )
    assert site.first("a") == "/b"


def test_making_room_frees_only_a_part():
    site = Site("rules.most_counters=300")
    site.feed(*(line(n, f"/{n}", f"10.{n // 2}.0.1", None) for n in range(400)))
    assert 270 <= site.teach("x").pipeline.rules.clicks.counts.occupancy.size <= 300


def test_clicks_of_a_session_that_turns_out_a_robots_teach_nothing():
    site = Site().teach(*["ab"] * 5, agent=BROWSER + " ExampleBot/1.0")
    site.teach(*[["/a", "/b", "/robots.txt"]] * 5, agent=BROWSER)
    assert site.visit("a", agent=BROWSER) == []


def test_a_persons_click_counts_before_its_session_closes():
    assets = ["/site.css", "/site.js", "/favicon.ico", *(f"/{n}.jpg" for n in range(6))]
    bench = Site().feed(line(0, "/a"), *(line(0, path, referer=f"{SITE}/a") for path in assets))
    bench.feed(line(20, "/b", referer=f"{SITE}/a"), line(300, "/x.txt", "192.0.2.2"))
    bench.feed(line(400, "/a", "198.51.100.1"))
    assert not bench.sessions
    assert pages_of(bench.out["predictions"][-1]["next"]) == ["/b"]


def test_counters_stay_within_their_limit_and_the_common_ones_stay():
    site = Site("rules.most_counters=150")
    site.teach(*(pages for n in range(200) for pages in ("ab", [f"/{n}/from", f"/{n}/to"])))
    assert site.first("a") == "/b"
    site.restart()
    for table in b"rules.tallies/", b"clicks.counts/", b"book.rules/", b"book.counts/":
        assert 0 < len(list(site.saved.scan(table))) < 200
    assert site.store.evicted["clicks.counts"] > 1000


def test_idle_counters_are_deleted():
    site = Site().teach("ab", "cd")
    site.now += 200 * DAY
    site.teach("x", "x", "x", "x").teach("x").flush().restart()
    assert not [key for key, _ in site.saved.scan(b"") if b'"/a"' in key]


def test_entries_further_ahead_follow_those_for_the_next_page():
    site = Site("rules.shapes=[[1,1,1],[1,0,2],[1,0,1]]", "rules.top=1").teach(*["abc"] * 3)
    found = [(entry["gap"], entry["pages"]) for entry in site.visit("a")]
    assert found == [(0, ["/b"]), (0, ["/b", "/c"]), (1, ["/c"])]
