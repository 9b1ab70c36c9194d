from footfall.models.request import Requests
from footfall.tools.evaluation.runs import MISSING, FirstVerdict, ScoredRun
from footfall.tools.evaluation.terms import ScorerVisitor
from tests.harness import BROWSER, MIDNIGHT, configured, line, read_line

VISITOR = ScorerVisitor("192.0.2.1", BROWSER)


def results_of(*lines, settings=()):
    return ScoredRun([Requests.of([*map(read_line, lines)])], configured(*settings), ablates=True)


def visit(time=0):
    assets = [line(time, f"/{n}.css", referer="http://example.org/") for n in range(12)]
    return [line(time), *assets, line(time + 20, "/next", referer="http://example.org/")]


def test_a_moment_has_the_result_of_the_session_around_it():
    results = results_of(line(60), line(120), line(9_000))
    found = [results.at(VISITOR, MIDNIGHT + time) for time in (59, 60, 120, 121, 9_000)]
    starts = [None if each is MISSING else each.start - MIDNIGHT for each in found]
    assert starts == [None, 60, 60, None, 9_000]


def test_the_model_alone_knows_no_rule():
    lines = *visit(), line(30, "/trap", referer="http://example.org/next")
    result = results_of(*lines, settings=['lists.deny.paths=["/trap"]']).at(VISITOR, MIDNIGHT)
    assert (result.verdict, result.model_verdict) == ("robot", "human")
    assert (result.rule, result.without("deny_list").verdict) == ("deny_list", "human")
    assert result.without("harvester") == result


def test_a_first_verdict_that_gives_way_is_a_change():
    result = results_of(line(0, "/robots.txt"), *visit(100)).at(VISITOR, MIDNIGHT)
    assert result.first == FirstVerdict(requests=1, seconds=0, early=True)
    assert (result.verdict, result.changed) == ("human", True)
    assert result.was_ever_robot
    assert not result.without("robots_txt").was_ever_robot


def test_a_verdict_counts_from_when_it_was_decided():
    result = results_of(*visit(), line(100, "/deep", "203.0.113.1")).at(
        ScorerVisitor("203.0.113.1", BROWSER), MIDNIGHT + 100
    )
    assert result.first == FirstVerdict(requests=1, seconds=6, early=True)
    assert [result.verdict_at(MIDNIGHT + time) for time in (105, 106)] == ["undecided", "robot"]
