from footfall.models.request import Requests
from footfall.tools.evaluation.outcomes import MISSING, FirstVerdict, Outcomes
from footfall.tools.evaluation.terms import Visitor
from tests.harness import BROWSER, MIDNIGHT, configured, line, read_line

VISITOR = Visitor("192.0.2.1", BROWSER)


def outcomes_of(*lines, settings=()):
    return Outcomes([Requests.of([*map(read_line, lines)])], configured(*settings), ablates=True)


def visit(time=0):
    assets = [line(time, f"/{n}.css", referer="http://example.org/") for n in range(12)]
    return [line(time), *assets, line(time + 20, "/next", referer="http://example.org/")]


def test_a_moment_has_the_outcome_of_the_session_around_it():
    outcomes = outcomes_of(line(60), line(120), line(9_000))
    found = [outcomes.at(VISITOR, MIDNIGHT + time) for time in (59, 60, 120, 121, 9_000)]
    starts = [None if each is MISSING else each.start - MIDNIGHT for each in found]
    assert starts == [None, 60, 60, None, 9_000]


def test_the_model_alone_knows_no_ruling():
    lines = *visit(), line(30, "/trap", referer="http://example.org/next")
    outcome = outcomes_of(*lines, settings=['lists.deny.paths=["/trap"]']).at(VISITOR, MIDNIGHT)
    assert (outcome.verdict, outcome.model_verdict) == ("robot", "human")
    assert (outcome.rule, outcome.without("deny_list").verdict) == ("deny_list", "human")
    assert outcome.without("harvester") == outcome


def test_a_first_verdict_that_gives_way_is_a_change():
    outcome = outcomes_of(line(0, "/robots.txt"), *visit(100)).at(VISITOR, MIDNIGHT)
    assert outcome.first == FirstVerdict(requests=1, seconds=0, early=True)
    assert (outcome.verdict, outcome.changed) == ("human", True)
    assert outcome.was_ever_robot
    assert not outcome.without("robots_txt").was_ever_robot


def test_a_verdict_counts_from_when_it_was_decided():
    outcome = outcomes_of(*visit(), line(100, "/deep", "203.0.113.1")).at(
        Visitor("203.0.113.1", BROWSER), MIDNIGHT + 100
    )
    assert outcome.first == FirstVerdict(requests=1, seconds=6, early=True)
    assert [outcome.verdict_at(MIDNIGHT + time) for time in (105, 106)] == ["undecided", "robot"]
