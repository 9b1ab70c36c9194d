import os
import time

import pytest

from footfall.streams.liveness import liveness
from footfall.streams.summary import Arrivals, Status
from tests.cluster import until
from tests.harness import MIDNIGHT, footfall, line, write_log
from tests.live import following
from tests.streams.sources.reading import append, numbered, text_of

NOW = MIDNIGHT + 1000


@pytest.mark.parametrize(
    ("arrivals", "state", "age", "detail"),
    [
        (Arrivals(), "quiet", None, "No line has come yet."),
        (Arrivals(NOW - 59), "live", 59, ""),
        (Arrivals(NOW - 60), "quiet", 60, ""),
        (Arrivals(NOW + 2), "live", 0, ""),
        (Arrivals(NOW + 3600, usable=NOW - 60), "quiet", 0, "in the future"),
        (Arrivals(NOW - 90, usable=NOW, is_ahead=True), "live", 90, "in the future"),
        (Arrivals(NOW - 30, any=NOW, usable=NOW - 30, rejects=1), "live", 30, ""),
        (Arrivals(NOW - 30, any=NOW, usable=NOW - 30, rejects=10), "stalled", 30, "10 lines were"),
        (Arrivals(NOW - 90, any=NOW - 60, rejects=10), "quiet", 90, "10 lines were"),
        (Arrivals(NOW - 90, any=NOW, rejects=1), "quiet", 90, "last line was rejected"),
    ],
)
def test_what_the_lines_say_of_a_runner_that_has_caught_up(arrivals, state, age, detail):
    found = liveness(Status(arrivals=arrivals, heartbeat=NOW, backlog=""), NOW)
    assert (found.state, found.age, bool(found.detail)) == (state, age, bool(detail))
    assert detail in found.detail


async def reaches(port, state):
    def status():
        return (found := port.json("/v1/status")) and found["state"] == state and found

    return await until(status, state)


@pytest.mark.slow
async def test_a_followed_log_is_quiet_then_live_then_lost_and_then_unreadable(tmp_path, capfd):
    log, state = write_log(tmp_path / "log", [*numbered(10), line(500_000)]), tmp_path / "state"
    footfall("run", log, "--state", state)
    with following(log, flags=["--state", state]) as port:
        assert (await reaches(port, "quiet"))["last_line"] == MIDNIGHT + 500_000

        now = int(time.time())
        append(
            log,
            text_of([line(now - MIDNIGHT), line(now - MIDNIGHT + 100), line(now - MIDNIGHT + 600)]),
        )
        assert (await reaches(port, "live"))["last_line"] == now

        log.unlink()
        assert (await reaches(port, "lost"))["detail"] == f"{log} no longer exists."
        write_log(log, ["no request"] * 10)
        assert "10 lines were all rejected" in (await reaches(port, "stalled"))["detail"]
    assert capfd.readouterr().err.count("no longer exists") == 1


@pytest.mark.slow
async def test_a_pipe_of_old_lines_is_behind_and_a_blocked_output_stalls(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with following(pipe, flags=["--out", tmp_path]) as port:
        assert (await reaches(port, "quiet"))["last_line"] is None
        with pipe.open("wb", buffering=0) as writer:
            lines = iter(numbered(10_000))

            def is_behind_after_a_line():
                writer.write(text_of([next(lines)]))
                return port.json("/v1/status")["state"] == "behind"

            await until(is_behind_after_a_line, "the backlog")
            os.mkfifo(blocked := tmp_path / "blocked")  # opening it waits for a reader
            blocked.replace(tmp_path / "verdicts.jsonl")
            try:
                assert "Nothing has been read" in (await reaches(port, "stalled"))["detail"]
            finally:
                port.process.kill()
