from footfall.streams.settings import Settings
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.rule_labels import evident_humans, is_declared_robot
from footfall.tools.evaluation.terms import entries_from, sessions_of
from footfall.tools.synthetic.garden import ORIGIN, garden_site
from footfall.tools.synthetic.generator import hits
from footfall.tools.synthetic.hits import ActorKind, Hit
from tests.harness import write_log


def test_evident_humans_are_people_and_most_of_those_who_click(tmp_path) -> None:
    traffic = list(hits(hours=12))
    pages = garden_site()
    clicking = {
        (hit.client, hit.user_agent)
        for hit in traffic
        if hit.actor is ActorKind.PERSON and hit.path in pages and hit.referer.startswith(ORIGIN)
    }
    log = write_log(tmp_path / "log", map(Hit.line, traffic))
    humans = evident_humans(sessions_of(entries_from(requests_in([log], Settings()))))
    assert humans <= clicking
    assert len(humans) > 0.9 * len(clicking)


def test_a_mail_proxy_is_no_declared_robot() -> None:
    assert is_declared_robot("Googlebot/2.1")
    assert not is_declared_robot("Mozilla/5.0 (via ggpht.com GoogleImageProxy)")
