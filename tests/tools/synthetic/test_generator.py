from collections import Counter
from ipaddress import ip_address, ip_network
from itertools import islice

import pytest
from crawleruseragents import is_crawler

from footfall.tools.synthetic.garden import ORIGIN, Site, garden_site
from footfall.tools.synthetic.generator import START, generate, hits
from footfall.tools.synthetic.hits import ActorKind, Hit

RESERVED = ["192.0.2.0/24", "203.0.113.0/24", "198.18.0.0/15", "2001:db8::/32"]


@pytest.fixture(scope="module")
def day() -> list[Hit]:
    return list(hits(seed=2))


def followed_links(traffic: list[Hit], site: Site) -> set[tuple[str, str]]:
    return {
        (hit.referer.removeprefix(ORIGIN), hit.path)
        for hit in traffic
        if hit.path in site and hit.referer.startswith(ORIGIN)
    }


def test_a_hit_is_written_in_the_combined_format() -> None:
    hit = Hit(86_400 + 3_723, ActorKind.PERSON, "192.0.2.1", "Agent", "/a", 5)
    assert hit.line() == (
        '192.0.2.1 - - [02/Jan/1970:01:02:03 +0000] "GET /a HTTP/1.1" 200 5 "-" "Agent"'
    )


def test_the_seed_decides_the_log_and_a_longer_one_begins_with_the_shorter() -> None:
    short = list(generate(seed=3, hours=2))
    assert short == list(islice(generate(seed=3, hours=1e6), len(short)))
    assert short != list(generate(seed=4, hours=2))


def test_hits_come_in_time_order_within_the_hours_asked_for(day: list[Hit]) -> None:
    times = [START, *(hit.time for hit in day), START + 86_399]
    assert times == sorted(times)


def test_every_address_is_reserved(day: list[Hit]) -> None:
    networks = [ip_network(text) for text in RESERVED]
    for client in {hit.client for hit in day}:
        assert any(ip_address(client) in network for network in networks)


def test_only_crawlers_declare_themselves(day: list[Hit]) -> None:
    for actor, user_agent in {(hit.actor, hit.user_agent) for hit in day}:
        assert is_crawler(user_agent) == (actor is ActorKind.CRAWLER)
    assert {hit.actor for hit in day if hit.path == "/robots.txt"} == {ActorKind.CRAWLER}


def test_only_people_load_assets_and_their_caches_keep_them(day: list[Hit]) -> None:
    loads = [hit for hit in day if hit.path == "/static/site.css"]
    assert {hit.actor for hit in loads} == {ActorKind.PERSON}
    people = {(hit.client, hit.user_agent) for hit in day if hit.actor is ActorKind.PERSON}
    # Now and then two people share an address and a browser.
    assert len(loads) == pytest.approx(len(people), rel=0.05)


def test_people_sleep(day: list[Hit]) -> None:
    hourly = Counter((hit.time - START) // 3600 for hit in day if hit.actor is ActorKind.PERSON)
    assert hourly[19] > 4 * hourly[3]


def test_the_spike_is_ten_minutes_far_above_the_usual_robots(day: list[Hit]) -> None:
    spike = Counter((hit.time - START) // 60 for hit in day if hit.actor is ActorKind.SPIKE)
    usual = sum(hit.actor in (ActorKind.CRAWLER, ActorKind.SCRAPER) for hit in day) / (24 * 60)
    assert list(spike) == list(range(15 * 60, 15 * 60 + 10))
    assert min(spike.values()) > max(100, 10 * usual)


def test_visitors_follow_only_links_that_exist(day: list[Hit]) -> None:
    site = garden_site()
    assert all(target in site[source].links for source, target in followed_links(day, site))
