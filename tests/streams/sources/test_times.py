import json
import re

import pytest

from footfall.streams.view import StateView
from tests import bursts
from tests.harness import configured, files, footfall, line, records, write_log
from tests.hostile import reader
from tests.streams.sources.reading import numbered

DAY = 24 * 3600


def run(tmp_path, lines, *options):
    log = write_log(tmp_path / "log", lines)
    result = footfall("run", log, "--out", tmp_path / "out", "--json", *options)
    return json.loads(result.stdout), result.stderr


def sizes(tmp_path):
    return sorted(session["requests"] for session in records(tmp_path / "out", "sessions"))


def test_late_lines_are_counted_reported_and_kept(tmp_path):
    summary, said = run(tmp_path, numbered(0, 6000, 100) + numbered(3, client="192.0.2.9"))
    assert (summary["late"], sizes(tmp_path)) == (3, [3, 60])
    assert "3 lines came more than" in said


def test_an_older_log_on_existing_state_gets_advice(tmp_path):
    state = "--state", tmp_path / "state"
    assert run(tmp_path, numbered(DAY, DAY + 50), *state)[0]["late"] == 0
    summary, said = run(tmp_path, numbered(40), *state)
    assert summary["late"] == 40
    assert "to a new --state directory" in said


@pytest.mark.parametrize("place", [0, 1, 30, 60])
@pytest.mark.parametrize(("years", "count"), [(0.002, 1), (0.002, 5), (1, 1), (50, 1), (50, 5)])
def test_a_wrong_date_closes_no_session_and_makes_nothing_late(tmp_path, years, count, place):
    lines = numbered(0, 6000, 100)
    lines[place:place] = [line(int(years * 365 * DAY), client="192.0.2.9")] * count
    assert (run(tmp_path, lines)[0]["late"], sizes(tmp_path)) == (0, [count, 60])


@pytest.mark.parametrize("days", [1, 5, 300])
def test_a_real_gap_closes_the_sessions_before_it(tmp_path, days):
    lines = numbered(20) + numbered(days * DAY + 100, days * DAY + 130)
    summary, _ = run(tmp_path, lines, "--state", tmp_path / "state")
    assert (summary["late"], sizes(tmp_path)) == (0, [20])
    run(tmp_path, lines, "--state", tmp_path / "state", "--flush")
    assert sizes(tmp_path) == [20, 30]


@pytest.mark.slow
def test_copies_of_lines_dated_hours_ahead_cost_nothing(tmp_path):
    """One alone, thirty in a row, and one at the end of a run in the middle of the spike."""
    lines, state = footfall("generate").stdout.splitlines(), ["--state", tmp_path / "state"]
    spike = next(n for n, text in enumerate(lines) if ":15:06:" in text)
    for end, count in (spike, 1), (2000, 30), (1000, 1):
        copies = lines[end - count : end]
        lines[end:end] = [re.sub(r"(?<=/\d{4}:)\d\d", "23", text, count=1) for text in copies]
    for log, flags in (lines[: spike + 32], []), (lines, ["--flush"]):
        assert run(tmp_path, log, *state, *flags, "--set=robots.retrain=false")[0]["late"] == 0
    assert [each["state"] for each in records(tmp_path / "out", "alerts")] == ["firing", "resolved"]


def test_a_log_dated_wholly_in_the_future_gives_records_and_one_warning(tmp_path):
    start = 50 * 365 * DAY
    lines = numbered(start, start + 200) + numbered(start + 9000, start + 9200, client="192.0.2.9")
    _, said = run(tmp_path, lines, "--state", tmp_path / "state", "--set=input.batch_bytes=2000")
    assert sizes(tmp_path) == [200]
    assert said.count("in the future") == 1


def test_a_wrong_date_that_is_flushed_hides_no_later_spike(tmp_path):
    state, lines = ["--state", tmp_path / "state"], bursts.on_a_site(bursts.crawler(5400))
    run(tmp_path, [*lines[:180], line(23 * 3600, "/stray", "192.0.2.9")], *state, "--flush")
    assert run(tmp_path, lines[180:], *state)[0]["alerts"] == 1


def test_a_wrong_date_that_is_flushed_erases_no_pages(tmp_path):
    lines = [*reader(0, "192.0.2.1", "/", "/a"), *reader(900 * DAY, "192.0.2.2", "/b", "/c")]
    run(tmp_path, lines, "--state", tmp_path / "state", "--flush")
    [survey] = StateView.of_directory(tmp_path / "state", configured()).surveys()
    assert survey.usages.keys() == {"/", "/a", "/b", "/c"}


def test_a_sparse_log_gives_the_same_bytes_however_many_runs_read_it(tmp_path):
    visits = (reader(n * n * 40, f"192.0.{n}.1", "/", f"/{n % 3}") for n in range(70))
    log = [text for visit in visits for text in visit]
    run(tmp_path, log)
    unbroken, folder = files(tmp_path / "out"), tmp_path / "parts"
    folder.mkdir()
    for end in range(1, len(log), 95):
        run(folder, log[:end], "--state", folder / "state")
    run(folder, log, "--state", folder / "state", "--flush")
    assert files(folder / "out") == unbroken
