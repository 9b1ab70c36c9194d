from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.models.time import DAY, HOUR, MOST_UNDECIDED, SHORT_LOG, Clock, Tolerance

START = 1_000_000_020
TODAY = START + 100 * DAY
TOLERANCE = Tolerance(step=30, lateness=120, confirmations=5)


def steps(*times, clock=None):
    """The times that the clock steps to, on lines at these times. All count from START."""
    clock = clock or Clock()
    before = clock.now
    moved = [before, *clock.advance([START + time for time in times], TOLERANCE, TODAY)]
    return [now - START for was, now in pairwise(moved) if now // 30 != was // 30]


def latest(*times):
    steps(*times, clock=(clock := Clock()))
    return clock.latest(TOLERANCE, TODAY) - START


@pytest.mark.parametrize("ahead", [300, HOUR, 23 * HOUR, 50 * DAY, 5000 * DAY])
def test_some_pages_and_their_assets_with_a_wrong_date_do_not_move_it(ahead):
    assert steps(0, 1, 60, *sorted([*range(ahead, ahead + 4)] * 30), 90) == [0, 60, 90]


def test_a_leap_counts_once_it_has_its_confirmations():
    assert steps(0, 1, *range(HOUR, 7 * HOUR, HOUR)) == [0, HOUR, 2 * HOUR]
    assert steps(0, 1, *[HOUR] * (MOST_UNDECIDED - 1)) == [0]
    assert steps(0, 1, *[HOUR] * MOST_UNDECIDED) == [0, HOUR]


def test_requests_from_a_leap_on_get_their_time_once_it_is_decided():
    steps(0, 1, clock=(clock := Clock()))
    first, *rest = times = [*range(START + HOUR, START + HOUR + 5)]
    assert clock.advance([first], TOLERANCE, TODAY) == []
    assert clock.advance(rest, TOLERANCE, TODAY) == times


def test_wrong_dates_spread_over_a_sparse_log_do_not_add_up():
    times = [0, 1, *(time for n in range(1, 9) for time in (n * HOUR, DAY + n))]
    assert max(steps(*times)) <= 8 * HOUR
    assert latest(*times[:-1]) == 8 * HOUR


@pytest.mark.parametrize("stray", [-HOUR, 5000 * DAY])
def test_strays_between_the_lines_do_not_keep_it_from_following_a_pause(stray):
    assert steps(0, 1, *(time for n in range(5) for time in (HOUR + n, stray))) == [0, HOUR]


def test_only_a_new_clock_goes_a_day_into_the_future_and_not_as_readily():
    soon, far = TODAY - START + HOUR, TODAY - START + DAY
    assert steps(0, 1, *range(soon, soon + 5)) == [0, soon]
    assert steps(0, 1, *range(far, far + 2000)) == [0]
    assert [steps(*range(far, far + count)) for count in (4, 5)] == [[], [far]]


def test_a_quiet_spell_counts_from_a_likely_leap():
    assert [latest(0), latest(0, 1, HOUR), latest(0, 1, HOUR, 2)] == [0, HOUR, 2]
    assert [latest(0, 1, DAY + 1), latest(0, 1, DAY + 1, DAY + 2, DAY + 3)] == [1, DAY + 3]
    assert latest(0, 1, TODAY - START + HOUR) == 1


def test_in_a_long_log_a_lone_leap_is_likely_only_if_it_is_to_the_present():
    log = [0, 1] * SHORT_LOG
    assert [latest(*log, HOUR), latest(*log, TODAY - START)] == [1, TODAY - START]


@given(st.lists(st.sampled_from([-HOUR, 0, 1, 60, *range(200, 206), HOUR, DAY, 500 * DAY])))
def test_it_only_moves_on_and_batches_change_nothing(times):
    whole, piecemeal = Clock(), Clock()
    expected = steps(*times, clock=whole)
    assert [step for time in times for step in steps(time, clock=piecemeal)] == expected
    assert piecemeal == whole
    assert all(earlier < later for earlier, later in pairwise(expected))
