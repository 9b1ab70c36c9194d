"""A state that is damaged, full, read-only or being written."""

import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import closing, nullcontext
from functools import partial

import pytest

from footfall.models.errors import FootfallError
from footfall.streams.state.database import Database, Snapshot
from tests.harness import FOOTFALL, footfall, line, write_log

# Each commit sets one key to its number and adds another. Then the number goes to standard output.
WRITER = """
import os, sys, pathlib
from footfall.streams.state import database
database.WRITE_BUFFER_BYTES = 1 << 16
db = database.Database(pathlib.Path(sys.argv[1]))
for n in range(1, int(sys.argv[2])):
    db.commit({b"a": b"%d" % n, b"m%d" % (n % 999): os.urandom(4000), b"z%d" % n: b"."})
    os.pwrite(1, b"%12d" % n, 0)
os._exit(0)
"""


def scramble(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 40] = bytes(range(40))
    file.write_bytes(data)


def largest(folder, pattern):
    return max(folder.glob(pattern), key=lambda file: file.stat().st_size)


def with_a_new_manifest(db):
    """As release 32ecdc4 left a state whose CURRENT was missing."""
    Database(db.parent / "empty").close()
    for pattern in "CURRENT", "MANIFEST-*", "*.log":
        for file in db.glob(pattern):
            file.unlink()
        for file in (db.parent / "empty").glob(pattern):
            file.rename(db / file.name)
    shutil.rmtree(db.parent / "empty")


