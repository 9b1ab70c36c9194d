from operator import itemgetter

from msgspec import msgpack

from footfall.models.census.notices import Tick
from footfall.streams.stages.site import News, Site, shared_out
from footfall.streams.store import Store
from footfall.streams.view import View
from footfall.tools.report import report
from tests.bursts import HOUR, on_a_site, swarm
from tests.harness import Bench, Memory


def view_over(news, count, bench):
    sites = [Memory() for _ in range(count)]
    for number, (saved, share) in enumerate(zip(sites, shared_out(news, count), strict=True)):
        assert share
        site = Site(store := Store(saved), bench.settings, number, count)
        site.take(msgpack.decode(msgpack.encode(share), type=list[News]))
        site.take([Tick(bench.pipeline.clock.now)])
        saved.update(store.changes())
    return View(sites, Memory(), Memory(), bench.settings)


def test_partitions_give_the_answers_of_one():
    bench, news = Bench(), []
    bench.pipeline.watchers.append(lambda part: news.extend(part.news))
    bench.feed(*on_a_site(swarm(HOUR))).flush()
    whole, spread = (view_over(news, count, bench) for count in (1, 3))
    assert any(entry.scope == "agent" for entry in whole.blocklist().entries)
    assert set(spread.entries()) == set(whole.entries())
    assert (spread.totals(), spread.slots()) == (whole.totals(), whole.slots())
    client = news[-1].client
    assert spread.standing(client) == whole.standing(client) is not None
    assert actors(spread) == actors(whole)


def actors(view):
    counts = itemgetter("kind", "name", "requests", "sessions", "addresses")
    return sorted(map(counts, report(view)["actors"]))
