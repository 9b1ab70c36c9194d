from prometheus_client import generate_latest

from footfall.streams.metrics import make_registry
from footfall.streams.summary import Status, Summary
from footfall.tools.benchmarks.stopwatch import Stopwatch, WorkerMetrics, read_metrics


def test_a_reading_is_taken_from_the_metrics_that_footfall_serves():
    summary, status = Summary(), Status()
    summary.requests = 70
    summary.sessions.update({("human", ""): 2, ("robot", "crawler"): 3})
    status.ready = True
    status.consumer_lag = {"intake": 1000, "visitors": 100, "rules": 10, "training": 1}
    page = generate_latest(make_registry(summary, status)).decode()
    assert read_metrics(page) == WorkerMetrics(
        True, lines=70, sessions=5, lag=1111, learners_lag=11
    )


def test_the_stopwatch_leaves_out_the_start_and_outlasts_a_false_calm():
    readings = {
        1: WorkerMetrics(),
        2: WorkerMetrics(),
        3: WorkerMetrics(lines=40, lag=6),
        7: WorkerMetrics(True, 40),
        11: WorkerMetrics(True, 40),  # calm, but lines are missing
        12: WorkerMetrics(True, 100),  # no lag shows yet
        13: WorkerMetrics(True, 100, lag=200),
        16: WorkerMetrics(True, 100, lag=200),
        17: WorkerMetrics(True, 100, sessions=9, lag=1, learners_lag=1),
        18: WorkerMetrics(True, 100, sessions=9),
        20: WorkerMetrics(True, 100, sessions=9),
        21: WorkerMetrics(True, 100, sessions=9, lag=4),
    }
    watch = Stopwatch(100, 0)
    *before, last = [watch.seconds(reading, now) for now, reading in readings.items()]
    assert (set(before), last) == ({None}, 18 - 2)
