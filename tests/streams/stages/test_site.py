from msgspec import msgpack

from footfall.streams.stages.base import Stream
from footfall.streams.stages.site import SiteEvent, SiteStage, share_out
from footfall.streams.state.store import Store
from footfall.streams.view import StateView
from tests.bursts import HOUR, on_a_site, swarm
from tests.harness import Bench, Memory, line


def view_over(events, count, bench):
    sites = [Memory() for _ in range(count)]
    for number, (saved, share) in enumerate(zip(sites, share_out(events, count), strict=True)):
        assert share
        site = SiteStage(store := Store(saved), bench.settings, number, count)
        assert not [*site.process(msgpack.decode(msgpack.encode(share), type=list[SiteEvent]))]
        assert not [*site.on_watermark(bench.pipeline.clock.now)]
        saved.update(store.changes())
    return StateView(sites, Memory(), Memory(), bench.settings)


def test_partitions_give_the_answers_of_one():
    scrapers = [line(HOUR + n, f"/{n}", f"203.0.{n % 9}.1") for n in range(500)]
    bench = Bench().feed(*on_a_site(swarm(HOUR), scrapers)).flush()
    events = bench.streams[Stream.SITE_EVENTS]
    whole, spread = (view_over(events, count, bench) for count in (1, 3))
    assert len(whole.entries()) >= 9
    assert set(spread.entries()) == set(whole.entries())
    assert spread.totals() == whole.totals()
    client = bench.sessions[-1]["client"]
    assert spread.reputation(client) == whole.reputation(client) is not None
