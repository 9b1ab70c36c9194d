"""The benchmarks, end to end, on synthetic traffic."""

import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from footfall.tools.benchmarks.__main__ import benchmarks
from footfall.tools.benchmarks.programs import FOOTFALL, ResourceUsage, execute
from footfall.tools.synthetic.generator import generate
from tests.harness import footfall, line, write_log

pytestmark = pytest.mark.slow

LINES = list(generate(hours=10))
EXTRAS = "psutil", "quixstreams", "confluent_kafka", "lightgbm"


@pytest.fixture
def folder(tmp_path):
    return write_log(tmp_path / "garden.log", LINES).parent


@pytest.fixture
def small_folder(tmp_path):
    return write_log(tmp_path / "garden.log", LINES[:300]).parent


@pytest.fixture
def in_process(monkeypatch):
    """Runs of footfall that end by themselves start no process, and have made-up costs."""

    def call(command):
        if tuple(command[: len(FOOTFALL)]) != FOOTFALL:
            return execute(command)
        footfall(*command[len(FOOTFALL) :])
        return ResourceUsage(1, 1, 1)

    for module in "clicks", "speed", "dashboard":
        monkeypatch.setattr(f"footfall.tools.benchmarks.{module}.execute", call)


def invoke(folder, *arguments, status=0):
    result = CliRunner().invoke(benchmarks, [*arguments, f"--logs={folder}", "--json"])
    assert result.exit_code == status, result.output
    return result


def rows_of(folder, *arguments):
    return json.loads(invoke(folder, *arguments).stdout)


def test_predictions_are_matched_to_their_clicks(folder, in_process):
    markov, ours = rows_of(folder, "clicks")
    assert 40 < markov["top_1_percent"] < markov["top_3_percent"]
    assert ours["top_3_percent"] > markov["top_1_percent"]


def test_of_a_log_in_parts_the_last_is_scored_and_without_agents_everybody_counts(tmp_path):
    for day, pages in enumerate(["ab", "ab", "afbc"]):
        lines = [line(day * 86_400 + n, f"/{page}", agent=None) for n, page in enumerate(pages)]
        write_log(tmp_path / f"site-{day}.log", lines)
    for options, expected in ([], (3, 0)), (["--not-a-page=/f"], (2, 50)):
        [row] = rows_of(tmp_path, "clicks", "--baselines", "--log=site", *options)
        assert (row["clicks"], row["top_1_percent"]) == expected
    every = rows_of(tmp_path, "clicks", "--baselines")
    assert [row["log"] for row in every] == ["site-0", "site-1", "site-2"]


@pytest.mark.skipif(not shutil.which("goaccess"), reason="GoAccess is not installed")
def test_speed_is_given_for_both_programs(small_folder, in_process):
    rows = rows_of(small_folder, "speed", "--only=embedded", "--repeats=1", "--strangers=100")
    assert [row["program"] for row in rows[:2]] == ["GoAccess", "footfall"]


def test_every_stranger_of_a_flood_gets_a_session(small_folder, in_process):
    write_log(small_folder / "other.log", LINES[:1])
    sizes = "--strangers=30", "--strangers=300", "--crowd=200"
    rows = rows_of(small_folder, "speed", "--only=growth", "--only=crowd", *sizes)
    assert [row["sessions"] for row in rows] == [230, 500, 210]


def test_planted_swarms_are_met_and_no_reader_is_blocked(folder, monkeypatch):
    for name, value in {"MOMENTS": 1, "LAST_MINUTE": 1, "HISTORY_SECONDS": 3600}.items():
        monkeypatch.setattr(f"footfall.tools.benchmarks.swarms.{name}", value)
    write_log(folder / "lonely.log", [line(0)])
    *swarms, alone, lonely = rows_of(folder, "swarms")
    assert min(row["least_met_in_minute_1_percent"] for row in swarms) >= 95
    assert {row["readers_blocked"] for row in swarms} == {0}
    assert alone["lone_scraper_met_after_seconds"] < 30
    assert "no evident humans" in lonely["skipped"]


def test_every_kind_of_view_is_timed(small_folder, in_process, monkeypatch):
    monkeypatch.setattr("footfall.tools.benchmarks.dashboard.TIMED_LINES", 100)
    size, *rows = rows_of(small_folder, "dashboard", "--requests=600", "--repeats=1")
    assert size["archived_requests"] == 600
    assert all(0 < row["first_screen_seconds"] <= row["whole_page_seconds"] for row in rows[:-3])
    assert [row["open_view"] for row in rows[-3:]] == ["none", "Now", "All"]


def test_settings_reach_the_command_and_a_failure_loses_no_earlier_row(small_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    result = invoke(small_folder, "clicks", "--set", "no.such=1", status=1)
    assert "--set=no.such=1 exited with 2" in result.stderr
    assert [row["method"] for row in json.loads(result.stdout)] == ["Markov chain"]


def test_a_log_that_is_missing_or_empty_is_named(tmp_path):
    assert "has no file NAME.log" in invoke(tmp_path, "clicks", status=1).stderr
    assert "has no absent.log or" in invoke(tmp_path, "clicks", "--log=absent", status=1).stderr
    write_log(tmp_path / "empty.log", [])
    assert "empty covers no time" in invoke(tmp_path, "alerts", status=1).stderr


def test_without_the_extra_one_line_says_what_to_install(small_folder):
    hide = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"
    run = "from footfall.tools.benchmarks.__main__ import benchmarks; benchmarks()"
    arguments = "speed", "--only=crowd", "--logs", small_folder
    command = [sys.executable, "-c", f"{hide}; {run}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stderr == "Error: this benchmark needs psutil; install footfall[benchmarks]\n"
