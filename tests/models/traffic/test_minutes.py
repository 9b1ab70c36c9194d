import pytest
from msgspec import msgpack

from footfall.models.addresses import LONGEST_OWNER
from footfall.models.traffic.minutes import Minute
from footfall.models.traffic.sketches import LONGEST_NAME


def minute(visitors, length=LONGEST_NAME, names=15):
    made = Minute(0)
    for n in visitors:
        name = f"{n % names}".ljust(length, "\N{SPIDER}")
        made.add(n % 2, 1, n, 0, 0, 1)
        made.add_names([(name, name, name, f"AS{n % names} ".ljust(LONGEST_OWNER, "é"), n, False)])
    return made.close()


def test_shares_merge_into_what_one_would_have_seen():
    whole, *others = [minute(range(share, 3100, 4), 10) for share in range(4)]
    for other in others:
        whole.merge(other)
    expected = minute(range(3100), 10)
    assert (whole.top_names(), whole.loads()) == (expected.top_names(), expected.loads())
    for unit, total in enumerate([3100, sum(range(3100))]):
        sample = whole.sampled(unit)
        assert sum(row.load(unit) for row in sample) == pytest.approx(total)
    later = sum(row.weight for row in whole.sampled(0) if row.size >= 1550)
    assert later == pytest.approx(1550, rel=0.3)


@pytest.mark.parametrize("length", [45, LONGEST_NAME, 5000])
@pytest.mark.parametrize("requests", [249, 785, 999])
def test_a_minute_fits_in_a_message(length, requests):
    assert len(msgpack.encode(minute(range(requests), length, 1000))) < 990_000


def test_batches_do_not_change_the_sample():
    requests = [(f"a{n % 7}", f"n{n % 90}", f"/{n}", "", n, False) for n in range(1100)]
    whole, parts = Minute(0), Minute(0)
    whole.add_names(requests)
    for start in range(0, len(requests), 37):
        parts.add_names(requests[start : start + 37])
    assert whole == parts
    assert len(whole.sample.even) == 100
