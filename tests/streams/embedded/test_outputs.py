"""Output files that are rotated under a run, and the choice of them."""

import getpass
import gzip
import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from footfall.models.records import OUTPUTS
from tests.cluster import PATIENCE, until
from tests.harness import FOOTFALL, ROOT, configured, files, footfall, line, write_log
from tests.nginx import SBIN_PATH
from tests.streams.sources.reading import append, text_of

LOGROTATE = shutil.which("logrotate", path=SBIN_PATH)


class Run:
    """Each line of junk that it is fed gives a reject at once."""

    def __init__(self, folder):
        self.log, self.out = write_log(folder / "access.log", [line(0)]), folder / "out"
        self.rejects = self.out / "rejects.jsonl"
        options = ["--follow", "--out", self.out, "--state", folder / "state"]
        self.command = [*FOOTFALL, "run", self.log, *options]

    @contextmanager
    def running(self, **options):
        with subprocess.Popen(self.command, stdout=subprocess.DEVNULL, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    async def feed(self, junk):
        append(self.log, text_of([junk]))
        await until(lambda: self.rejects.exists() and junk in self.rejects.read_text(), junk)


def texts(file):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as lines:
        return [json.loads(text)["text"] for text in lines]


async def test_a_file_that_is_renamed_replaced_or_deleted_is_made_anew(tmp_path):
    run = Run(tmp_path)
    with run.running() as process:
        await run.feed("junk 1")
        renamed = run.rejects.rename(tmp_path / "renamed")
        process.send_signal(signal.SIGHUP)
        await run.feed("junk 2")
        os.link(run.rejects, replaced := tmp_path / "replaced")
        write_log(tmp_path / "empty", []).replace(run.rejects)
        await run.feed("junk 3")
        run.out.rename(tmp_path / "moved")
        await run.feed("junk 4")
    with run.running():  # after kill -9
        await run.feed("junk 5")
    found = renamed, replaced, tmp_path / "moved" / "rejects.jsonl", run.rejects
    assert list(map(texts, found)) == [["junk 1"], ["junk 2"], ["junk 3"], ["junk 4", "junk 5"]]


@pytest.mark.skipif(not LOGROTATE, reason="needs logrotate")
async def test_the_shipped_logrotate_file_loses_nothing(tmp_path):
    run, rules = Run(tmp_path), tmp_path / "rules"
    text = (ROOT / "deploy" / "logrotate" / "footfall").read_text()
    text = text.replace("su footfall footfall", f"su {getpass.getuser()} {os.getgid()}")
    rules.write_text(text.replace("/var/lib/footfall", str(tmp_path)))
    rules.chmod(0o644)
    with run.running():
        for number in 1, 2:
            await run.feed(f"junk {number}")
            subprocess.run([LOGROTATE, "--force", "--state", tmp_path / "s", rules], check=True)
        await run.feed("junk 3")
    found = sorted(run.out.glob("rejects.*"), reverse=True)
    assert [(file.suffix, texts(file)) for file in found] == [
        (".gz", ["junk 1"]),
        (".1", ["junk 2"]),
        (".jsonl", ["junk 3"]),
    ]


async def test_a_hang_up_of_its_terminal_stops_it_in_good_order(tmp_path):
    run, (ours, theirs) = Run(tmp_path), pty.openpty()
    with run.running(stderr=theirs) as process:
        await run.feed("junk")
        os.close(theirs)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        process.wait(PATIENCE)
    assert (run.out / "report.html").exists()


def test_a_setting_chooses_the_files(tmp_path):
    assert configured().outputs.records == OUTPUTS
    log = write_log(tmp_path / "log", [line(0), "junk"])
    footfall("run", log, "--out", tmp_path, '--set=outputs.records=["sessions", "alerts"]')
    written = {name: bool(data) for name, data in files(tmp_path).items()}
    assert written == {"sessions.jsonl": True, "alerts.jsonl": False}
