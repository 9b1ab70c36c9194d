"""The procedures of docs/backup.md, by its own commands, and what a backup refuses."""

import json
import lzma
import re
import shlex
import shutil
import subprocess
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from footfall.streams.archive import writer
from footfall.streams.state import backup
from footfall.streams.state.database import Database
from tests.cluster import Broker, Cluster, until
from tests.harness import FOOTFALL, ROOT, files, footfall, line, records, write_log
from tests.releases import topics
from tests.releases.release import ON_KAFKA, RELEASES, answers, without_verdicts
from tests.streams.sources.reading import append, text_of

PAGE = (ROOT / "docs" / "backup.md").read_text()
OUT, STATE = Path("out"), Path("state")
RUN = "run", "access.log", "--state", STATE, "--out", OUT


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def carry_out(heading):
    """Run a section's commands. Gives what they print, and the last one if it would not end."""
    block = re.search(rf"^### {heading}\n[^#]*?```sh\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL)[1]
    printed = ""
    for program, *words in map(shlex.split, block.splitlines()):
        if program != "footfall":
            subprocess.run([program, *words], check=True)
        elif "--follow" in words or "--broker" in words:
            return printed, words
        else:
            printed += footfall(*words).stdout
    return printed, None


@contextmanager
def following(words):
    with subprocess.Popen([*FOOTFALL, *words], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def archived(state):
    query = "SELECT count(*) AS n FROM requests"
    return json.loads(footfall("query", "--state", state, "--json", query).stdout)[0]["n"]


def contents(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


async def test_a_run_that_is_backed_up_and_restored_ends_as_an_unbroken_one(traffic):
    lines, log = traffic[:1500], Path("access.log")
    footfall("run", write_log(Path("whole.log"), lines), "--state", "s", "--out", "o", "--flush")

    write_log(log, lines[:500])
    footfall(*RUN)
    footfall("control", "block", "203.0.113.7", "--state", STATE)
    with following([*RUN, "--follow"]):
        append(log, text_of(lines[500:750]))
        await until(lambda: archived(STATE) == 750, "a checkpoint")
        append(log, text_of(lines[750:1000]))
        carry_out("Back up")
        log.rename("access.log.1")
        write_log(log, lines[1000:])
        await until(lambda: archived(STATE) == 1500, "the rest")
    assert 750 <= archived("backups/monday") <= 1000

    with following(carry_out("Restore")[1]):
        await until(lambda: archived(STATE) == 1500, "the lines since the backup")
    footfall(*RUN, "--flush")
    assert "203.0.113.7" in footfall("control", "list", "--state", STATE).stdout
    # A followed log's clock runs on in a pause, which may bring a verdict or a rule forward.
    found, wanted = (records(out, "sessions") for out in (OUT, Path("o")))
    assert without_verdicts(found) == without_verdicts(wanted)
    assert answers(STATE)["totals"][-1] == answers(Path("s"))["totals"][-1]


@pytest.mark.parametrize(
    ("left", "kept"),
    [
        pytest.param(lambda old, new: old + new, lambda old, new: old, id="grown"),
        pytest.param(lambda old, new: new, lambda old, new: new, id="rotated"),
        pytest.param(
            lambda old, new: old[:-5], lambda old, new: old[: old.index(b"\n") + 1], id="cut"
        ),
        pytest.param(lambda old, new: b"", lambda old, new: b"", id="emptied"),
    ],
)
def test_a_restored_run_writes_the_same_records_after_whole_lines(left, kept):
    log, rejects = write_log(Path("access.log"), [line(0), "junk", "junk"]), OUT / "rejects.jsonl"
    footfall(*RUN)
    footfall("backup", "--state", STATE, "copy")
    old = rejects.read_bytes()
    append(log, text_of([line(9000), *["more junk"] * 3]))
    footfall(*RUN, "--flush")
    unbroken, new = files(OUT), rejects.read_bytes().removeprefix(old)

    rejects.write_bytes(left(old, new))
    footfall("run", log, "--state", "copy", "--out", OUT, "--flush")
    assert files(OUT) == unbroken | {rejects.name: kept(old, new) + new}


def test_files_that_go_during_a_backup_are_in_it_all_the_same(traffic):
    """Each run rewrites RocksDB's files, and here the archive's too."""

    def go_on(*options):
        start, end = next(stretches)
        append(Path("access.log"), text_of(traffic[start:end]))
        footfall(*RUN, *options)

    def copy_late(*files, copy=shutil.copyfileobj):
        if not gone:
            before = set(STATE.rglob("*"))
            go_on("--set=archive.most_bytes=1")
            gone.extend(before - set(STATE.rglob("*")))
        copy(*files)

    stretches, gone = pairwise([0, 300, 1500]), []
    Path("access.log").touch()
    with patch.object(writer, "TAIL_BYTES", 0):
        go_on()
        before = answers(STATE), archived(STATE), set(contents(STATE / "archive"))
        with patch.object(backup.shutil, "copyfileobj", copy_late):
            footfall("backup", "--state", STATE, "copy")
        footfall(*RUN)
    assert ".log" in {path.suffix for path in gone}
    assert before[2] - set(contents(STATE / "archive"))
    assert (answers(Path("copy")), archived("copy"), set(contents("copy/archive"))) == before


def test_what_cannot_be_backed_up_is_refused_and_leaves_no_state():
    def refusal(state, destination):
        return footfall("backup", "--state", state, destination, status=1).stderr

    write_log(Path("access.log"), [line(second) for second in range(50)])
    footfall(*RUN)
    assert "holds no state" in refusal(OUT, "copy")
    assert "inside the state" in refusal(STATE, STATE / "copy")
    assert "is not empty" in refusal(STATE, OUT)

    Path("mount").mkdir()
    with patch.object(backup, "_copy_others", side_effect=OSError("No space left on device")):
        assert "No space left" in refusal(STATE, "copy") + refusal(STATE, "mount")
    assert "damaged" in footfall("run", "access.log", "--state", "mount", status=1).stderr

    Database(STATE / "db").close()  # which moves the commits to a table file
    with max(STATE.glob("db/*.sst")).open("r+b") as file:
        file.write(bytes(40))
    assert "state/db is damaged" in refusal(STATE, "copy")
    assert not list(Path().glob("*copy*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)
async def test_an_upgrade_and_the_way_back(release):
    before = contents(release.unpack("state", Path()))
    Path("access.log").write_bytes(lzma.decompress(release.log.read_bytes()))
    with following(carry_out("Upgrade")[1]):
        await until(lambda: (OUT / "alerts.jsonl").exists() and records(OUT, "alerts"), "an alert")
    footfall(*RUN, "--flush")
    assert without_verdicts(records(OUT, "sessions")) == release.read("state")["sessions"]
    carry_out("Go back")
    assert contents(STATE) == before


async def test_workers_are_upgraded_restored_and_outlive_their_cluster(java, tmp_path):
    def start(words):
        given = {"kafka:9092": cluster.broker, "worker": state}
        return cluster.start("worker", flags=[given.get(word, word) for word in words[1:]]).ready()

    async def ship(count):
        total = archived(state) + count
        cluster.send(lines=[line(second, client="198.51.100.9") for second in range(count)])
        await until(lambda: archived(state) == total, f"{total} requests")
        return total

    release = RELEASES[-1]
    stored, state = release.read("worker"), release.unpack("worker", tmp_path)
    before = contents(state)
    with (
        Broker(tmp_path / "kafka") as broker,
        closing(Cluster(broker.address, tmp_path)) as cluster,
    ):
        cluster.prefix, cluster.options = topics.PREFIX, []
        cluster.set(*ON_KAFKA, "kafka.checkpoint_interval=0.3", "http.token=secret")
        cluster.set("archive.retention_days=999")  # `ship` is months ahead of the release's lines
        await topics.restore(cluster, stored["topics"])
        worker = await start(carry_out("Upgrade the workers")[1])
        cluster.send("-", "--flush", lines=stored["unsent"])
        sessions = await cluster.records("sessions", len(stored["sessions"]))
        assert without_verdicts(sessions) == stored["sessions"]
        assert contents("backups/old-worker") == before

        def has_every_session():
            query = "SELECT id FROM sessions"
            ids = json.loads(footfall("query", "--state", state, "--json", query).stdout)
            return {"id": max(sessions, key=lambda each: each["start"])["id"]} in ids

        await until(has_every_session, "the archive")
        url = "--url", f"http://127.0.0.1:{worker.port}", "--set=http.token=secret"
        footfall("control", "block", "203.0.113.7", *url)
        expired = (await cluster.messages("archive"))[0].offset + 3
        carry_out("Back up a worker")
        total = await ship(10)
        assert worker.stop() == 0
        shutil.rmtree(state)
        admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
        await admin.start()
        await admin.delete_records(
            {TopicPartition("footfall.archive", 0): RecordsToDelete(expired)}
        )
        await admin.close()
        worker = await start(carry_out("Restore a worker")[1])
        await until(lambda: archived(state) == total, "the rows since the backup")
        assert "lacks rows" not in worker.log.read_text()

        assert worker.stop() == 0
        cluster.set("kafka.prefix=anew")  # to a worker, a new cluster is topics that are empty
        printed, words = carry_out("If the cluster is lost")
        assert "203.0.113.7" in printed
        await start(words)
        assert await ship(5) == total + 5
