from footfall.tools.benchmarks.disguises import HALVES, disguise, masks_for
from footfall.tools.benchmarks.terms import entries_of
from footfall.tools.synthetic.hits import Hit
from footfall.tools.synthetic.identities import BROWSERS, CRAWLERS
from footfall.tools.synthetic.traffic import hits


def test_each_declared_agent_is_masked_in_exactly_one_half() -> None:
    halves = [masks_for(CRAWLERS, BROWSERS, half) for half in HALVES]
    assert sorted(agent for masks in halves for agent in masks) == sorted(CRAWLERS)
    assert {mask for masks in halves for mask in masks.values()} <= set(BROWSERS)


def test_a_disguise_changes_the_agent_drops_robots_txt_and_nothing_else() -> None:
    traffic = list(hits(hours=4))
    lines = list(map(Hit.line, traffic))
    expected = [
        hit._replace(user_agent=r"A \x22mask\x22") if hit.user_agent == CRAWLERS[0] else hit
        for hit in traffic
        if (hit.user_agent, hit.path) != (CRAWLERS[0], "/robots.txt")
    ]
    disguised = disguise(lines, entries_of(lines), {CRAWLERS[0]: 'A "mask"'})
    assert len(expected) < len(lines)
    assert list(disguised) == list(map(Hit.line, expected))