DAMAGE = {
    "no CURRENT": lambda db: (db / "CURRENT").unlink(),
    "an empty CURRENT": lambda db: (db / "CURRENT").write_text(""),
    "no MANIFEST": lambda db: largest(db, "MANIFEST-*").unlink(),
    "a corrupt MANIFEST": lambda db: scramble(largest(db, "MANIFEST-*")),
    "a MANIFEST that lists nothing": with_a_new_manifest,
    "a MANIFEST alone": lambda db: [f.unlink() for f in db.iterdir() if "MANI" not in f.name],
    "no table file": lambda db: largest(db, "*.sst").unlink(),
    "half a table file": lambda db: os.truncate(largest(db, "*.sst"), 1000),
    "no FORMAT": lambda db: (db.parent / "FORMAT").unlink(),
    "a corrupt FORMAT": lambda db: (db.parent / "FORMAT").write_bytes(b"\xff\0"),
    "a corrupt table file": lambda db: scramble(largest(db, "*.sst")),
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mounted(script, *arguments):
    """Run a shell script that may mount things, out of everybody else's sight."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    script = script.replace("footfall", " ".join(FOOTFALL))
    return subprocess.run([*command, script, "sh", *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module")
def sound(traffic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    footfall("run", write_log(folder / "log", traffic[:1500]), "--state", folder / "state")
    return folder / "state"


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_stays_refused_and_untouched(sound, damage, tmp_path):
    state, log = shutil.copytree(sound, tmp_path / "state"), write_log(tmp_path / "log", [line(0)])
    DAMAGE[damage](state / "db")
    before = contents(state)
    # A reader meets a corrupt block only if it needs that block.
    for command in [["run", log]] * 2 + [["rules"]] * (damage != "a corrupt table file"):
        said = footfall(*command, "--state", state, status=1).stderr
        assert said.startswith(f"Error: the state in {state}")
        assert "is damaged" in said
    assert contents(state) == before


@pytest.mark.parametrize(
    ("change", "last"),
    [
        (lambda log: log[:-100], b"13"),
        (lambda log: log[:-100] + bytes(100), b"13"),
        (lambda log: log[:-2000] + bytes(512) + log[-1488:], b"13"),
        (lambda log: log[:1024] + bytes(512) + log[1536:], None),
        (lambda log: log[:-9000] + b"rot" + log[-8997:], None),
    ],
    ids=["cut", "zeroed end", "lost sector", "lost sector early on", "corrupt"],
)
def test_a_torn_last_commit_is_dropped_and_a_corrupt_earlier_one_refused(tmp_path, change, last):
    with (tmp_path / "count").open("w") as count:
        command = [sys.executable, "-c", WRITER.replace("<< 16", "<< 20"), tmp_path / "db", "15"]
        subprocess.run(command, stdout=count)
    log = largest(tmp_path / "db", "*.log")
    log.write_bytes(change(log.read_bytes()))
    for opening in Snapshot, partial(Database, durable=True):
        with nullcontext() if last else pytest.raises(FootfallError, match="is damaged"):
            assert opening(tmp_path / "db").get(b"a") == last


def test_a_scan_does_not_end_in_silence_at_a_corrupt_block(tmp_path):
    with closing(Database(tmp_path / "db")) as database:
        database.commit({b"k%d" % n: os.urandom(100) for n in range(5000)})
    scramble(largest(tmp_path / "db", "*.sst"))
    with pytest.raises(FootfallError, match="is damaged"):
        list(Snapshot(tmp_path / "db").scan(b"k"))


@pytest.mark.slow
def test_a_reader_beside_a_busy_writer_misses_no_commit(tmp_path):
    count = tmp_path / "count"
    command = [sys.executable, "-c", WRITER]
    with (
        count.open("w") as file,
        subprocess.Popen([*command, tmp_path / "db", "8000"], stdout=file) as writer,
    ):
        readings = 0
        while writer.poll() is None or not readings:
            if committed := int(count.read_text() or 0):
                snapshot = Snapshot(tmp_path / "db")
                assert int(snapshot.get(b"a")) == len(list(snapshot.scan(b"z"))) >= committed
                readings += 1


def test_reading_changes_nothing_and_works_on_a_read_only_mount(sound):
    before, times = contents(sound), {path: path.stat().st_mtime_ns for path in sound.rglob("*")}
    rules = footfall("rules", "--state", sound)
    assert (contents(sound), {path: path.stat().st_mtime_ns for path in times}) == (before, times)
    result = mounted('mount --bind -o ro "$1" "$1" && footfall rules --state "$1"', sound)
    assert (result.stderr, result.stdout) == (rules.stderr, rules.stdout)


@pytest.mark.parametrize(
    ("full", "sentence"), [("state", "the disk of .* is full"), ("out", "No space left on device")]
)
@pytest.mark.slow
def test_a_full_disk_gets_a_sentence_and_costs_nothing(traffic, tmp_path, full, sentence):
    log = write_log(tmp_path / "log", traffic[:3000])
    script = """
        cd "$1" && mkdir "$2" && mount -t tmpfs -o size=120k none "$2" || exit
        footfall run log --state state --out out --flush && exit 3
        mount -o remount,size=50m "$2"
        footfall run log --state state --out out --flush >&2 && cat out/sessions.jsonl
    """
    result = mounted(script, tmp_path, full)
    assert "Traceback" not in result.stderr
    assert re.match(f"Error: .*{sentence}", result.stderr)
    footfall("run", log, "--out", tmp_path / "unbroken")
    assert result.stdout == (tmp_path / "unbroken" / "sessions.jsonl").read_text()


def test_a_purge_leaves_no_byte_of_what_was_deleted_or_overwritten(tmp_path):
    def holders():
        files = {path: path.read_bytes() for path in (tmp_path / "db").iterdir()}
        return {path.suffix or path.name[:8] for path, data in files.items() if secret in data}

    secret = random.Random(0).randbytes(32)  # which no compression hides
    with closing(Database(tmp_path / "db", durable=True)) as database:
        database.commit({b"a" + secret: b"", b"b": secret, b"c": b"kept"})
        database.purge()
        database.commit({b"d": secret})
        assert holders() == {".sst", ".log", "MANIFEST"}
        database.commit({b"a" + secret: None, b"b": b"new", b"d": None})
        database.purge()
        assert holders() == set()
    assert dict(Snapshot(tmp_path / "db").scan(b"")) == {b"b": b"new", b"c": b"kept"}
