from random import Random

from msgspec import msgpack

from footfall.streams.kafka.messages import LARGEST_VALUE, Chunked, bundles
from tests.harness import Memory


def test_a_value_of_any_size_is_kept_in_small_records_and_leaves_none_behind():
    records = Memory()
    parts = Chunked(records)
    for size in 3_000_000, 700_000, 10, 2_000_000:
        value = msgpack.encode(Random(size).randbytes(size))
        records.update(parts.split({b"key": value}))
        assert parts.get(b"key") == value
        assert max(len(record or b"") for record in records.values()) <= LARGEST_VALUE
    records.update(parts.split({b"key": None}))
    assert not any(records.values())


def test_a_large_batch_travels_in_small_bundles_in_order():
    items = [f"{number:0{number % 5000}}" for number in range(0, 20_000, 7)]
    sent = list(bundles(items))
    assert max(map(len, sent)) <= LARGEST_VALUE
    assert [item for bundle in sent for item in msgpack.decode(bundle)] == items
