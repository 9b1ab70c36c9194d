from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from footfall.models.clock import DAY, FUTURE_WITNESSES, HOUR, MOST_UNDECIDED, Clock
from tests.harness import line, read_line

START, LATENESS = 1_000_000_020, 120
TODAY = START + 100 * DAY
REQUEST = read_line(line(0))


def requests_at(*times):
    return [replace(REQUEST, time=START + time) for time in times]


def read(*times, clock=None):
    """The clock after lines at these times from START, and the times that it stepped to."""
    clock = clock or Clock()
    requests = requests_at(*times)
    runs = list(clock.cut([], requests, 30, LATENESS, TODAY))
    assert [request for run, _ in runs for request in run] == requests
    return clock, [now - START for _, now in runs if now]


@pytest.mark.parametrize("ahead", [300, HOUR, 23 * HOUR, 50 * DAY, 5000 * DAY])
def test_a_page_and_its_assets_with_a_wrong_date_do_not_move_it(ahead):
    assert read(0, 1, 60, *[ahead] * 30, *[ahead + 1] * 30, 90)[1] == [0, 60, 90]


def test_a_leap_counts_once_lines_of_two_more_seconds_follow_it():
    assert read(0, 1, HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR)[1] == [0, HOUR, 2 * HOUR]
    assert read(0, 1, HOUR, HOUR + 40, 9 * HOUR)[1] == [0, HOUR, HOUR + 40]
    assert read(0, 1, *[HOUR] * MOST_UNDECIDED)[1] == [0, HOUR]


def test_the_step_comes_before_a_leap_that_is_held_back():
    clock, [first, *rest] = read(0, 1)[0], requests_at(HOUR, HOUR + 1, HOUR + 2)
    *_, (held, _) = clock.cut([], [first], 30, LATENESS, TODAY)
    runs = list(clock.cut(held, rest, 30, LATENESS, TODAY))
    assert runs == [([], START + HOUR), ([first, *rest], None), ([], None)]


def test_wrong_dates_spread_over_a_sparse_log_do_not_add_up():
    times = [0, 1, *(time for n in range(1, 9) for time in (n * HOUR, DAY + n))]
    assert max(read(*times)[1]) <= 8 * HOUR


@pytest.mark.parametrize("stray", [-HOUR, 5000 * DAY])
def test_strays_between_the_lines_do_not_keep_it_from_following_a_pause(stray):
    assert read(0, 1, HOUR, stray, HOUR + 1, stray, HOUR + 2)[1] == [0, HOUR]


def test_a_leap_into_the_future_takes_many_lines_and_one_of_a_day_never_comes():
    soon, far = TODAY - START + HOUR, TODAY - START + DAY
    assert read(0, 1, *range(soon, soon + FUTURE_WITNESSES - 1))[1] == [0]
    assert read(0, 1, *range(soon, soon + FUTURE_WITNESSES))[1] == [0, *range(soon, soon + 100, 30)]
    assert read(0, 1, *range(far, far + 1000))[1] == [0]


def test_a_quiet_spell_counts_from_a_likely_leap():
    def latest(*times):
        return read(*times)[0].latest(TODAY) - START

    assert [latest(0), latest(0, 1, HOUR), latest(0, 1, HOUR, 2), latest(0, 1, DAY)] == [
        0,
        HOUR,
        0,
        0,
    ]
    assert latest(TODAY - START + HOUR) == -START


@given(st.lists(st.sampled_from([-HOUR, 0, 1, 2, 60, 200, 201, 202, HOUR, DAY, 500 * DAY])))
def test_it_only_moves_on_and_batches_change_nothing(times):
    whole, steps = read(*times)
    clock = Clock()
    assert [step for time in times for step in read(time, clock=clock)[1]] == steps
    assert clock == whole
    assert all(earlier < later for earlier, later in pairwise(steps))
