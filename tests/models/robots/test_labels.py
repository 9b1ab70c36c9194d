import pytest

from footfall.models.robots.features import unpack
from footfall.models.robots.labels import MAX_UNLABELLED
from footfall.streams.stages.base import Stream
from tests.harness import BROWSER, Bench
from tests.models.robots.cases import CRAWLER
from tests.visits import A_PERSON_BEFORE, CLIENT, SITE, browsing, crawling, hit, with_assets

DAY = 86_400
ROBOTS_TXT = [hit(0, "/robots.txt")]
FORGED = [text for n in range(5) for text in with_assets(9 * n, f"/{n}", "https://search.example/")]


def examples(lines, agent=BROWSER):
    ending = f' "{agent}"' if agent else ""
    lines = [text.rsplit(' "', 1 if agent else 2)[0] + ending for text in lines]
    found = Bench().feed(*A_PERSON_BEFORE, *lines).flush().streams[Stream.EXAMPLES]
    return [example for example in found if example.client == CLIENT]


def labels(lines, agent=BROWSER):
    return [example.robot for example in examples(lines, agent)]


@pytest.mark.parametrize(
    ("requests", "agent", "expected"),
    [
        pytest.param(crawling(3), CRAWLER, [True], id="declared"),
        pytest.param(ROBOTS_TXT + crawling(3), BROWSER, [True], id="robots.txt"),
        pytest.param(browsing(), BROWSER, [False] * 3, id="a person, and their two copies"),
        pytest.param(FORGED, BROWSER, [], id="one forged referer with everything"),
        pytest.param(browsing(), CRAWLER, [True, True], id="a robot, and its opening"),
        pytest.param(crawling(3), BROWSER, [], id="a browser's name proves nothing"),
        pytest.param(with_assets(0, "/a"), BROWSER, [], id="nor does one page"),
        pytest.param(ROBOTS_TXT + browsing(), BROWSER, [], id="mixed evidence"),
        pytest.param(ROBOTS_TXT, CRAWLER, [], id="no page view"),
        pytest.param(browsing(), f"{BROWSER} GoogleImageProxy", [], id="mail proxy"),
        pytest.param(ROBOTS_TXT + crawling(3), None, [], id="a log with no agents"),
    ],
)
def test_only_real_evidence_makes_a_label(requests, agent, expected):
    assert labels(requests, agent) == expected


def test_the_opening_is_the_session_before_its_first_click():
    whole, opening, _ = (unpack(example.features) for example in examples(browsing()))
    assert [(each["hits"], each["clicks"]) for each in (whole, opening)] == [(7, 1), (6, 0)]


def test_the_stripped_copy_is_the_session_as_a_warm_cache_would_have_left_it():
    pages = [hit(0, "/news"), hit(40, "/news/today", SITE + "/news")]
    bench = Bench().feed(*A_PERSON_BEFORE, *pages).flush()
    copy = examples(browsing())[-1]
    assert copy.is_stripped
    assert unpack(copy.features) == unpack(bench.streams[Stream.SESSIONS][-1].features)


def test_proof_of_a_person_labels_their_earlier_and_later_sessions_once():
    found = examples([*with_assets(0, "/a"), hit(0, "/b.css"), *browsing(DAY), hit(2 * DAY, "/c")])
    assert [(each.robot, unpack(each.features)["pages"]) for each in found] == [
        (False, pages) for pages in (2, 1, 1, 2, 1)
    ]


def test_a_visitor_that_never_proves_anything_has_a_bounded_history():
    visits = [hit(day * DAY, "/a") for day in range(20)]
    assert labels([*visits, *browsing(20 * DAY)]) == [False] * (MAX_UNLABELLED + 3)
