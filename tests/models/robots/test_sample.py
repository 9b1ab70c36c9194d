from collections import Counter

from footfall.models.robots.labels import Example
from footfall.models.robots.sample import DECAY_SECONDS, SEATS_PER_CLIENT, Sample


def sample_of(capacity, visits):
    sample = Sample(capacity)
    for number, (client, time) in enumerate(visits):
        sample.offer(Example(str(number), client, time, True, b""))
    return sample.examples


def test_a_flood_from_one_client_takes_only_its_seats():
    kept = sample_of(100, [(f"host-{n}", 0) for n in range(50)] + [("flood", 1)] * 5_000)
    assert Counter(e.client == "flood" for e in kept) == {False: 50, True: SEATS_PER_CLIENT}


def test_the_start_and_end_of_a_day_are_equally_likely_to_be_kept():
    kept = sample_of(400, [(f"host-{n}", n) for n in range(10_000)])
    assert len(kept) == 400
    assert 160 < sum(example.time < 5_000 for example in kept) < 240


def test_old_examples_give_way():
    kept = sample_of(100, [(f"host-{n}", n // 500 * 10 * DECAY_SECONDS) for n in range(1_000)])
    assert all(example.time for example in kept)
