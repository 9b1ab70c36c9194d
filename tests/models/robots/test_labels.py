import pytest

from footfall.models.robots.agents import claim_of
from footfall.models.robots.behaviour import History
from footfall.models.robots.features import snapshot
from footfall.models.robots.labels import MAX_UNLABELLED, conclude
from footfall.models.robots.neighbours import Address, Network
from footfall.models.robots.rulings import Facts
from tests.harness import BROWSER
from tests.models.robots.cases import CRAWLER, behaviour_of, browsing, crawling, request, shown

ROBOTS_TXT = [request(0, "/robots.txt")]


def examples(requests, agent, history):
    known = behaviour_of(requests), history, agent and claim_of(agent)
    facts = Facts(
        *known, None, None, None, 0, True, 0, False, None, None, Address(), Network(), True
    )
    return conclude("s", "192.0.2.1", facts, facts.snapshot(facts.behaviour))


def labels(requests, agent, history=None):
    return [example.robot for example in examples(requests, agent, history or History())]


@pytest.mark.parametrize(
    ("requests", "agent", "expected"),
    [
        pytest.param(crawling(3), CRAWLER, [True], id="declared"),
        pytest.param(ROBOTS_TXT + crawling(3), BROWSER, [True], id="robots.txt"),
        pytest.param(browsing(), BROWSER, [False, False], id="a person, and their opening"),
        pytest.param(browsing(), CRAWLER, [True, True], id="a robot, and its opening"),
        pytest.param(crawling(3), BROWSER, [], id="a browser's name proves nothing"),
        pytest.param(shown(0, "/a"), BROWSER, [], id="nor does one page"),
        pytest.param(ROBOTS_TXT + browsing(), BROWSER, [], id="mixed evidence"),
        pytest.param(ROBOTS_TXT, CRAWLER, [], id="no page view"),
        pytest.param(browsing(), f"{BROWSER} GoogleImageProxy", [], id="mail proxy"),
        pytest.param(ROBOTS_TXT + crawling(3), None, [], id="a log with no agents"),
    ],
)
def test_only_real_evidence_makes_a_label(requests, agent, expected):
    assert labels(requests, agent) == expected


def test_proof_of_a_person_labels_their_earlier_and_later_sessions_once():
    history, bounce = History(), shown(0, "/a")
    assert examples(bounce, BROWSER, history) == []
    proven = examples(browsing(), BROWSER, history)
    then = snapshot(behaviour_of(bounce), History(), Address(), Network())
    assert then in [example.features for example in proven]
    assert labels(crawling(1), BROWSER, history) == [False]


def test_a_visitor_that_never_proves_anything_has_a_bounded_history():
    history = History()
    for _ in range(20):
        labels(crawling(1), BROWSER, history)
    assert len(history.unlabelled) == MAX_UNLABELLED
