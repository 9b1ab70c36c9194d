import os
import signal
from contextlib import closing

import pytest

from footfall.models.errors import FootfallError
from footfall.streams.directory import open_state
from footfall.streams.embedded import aide, runner
from footfall.streams.stages.intake import Lines
from footfall.streams.store import Store
from tests.harness import configured, files, footfall, line, write_log


@pytest.mark.slow
def test_the_second_process_changes_no_output_and_leaves_nothing(traffic, tmp_path, monkeypatch):
    log = write_log(
        tmp_path / os.fsdecode(b"\xff.log"), [*traffic[:3000], "junk", *traffic[3000:6000]]
    )
    aides = []

    def run(name, requests):
        monkeypatch.setattr(runner, "AIDE_REQUESTS", requests)
        out, state = tmp_path / name / "out", tmp_path / name / "state"
        (state / "scratch-of-a-crash").mkdir(parents=True)
        footfall("run", log, "--out", out, "--state", state, "--flush")
        assert sorted(path.name for path in state.iterdir()) == ["FORMAT", "db"]
        blocked = footfall("export", "nginx", "--state", state).stdout
        return files(out), (out / "report.html").read_text(), blocked

    monkeypatch.setattr(runner, "MOST_UNSAVED", 2000)
    monkeypatch.setattr(runner, "Aide", lambda *args: aides.append(aide.Aide(*args)) or aides[0])
    assert run("helped", 1000) == run("alone", 10**9)
    assert len(aides) == 1


def test_a_sighup_passes_it_by_and_its_death_is_a_clear_error(tmp_path):
    with open_state(tmp_path) as database, closing(aide.Aide(database, configured())) as helper:
        os.kill(helper._child.pid, signal.SIGHUP)
        assert helper.swap([Lines("log", 1, [line(0)])]) is None
        assert len(helper.swap([]).requests) == 1
        os.kill(helper._child.pid, signal.SIGKILL)
        with pytest.raises(FootfallError, match="ended with status -9"):
            helper.changes_with(Store(database))
