import pytest

from footfall.models.robots.features import History
from footfall.models.robots.labels import conclude
from footfall.models.robots.verdicts import decide, examine
from footfall.streams.model_files import load_model
from tests.harness import BROWSER
from tests.models.robots.cases import (
    CRAWLER,
    SITE,
    behaviour_of,
    browsing,
    crawling,
    request,
    shown,
)

MODEL = load_model(None)
IMAGES = [request(n, f"/mail/{n}.png") for n in range(20)]
PROBES = [request(0, f"/backup{n}.sql", status=404) for n in range(8)]

# Requests, user agent, whether the session has closed; then the verdict and its kind.
CASES = {
    "declared": (browsing(), CRAWLER, False, "robot", "declared"),
    "person": (browsing(), BROWSER, True, "human", None),
    "person, early": (browsing(), BROWSER, False, "human", None),
    "one page with its assets": (shown(0, "/a"), BROWSER, True, "human", None),
    "scraper": (crawling(1), BROWSER, True, "robot", "disguised"),
    "scraper, early": (crawling(4), BROWSER, False, "robot", "disguised"),
    "scraper, too early": (crawling(2), BROWSER, False, "undecided", None),
    "blank agent": (crawling(9), "", True, "robot", None),
    "no page view": (IMAGES, BROWSER, True, "undecided", None),
    "mail proxy": (IMAGES, "YahooMailProxy", True, "undecided", "mail_proxy"),
    "scanner": (PROBES, BROWSER, True, "robot", "scanner"),
    "no agents": (crawling(50), None, True, "undecided", None),
    "no agents, robots.txt": ([request(0, "/robots.txt")], None, True, "robot", "declared"),
}


def case_of(requests, agent, final, history=None):
    return examine(behaviour_of(requests), history or History(), agent, final=final)


@pytest.mark.parametrize("name", CASES)
def test_the_shipped_model_gives_the_verdict(name):
    *session, verdict, kind = CASES[name]
    [opinion] = decide(MODEL, [case_of(*session)])
    assert (opinion.verdict, opinion.kind, opinion.model) == (verdict, kind, MODEL.version)
    assert opinion.reasons
    assert 0 <= opinion.score <= 1


def test_an_opinion_does_not_depend_on_the_rest_of_its_batch():
    cases = [case_of(*case[:3]) for case in CASES.values()]
    assert decide(MODEL, cases) == [decide(MODEL, [case])[0] for case in cases]


def test_a_returning_person_with_a_warm_cache_is_remembered():
    history = History()
    conclude("1", "c", behaviour_of(browsing()), history, BROWSER)
    visit = [request(0, "/news", "https://search.example/")]
    stranger, known = decide(MODEL, [case_of(visit, BROWSER, True, h) for h in (None, history)])
    assert (stranger.verdict, known.verdict) == ("robot", "human")


def test_assets_that_trickle_in_are_more_suspect_than_the_same_assets_at_once():
    def paced(seconds):
        assets = [request(seconds * n, f"/{n}.js", SITE + "/a") for n in range(40)]
        return case_of([request(0, "/a"), *assets], BROWSER, True)

    at_once, trickled = decide(MODEL, [paced(0), paced(2)])
    assert at_once.score < trickled.score
