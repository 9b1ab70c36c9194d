import json

import pytest

from tests.harness import footfall, line, records, write_log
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
@pytest.mark.parametrize(("years", "count"), [(1, 1), (50, 1), (50, 5)])
def test_a_wrong_date_closes_no_session_and_makes_nothing_late(tmp_path, years, count, place):
    lines = numbered(0, 6000, 100)
    lines[place:place] = [line(years * 365 * DAY, client="192.0.2.9")] * count
    assert (run(tmp_path, lines)[0]["late"], sizes(tmp_path)) == (0, [count, 60])


@pytest.mark.parametrize("days", [1, 5, 300])
def test_a_real_gap_closes_the_sessions_before_it(tmp_path, days):
    lines = numbered(20) + numbered(days * DAY + 100, days * DAY + 130)
    summary, _ = run(tmp_path, lines, "--state", tmp_path / "state")
    assert (summary["late"], sizes(tmp_path)) == (0, [20])
    run(tmp_path, lines, "--state", tmp_path / "state", "--flush")
    assert sizes(tmp_path) == [20, 30]
