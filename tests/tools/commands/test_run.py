import gzip
import json
import os
import subprocess
import time

import pytest

from footfall.streams.view import StateView
from footfall.tools.evaluation.reading import requests_in
from tests.harness import FOOTFALL, configured, described, files, footfall, line, records, write_log


def test_every_line_is_accounted_for(tmp_path):
    lines = [line(0), "", "junk", line(1, client="-"), line(2).replace("Jun", "Jux"), "x" * 10**6]
    log = write_log(tmp_path / "a.log", [*lines, line(3, client="<b>"), line(4)])
    summary = json.loads(footfall("run", log, "--out", tmp_path, "--json").stdout)
    assert (summary["lines"], summary["requests"], summary["rejected"]) == (7, 3, 4)
    assert [(r["source"], r["line"], r["reason"]) for r in records(tmp_path, "rejects")] == [
        (str(log), 3, "format"),
        (str(log), 5, "time"),
        (str(log), 6, "too_long"),
        (str(log), 7, "client"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" \n\n"),
        bytes.rstrip,
        gzip.compress,
    ],
    ids=["windows", "blank lines", "no last newline", "gzip"],
)
def test_a_log_gives_the_same_however_it_was_saved(traffic, tmp_path, saved):
    log = write_log(tmp_path / "log", traffic[:1000])
    (tmp_path / "saved").write_bytes(saved(log.read_bytes()))
    footfall("run", log, "--out", tmp_path / "a")
    footfall("run", tmp_path / "saved", "--out", tmp_path / "b")
    assert files(tmp_path / "a") == files(tmp_path / "b")


def test_a_missing_file_is_refused_before_anything_is_written(traffic_log, tmp_path):
    result = footfall("run", traffic_log, "nowhere.log", "--out", tmp_path / "out", status=1)
    assert "nowhere.log: No such file" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_file_with_no_readable_line_is_an_error(tmp_path):
    result = footfall("run", write_log(tmp_path / "a.log", ["hello", "world"]), status=1)
    assert "a.log" in result.stderr
    assert "'hello'" in result.stderr


def test_a_truncated_archive_is_an_error_and_its_start_is_kept(traffic_log, tmp_path):
    packed = gzip.compress(traffic_log.read_bytes()[:600_000])
    (tmp_path / "a.gz").write_bytes(packed[: len(packed) // 2])
    assert "cut short" in footfall("run", tmp_path / "a.gz", "--out", tmp_path, status=1).stderr
    assert records(tmp_path, "sessions")


def test_a_strangers_text_cannot_steer_the_terminal(tmp_path):
    log = write_log(tmp_path / "a.log", [line(0, agent=r"Googlebot/2.1 \x1B]0;owned\x07")])
    assert r"Googlebot/2.1 \x1b]0;owned\x07" in footfall("run", log).stdout


def test_a_live_pipe_gives_records_as_lines_arrive(tmp_path):
    command = [*FOOTFALL, "run", "-", "--out", tmp_path, "--json"]
    predictions = tmp_path / "predictions.jsonl"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        for at, path in (0, "/a"), (9, "/b"), (3600, "/a"):
            print(line(at, path, agent=None), file=run.stdin, flush=True)
        for _ in range(600):
            if predictions.exists() and predictions.stat().st_size:
                break
            time.sleep(0.05)
        assert [p["page"] for p in records(tmp_path, "predictions")] == ["/a"]
        assert len(records(tmp_path, "sessions")) == 1
        run.terminate()
        assert json.loads(run.stdout.read())["sessions"] == 2
    assert run.returncode == 0


SHORT_LOGS = [("workshop-2026*", 23_974, None, 0), ("cdn-2025*", 4_775, None, 0)]
# These take minutes, so only intake reads them, unless LONG_LOGS is set.
LONG_LOGS = [
    ("lab-2021*", 138_826, 28_786, 1),
    ("nasa-*", 79_267, 7_311, 0),
    ("magazine-2026*", 710_835, 95_664, 0),
    ("blogs-2016*", 206_860, None, 0),
]


@pytest.mark.parametrize(
    ("pattern", "lines", "sessions", "rejected"),
    SHORT_LOGS + LONG_LOGS * bool(os.environ.get("LONG_LOGS")),
)
def test_real_logs(real_logs, pattern, lines, sessions, rejected):
    # Retraining starts a process for nearly every day of a log, so only the small ones have it.
    quick = "--set=robots.iterations=10", f"--set=robots.retrain={str(lines < 50_000).lower()}"
    logs = sorted(real_logs.glob(pattern))
    summary = json.loads(footfall("run", *logs, "--json", *quick).stdout)
    assert (summary["lines"], summary["rejected"]) == (lines, rejected)
    assert sessions in (None, summary["sessions"])


@pytest.mark.parametrize(("pattern", "lines"), [(each[0], each[1] - each[3]) for each in LONG_LOGS])
def test_every_usable_line_of_the_long_real_logs_is_a_request(real_logs, pattern, lines):
    assert sum(1 for _ in requests_in(sorted(real_logs.glob(pattern)), configured())) == lines


def test_a_robots_row_is_the_sum_of_its_sessions_under_their_last_verdict(tmp_path):
    paths = [*(f"/{n}" for n in range(400)), "/.env"]
    lines = [
        line(5 * n, path, agent="curl/8.5.0", status=404 if "env" in path else 200)
        for n, path in enumerate(paths)
    ]
    footfall("run", write_log(tmp_path / "a.log", lines), "--state", tmp_path / "s", "--flush")
    actors = described(StateView.of_directory(tmp_path / "s", configured()))["actors"]
    assert [(row["name"], row["requests"]) for row in actors] == [("scanner", 401)]
