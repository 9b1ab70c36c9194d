from footfall.streams.kafka.horizon import Horizon
from footfall.streams.kafka.messages import Progress

IDLE, TODAY = 60, 10_000


def horizon_after(*reports):
    horizon = Horizon()
    for sender, now, quiet in reports:
        horizon.report(sender, Progress(now, now, quiet, peers=2), IDLE, TODAY)
    return horizon


def test_the_clock_follows_the_slowest_busy_source():
    assert horizon_after((0, 9000, None)).certain() == 0
    assert horizon_after((0, 9000, None), (1, 100, None)).certain() == 100


def test_a_source_that_pauses_holds_the_clock_unless_it_never_had_a_line():
    assert horizon_after((0, 9000, None), (1, 100, 4), (1, 100, IDLE - 1)).certain() == 100
    assert horizon_after((0, 9000, None), (1, 0, 1), (1, 0, 2)).certain() == 9000


def test_an_idle_source_borrows_only_what_was_reached_before_it_last_looked():
    reports = [(0, 9000, None), (1, 100, IDLE), (0, 9500, None)]
    assert horizon_after(*reports).certain() == 100
    assert horizon_after(*reports, (1, 100, IDLE + 1)).certain() == 9000


def test_a_source_with_the_right_time_borrows_no_future():
    assert horizon_after((0, 40_000, None), *[(1, 9000, IDLE)] * 2).certain() == TODAY
    assert horizon_after((0, 40_000, None), *[(1, 39_000, IDLE)] * 2).certain() == 40_000


def test_real_time_counts_only_when_every_source_is_quiet():
    reports = [(0, 9000, None), (1, 100, IDLE), (1, 100, IDLE + 1)]
    assert horizon_after(*reports).quiet_until() is None
    assert horizon_after(*reports, (0, 9000, 7)).quiet_until() == 9007


def test_until_it_is_idle_a_quiet_source_that_is_behind_counts_from_its_own_time():
    assert horizon_after((0, 9000, 7), (1, 8400, 5)).quiet_until() == 8405


def test_a_leap_that_is_not_confirmed_delays_no_prediction():
    horizon = Horizon()
    horizon.report(0, Progress(now=100, latest=9000), IDLE, TODAY)
    assert (horizon.certain(), horizon.likely()) == (100, 9000)


def test_a_flush_waits_for_every_source():
    horizon = Horizon()
    horizon.report(0, Progress(flush="a", peers=2), IDLE, TODAY)
    assert horizon.flush_due() is None
    horizon.report(1, Progress(flush="a", peers=2), IDLE, TODAY)
    assert horizon.flush_due() == "a"
