"""The benchmarks, end to end, on synthetic traffic."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest
from click.testing import CliRunner

from footfall.tools.benchmarks.__main__ import main
from footfall.tools.benchmarks.logs import write_lines
from footfall.tools.synthetic.traffic import generate

pytestmark = pytest.mark.slow

HOURS = 10


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("logs")
    write_lines(path / "garden.log", generate(hours=HOURS))
    return path


def rows_of(folder: Path, *arguments: str) -> list[dict[str, Any]]:
    result = CliRunner().invoke(
        main, [*arguments, "--logs", str(folder), "--log", "garden", "--json"]
    )
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_predictions_are_matched_to_their_clicks(folder: Path) -> None:
    markov, footfall = rows_of(folder, "clicks")
    assert 40 < markov["top_1_percent"] < markov["top_3_percent"]
    assert footfall["top_3_percent"] > markov["top_1_percent"]


@pytest.mark.skipif(not shutil.which("goaccess"), reason="GoAccess is not installed")
def test_speed_is_given_for_both_programs(folder: Path) -> None:
    rows = rows_of(folder, "speed", "--only=embedded", "--repeats=1", "--strangers=100")
    assert [row["program"] for row in rows[:2]] == ["GoAccess", "footfall"]


def test_every_stranger_of_a_flood_gets_a_session(folder: Path) -> None:
    sizes = "--strangers=30", "--strangers=300", "--crowd=200"
    rows = rows_of(folder, "speed", "--only=growth", "--only=crowd", *sizes)
    assert [row["sessions"] for row in rows] == [230, 500, 210]
    assert all(row["peak_megabytes"] > 0 for row in rows)


def test_planted_swarms_are_met_and_no_reader_is_blocked(folder: Path, monkeypatch: Any) -> None:
    for name, value in {"MOMENTS": 1, "LAST_MINUTE": 2, "HISTORY_SECONDS": 3600}.items():
        monkeypatch.setattr(f"footfall.tools.benchmarks.swarms.{name}", value)
    *swarms, alone = rows_of(folder, "swarms")
    assert min(row["least_met_in_minute_1_percent"] for row in swarms) >= 95
    assert {row["readers_blocked"] for row in swarms} == {0}
    assert alone["lone_scraper_met_after_seconds"] < 30


def test_every_kind_of_view_is_timed(folder: Path, tmp_path: Path, monkeypatch: Any) -> None:
    monkeypatch.setattr("footfall.tools.benchmarks.dashboard.TIMED_LINES", 100)
    lines = (folder / "garden.log").read_text().splitlines()
    (tmp_path / "garden.log").write_text("\n".join(lines[:300]))
    size, *rows = rows_of(tmp_path, "dashboard", "--requests=600", "--repeats=1")
    assert size["archived_requests"] == 600
    assert all(0 < row["first_screen_seconds"] <= row["whole_page_seconds"] for row in rows[:-3])
    assert [row["open_view"] for row in rows[-3:]] == ["none", "Now", "All"]


def test_settings_reach_the_command(folder: Path) -> None:
    arguments = ["clicks", "--logs", str(folder), "--log", "garden", "--set", "no.such=1"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "--set no.such=1 exited with" in result.stderr


def test_a_missing_log_is_named(folder: Path) -> None:
    result = CliRunner().invoke(main, ["clicks", "--logs", str(folder), "--log", "absent"])
    assert result.exit_code == 1
    assert "has no absent.log or absent.log.gz" in result.stderr
