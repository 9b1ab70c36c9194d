"""Who gets a prediction, and which pages it may name."""

from itertools import chain

import pytest

from tests.harness import Bench, line, seconds
from tests.hostile import reader

HOUR, LATER = 3600, 100 * 3600
STRANGER = "203.0.113.1"


def taught(clients, page, *settings):
    visits = (reader(n * HOUR, client, "/", page) for n, client in enumerate(clients))
    return Bench(*settings).feed(*chain(*visits)).flush()


def named(bench, client):
    bench.restart().out["predictions"].clear()
    bench.feed(*reader(LATER, client, "/"))
    return [entry["pages"][0] for each in bench.out["predictions"] for entry in each["next"]]


def people(count):
    return [f"198.51.100.{n}" for n in range(count)]


@pytest.mark.parametrize("profile", ["blended", "global", "clustered", "personal"])
@pytest.mark.parametrize(
    ("clients", "page", "is_named"),
    [
        (people(4), "/album", True),
        (people(3) * 2, "/album", False),
        ([f"2001:db8::{n}" for n in range(1, 9)], "/album", False),
        (people(9), "/album/Zk3v9QpX7mB2tR8w", False),
    ],
)
def test_a_stranger_hears_only_of_a_page_that_enough_people_know(profile, clients, page, is_named):
    bench = taught(clients, page, f"rules.profile={profile}")
    assert named(bench, STRANGER) == [page] * is_named


@pytest.mark.parametrize(("networks", "is_named"), [(1, False), (2, True)])
def test_nor_do_the_pseudonyms_of_one_network_make_a_page_public(networks, is_named):
    clients = [f"2001:db8:0:{n % networks}::{n}" for n in range(1, 9)]
    bench = taught(clients, "/album", "privacy.key=sixteen characters")
    assert named(bench, STRANGER) == ["/album"] * is_named


@pytest.mark.parametrize(
    ("count", "robots", "is_named"),
    [
        (2, "Googlebot/2.1 AhrefsBot/7.0", True),
        (1, "Googlebot/2.1 bingbot/2.0 AhrefsBot/7.0 YandexBot/3.0 DuckDuckBot/1.1", False),
        (2, "Googlebot/2.1 Googlebot/2.1 Googlebot/2.1", False),
        (3, "Slackbot-LinkExpanding Twitterbot/1.0 ChatGPT-User/1.0 curl/8.5.0", False),
    ],
)
def test_crawlers_vouch_for_a_page_of_two_people(count, robots, is_named):
    crawls = (line(9 * HOUR + n, "/b", f"10.{n}.0.1", a) for n, a in enumerate(robots.split()))
    bench = taught(people(count), "/b").feed(*crawls, line(20 * HOUR, "/x.txt")).flush()
    assert named(bench, STRANGER) == ["/b"] * is_named


@pytest.mark.parametrize("profile", ["blended", "personal"])
def test_a_visitor_hears_of_its_own_pages(profile):
    bench = taught([STRANGER] * 4, "/album", f"rules.profile={profile}")
    assert named(bench, STRANGER) == ["/album"]


def after_scrapers(count, *settings):
    """A site of which so many strangers have fetched one page, and nothing else."""
    scrapers = (line(10 * HOUR + 900 * n, "/", f"10.{n}.0.1") for n in range(count))
    bench = taught(people(5), "/b", *settings).feed(*scrapers).flush().restart()
    bench.out["predictions"].clear()
    return bench


@pytest.mark.parametrize(
    ("scrapers", "settings", "waits"),
    [(0, [], False), (40, [], True), (40, ["rules.min_person=0"], False)],
)
def test_where_strangers_are_mostly_robots_a_prediction_waits_for_assets(scrapers, settings, waits):
    bench, (view, *assets) = after_scrapers(scrapers, *settings), reader(LATER, STRANGER, "/")
    assert bool(bench.feed(view).out["predictions"]) != waits
    [made] = bench.restart().feed(*assets).flush().out["predictions"]
    assert (seconds(made["time"]), made["page"], made["next"][0]["pages"]) == (LATER, "/", ["/b"])
    assert (made["person"] > 0.6) == (waits or not scrapers)


def test_and_one_more_robot_never_gets_it():
    bench = after_scrapers(40).feed(line(LATER, "/", STRANGER)).flush()
    assert bench.sessions[-1]["verdict"] == "robot"
    assert not bench.out["predictions"]
