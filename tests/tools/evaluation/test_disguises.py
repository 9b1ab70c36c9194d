from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.evaluation.disguises import HALVES, disguise, masks_for
from footfall.tools.evaluation.reading import batches_of, parse
from footfall.tools.synthetic.hits import Hit
from footfall.tools.synthetic.identities import BROWSERS, CRAWLERS
from footfall.tools.synthetic.traffic import hits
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
        parse([write_log(tmp_path / name, map(Hit.line, each))], Settings())
        for name, each in (("true.log", traffic), ("masked.log", masked))
    )
    disguised = disguise(log, {CRAWLERS[0]: r'A "mask" \x41'}, {}, Intake(Settings()).reader)
    assert len(masked) < len(traffic)
    found, wanted = (
        [r._replace(visitor="", seconds=0, upstream_seconds=0) for b in batches for r in b.rows()]
        for batches in (disguised, batches_of(expected, Settings()))
    )
    assert found == wanted


def test_a_mask_comes_with_its_readers_http_version_and_headers(tmp_path) -> None:
    lines = [line(0, agent="GPTBot/1.0"), line(1, agent="curl/8")]
    log = parse([write_log(tmp_path / "log", lines)], Settings())
    [requests] = disguise(log, {"GPTBot/1.0": "mask"}, {"mask": 7}, Intake(Settings()).reader)
    assert requests.traits.tolist() == [7, 0]
