from footfall.tools.evaluation.labels import evident_humans, is_declared
from footfall.tools.evaluation.terms import entries_of, sessions_of
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.site import ORIGIN, garden_site
from footfall.tools.synthetic.traffic import hits


def test_evident_humans_are_people_and_most_of_those_who_click() -> None:
    traffic = list(hits(hours=12))
    pages = garden_site()
    clicking = {
        (hit.client, hit.user_agent)
        for hit in traffic
        if hit.actor is Actor.PERSON and hit.path in pages and hit.referer.startswith(ORIGIN)
    }
    humans = evident_humans(sessions_of(entries_of(map(Hit.line, traffic))))
    assert humans <= clicking
    assert len(humans) > 0.9 * len(clicking)


def test_a_mail_proxy_is_no_declared_robot() -> None:
    assert is_declared("Googlebot/2.1")
    assert not is_declared("Mozilla/5.0 (via ggpht.com GoogleImageProxy)")
