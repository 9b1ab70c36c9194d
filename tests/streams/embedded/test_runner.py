"""However a log is batched, cut or interrupted, the output files are the same."""

import gzip
import lzma
import shutil
import subprocess
import sys

import pytest

from footfall.streams.state.directory import open_state
from tests.harness import FOOTFALL, files, footfall, line, records, write_log
from tests.releases.release import RELEASES

# The release's model is a poor one, so even a small swarm improves on it.
QUICK_SWARM = [f"--set=robots.{each}" for each in ("particles=10", "iterations=20")]
QUICK_SWARM += [f"--set=robots.model={RELEASES[0].model}"]

# Runs footfall with a checkpoint after every batch, and kills it just before or after a commit.
CRASH = """
import os, sys
from footfall.streams.embedded import runner
from footfall.streams.state import database
from footfall.tools.cli import main

runner.CHECKPOINT_SECONDS = runner.FINITE_CHECKPOINT_SECONDS = 0
steps, commit = iter(range(int(sys.argv[1]), -1, -1)), database.Database.commit

def fatal_commit(*arguments):
    next(steps) or os.kill(os.getpid(), 9)
    commit(*arguments)
    next(steps) or os.kill(os.getpid(), 9)

database.Database.commit = fatal_commit
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def lines():
    """With a retraining, a campaign and a spike."""
    lines = lzma.decompress(RELEASES[0].log.read_bytes()).decode().splitlines()
    lines[1500:1500] = ["junk", ""]
    return lines


@pytest.fixture
def log(lines, tmp_path):
    return write_log(tmp_path / "access.log", lines)


@pytest.fixture(scope="module")
def first_run(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    footfall("run", write_log(folder / "access.log", lines), "--out", folder / "out", *QUICK_SWARM)
    assert len({each["model"] for each in records(folder / "out", "verdicts")}) == 2
    return folder


@pytest.fixture
def unbroken(first_run, tmp_path):
    """Its files, as if the log had been in this test's folder."""
    there, here = bytes(first_run), bytes(tmp_path)
    return {name: data.replace(there, here) for name, data in files(first_run / "out").items()}


@pytest.fixture
def resume(log, tmp_path):
    return ["run", log, "--out", tmp_path / "out", "--state", tmp_path / "state", *QUICK_SWARM]


@pytest.mark.parametrize("size", [pytest.param(900, marks=pytest.mark.long), 7777])
@pytest.mark.slow
def test_the_batch_size_changes_nothing(log, unbroken, tmp_path, size):
    footfall("run", log, "--out", tmp_path, "--set", f"input.batch_bytes={size}", *QUICK_SWARM)
    assert files(tmp_path) == unbroken


@pytest.mark.slow
def test_a_growing_log_read_in_several_runs(lines, log, unbroken, resume, tmp_path):
    for end in 1, 20, 3000, 3000, 3300, 6000, 9000:
        write_log(log, lines[:end])
        footfall(*resume, *["--set=input.batch_bytes=900"] * (end == 3300))  # a few lines each
        assert unbroken["predictions.jsonl"].startswith(
            files(tmp_path / "out")["predictions.jsonl"]
        )
    write_log(log, lines)
    footfall(*resume, "--flush")
    assert files(tmp_path / "out") == unbroken


@pytest.mark.slow
def test_a_rotated_log_is_known_by_its_content(lines, log, unbroken, resume, tmp_path):
    write_log(log, lines[:2000])
    footfall(*resume)
    rotated = tmp_path / "access.log.1.gz"
    rotated.write_bytes(gzip.compress(write_log(log, lines[:3000]).read_bytes()))
    write_log(log, lines[3000:])
    footfall("run", rotated, *resume[1:], "--flush")
    assert files(tmp_path / "out") == unbroken


@pytest.mark.slow
def test_cutting_off_the_end_changes_no_earlier_prediction(lines, log, unbroken, tmp_path):
    footfall("run", write_log(log, lines[:7000]), "--out", tmp_path, *QUICK_SWARM)
    predictions = files(tmp_path)["predictions.jsonl"]
    assert predictions
    assert unbroken["predictions.jsonl"].startswith(predictions)


@pytest.mark.slow
def test_kill_9_on_either_side_of_a_commit(unbroken, resume, tmp_path):
    for step in 0, 1, 2, 3, 8, 9, 6, 5:
        arguments = [*resume, "--flush", "--set=input.batch_bytes=100000"]
        crashed = subprocess.run([sys.executable, "-c", CRASH, str(step), *arguments])
        assert crashed.returncode == -9
    for _ in range(2):
        footfall(*resume, "--flush")
        assert files(tmp_path / "out") == unbroken


@pytest.mark.slow
def test_standard_input_resumes_too(lines, log, resume, tmp_path):
    for end, flags in (700, []), (1400, ["--flush"]):
        text = "".join(f"{each}\n" for each in lines[:end])
        subprocess.run(
            [*FOOTFALL, "run", "-", *resume[2:], *flags], input=text, text=True, check=True
        )
    footfall("run", write_log(log, lines[:1400]), "--out", tmp_path, *QUICK_SWARM)
    assert records(tmp_path / "out", "sessions") == records(tmp_path, "sessions") != []


def test_outputs_may_be_taken_away_between_runs(resume, log, tmp_path):
    footfall(*resume[:1], write_log(log, [line(0)]), *resume[2:], "--flush")
    shutil.rmtree(tmp_path / "out")
    write_log(log, [line(9000, "/new")])
    footfall(*resume, "--flush")
    assert [s["pages"] for s in records(tmp_path / "out", "sessions")] == [["/new"]]


def test_a_second_process_is_refused(resume, tmp_path):
    with open_state(tmp_path / "state"):
        assert "in use by another footfall" in footfall(*resume, status=1).stderr


def test_a_newer_format_is_refused_untouched(resume, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "FORMAT").write_text("99\n")
    assert "upgrade footfall" in footfall(*resume, status=1).stderr
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["FORMAT"]
