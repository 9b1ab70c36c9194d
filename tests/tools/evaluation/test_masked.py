from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.evaluation.masked import HALVES, disguise, masks_for, memory_rule, no_asset_rule
from footfall.tools.evaluation.reading import batches_in, parse
from footfall.tools.evaluation.terms import ScorerEntry, ScorerSession, ScorerVisitor
from footfall.tools.synthetic.behaviours import BROWSERS, CRAWLERS
from footfall.tools.synthetic.generator import hits
from footfall.tools.synthetic.hits import Hit
from tests.harness import line, write_log


def test_each_declared_agent_is_masked_in_exactly_one_half() -> None:
    halves = [masks_for(CRAWLERS, BROWSERS, half) for half in HALVES]
    assert sorted(agent for masks in halves for agent in masks) == sorted(CRAWLERS)
    assert {mask for masks in halves for mask in masks.values()} <= set(BROWSERS)


def test_a_disguise_changes_the_agent_drops_robots_txt_and_nothing_else(tmp_path) -> None:
    traffic = list(hits(hours=4))
    masked = [
        hit._replace(user_agent=r"A \x22mask\x22 \x5Cx41") if hit.user_agent == CRAWLERS[0] else hit
        for hit in traffic
        if (hit.user_agent, hit.path) != (CRAWLERS[0], "/robots.txt")
    ]
    log, expected = (
        [write_log(tmp_path / name, map(Hit.line, each))]
        for name, each in (("true.log", traffic), ("masked.log", masked))
    )
    disguised = disguise(
        parse(log, Settings()), {CRAWLERS[0]: r'A "mask" \x41'}, {}, Intake(Settings()).reader
    )
    assert len(masked) < len(traffic)
    found, wanted = (
        [r._replace(visitor="", seconds=0, upstream_seconds=0) for b in batches for r in b.rows()]
        for batches in (disguised, batches_in(expected, Settings()))
    )
    assert found == wanted


def test_a_mask_comes_with_its_readers_http_version_and_headers(tmp_path) -> None:
    lines = [line(0, agent="GPTBot/1.0"), line(1, agent="curl/8")]
    log = parse([write_log(tmp_path / "log", lines)], Settings())
    [requests] = disguise(log, {"GPTBot/1.0": "mask"}, {"mask": 7}, Intake(Settings()).reader)
    assert requests.traits.tolist() == [7, 0]


def session(assets: int, referred: bool) -> ScorerSession:
    visitor = ScorerVisitor("192.0.2.1", "Agent")
    page = ScorerEntry(0, 0, visitor, "/", asset=False, robots_txt=False, referred=referred)
    return ScorerSession(visitor, 0, [page, *[page._replace(page="", asset=True)] * assets])


def test_only_the_memory_rule_forgives_a_warm_cache() -> None:
    visits = [session(1, True), session(2, True), session(0, True), session(2, False)]
    assert list(no_asset_rule(visits)) == ["human", "human", "robot", "robot"]
    assert list(memory_rule(visits)) == ["robot", "human", "human", "robot"]
