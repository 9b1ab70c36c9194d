import json

from footfall.tools.benchmarks.kafka import delays
from footfall.tools.evaluation.result_tables import percentile
from tests.harness import line


def prediction(second, page, client="192.0.2.1"):
    record = {"client": client, "time": f"2025-06-01T00:00:{second:02}Z", "page": page}
    return json.dumps(record).encode()


def test_a_prediction_is_timed_from_the_first_line_with_its_client_time_and_page():
    lines = [
        "not a log line",
        line(1, "/a", client="192.0.2.2"),
        line(1, "/b"),
        line(0, "/a"),
        line(1, "/a?from=menu"),
        line(1, "/a"),
    ]
    received = [
        (100, prediction(1, "/a")),
        (200, prediction(1, "/never-fed")),
        (300, prediction(1, "/a", client="192.0.2.2")),
    ]
    assert delays(lines, [10, 11, 12, 13, 14, 15], received) == [100 - 14, 300 - 11]


def test_percentiles_go_by_nearest_rank():
    values = range(200, 0, -1)
    assert (percentile(values, 50), percentile(values, 99)) == (100, 198)
    assert percentile([1, 9, 2], 99) == 9
