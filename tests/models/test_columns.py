import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from footfall.models.columns import Scan
from footfall.models.request import Requests
from footfall.streams.kafka.messages import LARGEST_VALUE, bundles
from footfall.streams.state.store import decoder_of
from tests.harness import line, read_line


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.booleans()), min_size=1))
def test_a_scan_gives_the_totals_of_a_loop(items):
    groups, values, flags = map(np.array, zip(*items, strict=True))
    scan, stored = Scan(groups, 3), np.array([5, 0, 7])
    states, expected = [(each,) * 4 for each in stored], []
    for group, value, flag in items:
        total, most, last, streak = states[group]
        states[group] = (
            total + value,
            max(most, value),
            value if flag else last,
            value if flag else streak + value,
        )
        expected.append(states[group])
    values, flags = values[scan.items], flags[scan.items]
    found = scan.sum(stored, values), scan.max(stored, values)
    found += scan.last(stored, values, flags), scan.streak(stored, values, flags)
    assert list(zip(*[column[scan.rows] for column in found], strict=True)) == expected


def test_a_large_batch_of_requests_travels_in_small_bundles():
    one = read_line(line(0))._replace(seconds=0.5, upstream_seconds=0.25)
    rows = [one._replace(time=n - 9, size=n << 28, path=f"/{n:0900}") for n in range(2000)]
    sent = list(bundles([Requests.of(rows)]))
    assert max(map(len, sent)) <= LARGEST_VALUE
    received = [batch for bundle in sent for batch in decoder_of(list[Requests])(bundle)]
    assert list(Requests.joined(received).rows()) == rows
