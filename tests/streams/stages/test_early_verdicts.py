"""Verdicts within seconds, and their revision."""

import pytest

from tests.harness import BROWSER, Bench, seconds, time_of
from tests.hostile import swarm
from tests.visits import A_PERSON_BEFORE, CLIENT, HOUR, SITE, browsing, crawling, hit, with_assets

ODD = BROWSER.replace("140", "139")


def course(bench):
    """Each verdict on the client: when it was decided, what it is, and how sure."""
    mine = (each for each in bench.out["verdicts"] if each["client"] == CLIENT)
    return [(seconds(each["decided"]) - HOUR, each["verdict"], each["certainty"]) for each in mine]


def after(*lines):
    return Bench().feed(*sorted([*A_PERSON_BEFORE, *lines], key=time_of))


def test_a_lone_page_is_told_some_seconds_later_though_no_line_follows():
    bench = after(hit(0, "/deep/page"))
    bench.pipeline.tick(5)
    assert course(bench) == []
    bench.restart().pipeline.tick(6)
    assert course(bench) == [(6, "robot", "provisional")]
    assert course(bench.flush())[1:] == [(1920, "robot", "likely")]


@pytest.mark.parametrize(
    "evidence",
    [
        pytest.param(with_assets(20, "/a")[1:], id="slow assets"),
        pytest.param([hit(20, "/b", SITE + "/a")], id="a link"),
        pytest.param([hit(20, "/api/count", SITE + "/a")] * 3, id="its own calls"),
    ],
)
def test_evidence_of_a_person_revises_it_at_once(evidence):
    said = course(after(hit(0, "/a"), *evidence))
    assert said[0] == (6, "robot", "provisional")
    assert said[-1] == (20, "human", "provisional")


def test_a_person_is_told_on_showing_a_page_and_is_sure_after_a_link():
    assert course(after(*browsing())) == [(0, "human", "provisional"), (40, "human", "sure")]


def test_a_person_is_revised_too():
    scraping = [hit(60 + n, f"/item/{n}") for n in range(64)]
    said = course(after(*with_assets(0, "/a"), *scraping))
    assert (said[0][1], said[-1][1:]) == ("human", ("robot", "sure"))


def test_a_scraper_is_sure_by_its_volume_and_is_not_told_again():
    assert course(after(*crawling(100, 1))) == [(3, "robot", "provisional"), (23, "robot", "sure")]


def test_a_member_of_a_campaign_is_told_at_its_first_request_and_freed_by_its_assets():
    bench = after(*swarm(ODD, HOUR - 400), hit(0, "/a", agent=ODD))
    assert course(bench) == [(0, "robot", "provisional")]
    assert bench.out["verdicts"][-1]["actor"].startswith("campaign-")
    assert course(bench.feed(*with_assets(1, "/a", agent=ODD)[1:]))[-1] == (
        1,
        "human",
        "provisional",
    )


def test_one_link_does_not_make_a_member_a_person():
    pages = hit(0, "/a", agent=ODD), hit(9, "/b", SITE + "/a", agent=ODD)
    assert course(after(*swarm(ODD, HOUR - 400), *pages).flush())[-1][1] == "undecided"


def test_where_a_campaign_has_the_readers_agent_a_newcomer_gets_time_for_its_assets():
    readers = [text for n in range(4) for text in with_assets(-500, "/", client=f"192.0.{n}.1")]
    said = course(after(*readers, *swarm(BROWSER, HOUR - 400), *with_assets(0, "/a")))
    assert {verdict for _, verdict, _ in said} == {"human"}


def test_ids_differ_however_often_a_verdict_changes():
    verdicts = (
        after(hit(0, "/a"), *with_assets(20, "/a")[1:], *crawling(40)[15:]).flush().out["verdicts"]
    )
    assert len({each["id"] for each in verdicts}) == len(verdicts) > 5
