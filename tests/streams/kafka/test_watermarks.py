from msgspec import msgpack

from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.watermarks import Watermarks

IDLE, TODAY = 60, 10_000


def merged(*reports):
    watermarks = Watermarks()
    for sender, now, quiet in reports:
        watermarks.report(sender, Progress(now, now, quiet, peers=2), IDLE, TODAY)
    return watermarks


def test_the_clock_follows_the_slowest_busy_source():
    assert merged((0, 9000, None)).certain() == 0
    assert merged((0, 9000, None), (1, 100, None)).certain() == 100


def test_a_source_that_pauses_holds_the_clock_unless_it_never_had_a_line():
    assert merged((0, 9000, None), (1, 100, 4), (1, 100, IDLE - 1)).certain() == 100
    assert merged((0, 9000, None), (1, 0, 1), (1, 0, 2)).certain() == 9000


def test_an_idle_source_borrows_only_what_was_reached_before_it_last_looked():
    reports = [(0, 9000, None), (1, 100, IDLE), (0, 9500, None)]
    assert merged(*reports).certain() == 100
    assert merged(*reports, (1, 100, IDLE + 1)).certain() == 9000


def test_a_source_with_the_right_time_borrows_no_future():
    assert merged((0, 40_000, None), *[(1, 9000, IDLE)] * 2).certain() == TODAY
    assert merged((0, 40_000, None), *[(1, 39_000, IDLE)] * 2).certain() == 40_000


def test_real_time_counts_only_when_every_source_is_quiet():
    reports = [(0, 9000, None), (1, 100, IDLE), (1, 100, IDLE + 1)]
    assert merged(*reports).quiet_until() is None
    assert merged(*reports, (0, 9000, 7)).quiet_until() == 9007


def test_until_it_is_idle_a_quiet_source_that_is_behind_counts_from_its_own_time():
    assert merged((0, 9000, 7), (1, 8400, 5)).quiet_until() == 8405


def test_a_leap_that_is_not_confirmed_delays_no_prediction():
    watermarks = Watermarks()
    watermarks.report(0, Progress(now=100, latest=9000), IDLE, TODAY)
    assert (watermarks.certain(), watermarks.likely()) == (100, 9000)


def test_a_source_runs_far_ahead_of_a_quiet_one_only_once_that_has_looked_again():
    reports = [(0, 100, 5), (1, 100, 5), (0, 9000, None)]
    assert merged(*reports).heard() == 105
    assert merged(*reports, (1, 100, 6)).heard() == 9000
    assert merged((0, 100, 5), (1, 0, 5), (0, 9000, None)).heard() == 9000


def test_a_flush_waits_for_every_source():
    watermarks = Watermarks()
    watermarks.report(0, Progress(flush="a", peers=2), IDLE, TODAY)
    assert watermarks.flush_due() is None
    watermarks.report(1, Progress(flush="a", peers=2), IDLE, TODAY)
    assert watermarks.flush_due() == "a"


def test_minutes_are_complete_up_to_the_slowest_partition():
    watermarks = Watermarks()
    for sender, progress, complete in [
        (0, Progress(600, peers=2), 0),
        (1, Progress(120, peers=2), 120),
        (1, Progress(600, 9000, peers=2), 600),
        (0, Progress(600, 9000, peers=2), 9000),  # both are quiet
        (0, Progress(900, peers=2), 600),  # a backlog
        (1, Progress(960, peers=2), 900),
    ]:
        watermarks.report(sender, progress)
        assert watermarks.complete() == complete


def test_the_first_releases_traffic_cell_repeats_no_flush_and_waits_for_new_reports():
    progress = Progress(600, flush="f", peers=2)
    stored = msgpack.encode({"senders": {0: progress, 1: progress}, "flushed": "f"})
    watermarks = msgpack.decode(stored, type=Watermarks)
    for sender, complete in (0, 0), (1, 600):
        watermarks.report(sender, progress)
        assert (watermarks.complete(), watermarks.flush_due()) == (complete, None)
