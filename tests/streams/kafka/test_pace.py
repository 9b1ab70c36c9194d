"""A backlog gives nearly the predictions of a live run."""

import time
from unittest.mock import patch

import numpy as np
import pytest

from footfall.models.time import DAY
from footfall.streams.kafka.pace import LEAST_LEAD, Pace
from tests.cluster import footfall_with
from tests.harness import MIDNIGHT, configured, footfall, records, write_log

# Any message that has to wait pauses the fetching of its partition.
CRAMPED = footfall_with(faust_app="INBOX_BYTES = 0")


def waits(clocks, book_clock):
    """Count how often a task waits. `book_clock` is given where it stopped, and the seconds."""
    count = book = 0
    with patch("footfall.streams.kafka.pace.time.monotonic", lambda: count):
        pace = Pace(configured())
        while len(clocks := clocks[pace.admit(clocks, book) :]):
            count += 1
            book = book_clock(int(clocks[0]), count)
            assert count < 1000
    return count


SPARSE = MIDNIGHT + np.linspace(0, 300 * DAY, 5000, dtype=int)
DENSE = MIDNIGHT + np.arange(500_000) // 100


@pytest.mark.parametrize(
    ("clocks", "book_clock", "least", "most"),
    [
        pytest.param(SPARSE, lambda at, _: at, 10, 25, id="months with few lines"),
        pytest.param(DENSE, lambda at, _: at, 10, 45, id="a busy hour"),
        pytest.param(np.tile(SPARSE[:500], 3), lambda at, _: at, 5, 20, id="a clock that falls"),
        pytest.param(SPARSE[:LEAST_LEAD], lambda *_: 0, 0, 0, id="a few lines"),
        pytest.param(SPARSE, lambda *_: 0, 30, 32, id="no rules task"),
        pytest.param(DENSE, lambda _, s: MIDNIGHT + s, 30, 34, id="rules as slow as real time"),
    ],
)
def test_a_backlog_waits_a_bounded_number_of_times(clocks, book_clock, least, most):
    assert least <= waits(clocks, book_clock) <= most


def test_a_backlog_that_comes_after_a_pause_is_paced_anew():
    with patch("footfall.streams.kafka.pace.time.monotonic", return_value=0) as clock:
        pace = Pace(configured())
        assert pace.admit(SPARSE[:100], 0) == LEAST_LEAD
        clock.return_value = 3600
        assert pace.admit(SPARSE[100:], 0) == LEAST_LEAD


def test_live_traffic_never_waits():
    assert waits(np.full(100_000, int(time.time())), lambda *_: 0) == 0


async def test_a_backlog_is_predicted_nearly_as_by_the_embedded_runner(cluster, traffic, tmp_path):
    def tops(predictions):
        return {(p["client"], p["time"], p["page"], *p["next"][0]["pages"]) for p in predictions}

    log = write_log(tmp_path / "access.txt", traffic[:4000])
    footfall("run", log, "--out", tmp_path)
    wanted = records(tmp_path, "predictions")
    del cluster.options[1:]  # all but the prefix
    for name in "ab":
        cluster.start(name, CRAMPED)
    for worker in cluster.workers:
        await worker.ready()
    cluster.send(log, "--flush", "--set=input.batch_bytes=65536")
    await cluster.records("sessions", len(records(tmp_path, "sessions")))
    found = await cluster.records("predictions")
    assert len(wanted) > 300
    assert 0.85 * len(wanted) < len(found) < 1.05 * len(wanted)
    assert len(tops(found) & tops(wanted)) > 0.7 * len(wanted)
