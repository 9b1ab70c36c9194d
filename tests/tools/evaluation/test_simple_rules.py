from footfall.tools.evaluation.simple_rules import memory_rule, no_asset_rule
from footfall.tools.evaluation.terms import Entry, Session, Visitor


def session(assets: int, referred: bool) -> Session:
    visitor = Visitor("192.0.2.1", "Agent")
    page = Entry(0, 0, visitor, "/", asset=False, robots_txt=False, referred=referred)
    return Session(visitor, 0, [page, *[page._replace(page="", asset=True)] * assets])


def test_only_the_memory_rule_forgives_a_warm_cache() -> None:
    visits = [session(1, True), session(2, True), session(0, True), session(2, False)]
    assert list(no_asset_rule(visits)) == ["human", "human", "robot", "robot"]
    assert list(memory_rule(visits)) == ["robot", "human", "human", "robot"]
