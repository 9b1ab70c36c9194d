import pytest

from footfall.models.robots.labels import Example
from footfall.models.robots.reservoir import (
    BEHAVIOUR_SHARE,
    DECAY_SECONDS,
    SEATS_PER_CLIENT,
    SEATS_PER_HOUR,
    SEATS_PER_NETWORK,
    Reservoir,
)
from tests.models.robots.cases import examples

# Snapshots of sessions that behave in half a dozen ways.
VARIED = [example.features for example in examples(100)]


def sample_of(capacity, visits):
    sample = Reservoir(capacity)
    for number, (client, time, features) in enumerate(visits):
        sample.offer(Example(str(number), client, time, True, features))
    return sample.examples


def usual(times):
    return [(f"host-{n}", time, VARIED[n % 100]) for n, time in enumerate(times)]


@pytest.mark.parametrize(
    ("flood", "seats"),
    [
        (lambda n: ("192.0.2.1", n * 60, VARIED[n % 100]), SEATS_PER_CLIENT),
        (lambda n: (f"2001:db8::{n:x}", n * 60, VARIED[n % 100]), SEATS_PER_NETWORK),
        (lambda n: (f"2001:db8:{n:x}::1", n % 3600, b""), SEATS_PER_HOUR),
        (lambda n: (f"2001:db8:{n:x}::1", n * 600, b""), BEHAVIOUR_SHARE * 400),
    ],
    ids=["a client", "a network", "a behaviour for an hour", "a behaviour for a month"],
)
def test_a_flood_takes_only_its_seats(flood, seats):
    kept = sample_of(400, usual(range(0, 10**6, 1_000)) + [flood(n) for n in range(5_000)])
    assert len(kept) == 400
    assert 0 < sum(not example.client.startswith("host") for example in kept) <= seats


def test_the_start_and_end_of_a_day_are_equally_likely_to_be_kept():
    kept = sample_of(400, usual(range(0, 86_400, 8)))
    assert len(kept) == 400
    assert 160 < sum(example.time < 43_200 for example in kept) < 240


def test_old_examples_give_way():
    kept = sample_of(100, usual(n * 600 + n // 2_000 * 20 * DECAY_SECONDS for n in range(4_000)))
    assert all(example.time > DECAY_SECONDS for example in kept)
