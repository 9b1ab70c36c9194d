from footfall.streams.kafka.horizon import Horizon
from footfall.streams.kafka.messages import Progress


def horizon_after(*reports):
    horizon = Horizon()
    for sender, now, quiet in reports:
        horizon.report(sender, Progress(now, now, quiet, peers=2))
    return horizon


def test_the_clock_follows_the_slowest_busy_source():
    assert horizon_after((0, 9000, None)).certain() == 0
    assert horizon_after((0, 9000, None), (1, 100, None)).certain() == 100


def test_an_idle_source_borrows_only_what_was_reached_before_it_last_looked():
    reports = [(0, 9000, None), (1, 100, 1), (0, 9500, None)]
    assert horizon_after(*reports).certain() == 100
    assert horizon_after(*reports, (1, 100, 2)).certain() == 9000


def test_real_time_counts_only_when_every_source_is_quiet():
    reports = [(0, 9000, None), (1, 100, 50), (1, 100, 51)]
    assert horizon_after(*reports).quiet_until() is None
    assert horizon_after(*reports, (0, 9000, 7)).quiet_until() == 9007


def test_a_flush_waits_for_every_source():
    horizon = Horizon()
    horizon.report(0, Progress(flush="a", peers=2))
    assert horizon.flush_due() is None
    horizon.report(1, Progress(flush="a", peers=2))
    assert horizon.flush_due() == "a"
