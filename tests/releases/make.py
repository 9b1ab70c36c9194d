"""Make the fixtures of a release, from synthetic traffic. Needs Java and Maven for the broker.

Run it from this checkout with the Python that has the release installed:

    git worktree add ../release COMMIT && uv sync --project ../release
    ../release/.venv/bin/python -m tests.releases.make tests/releases/COMMIT
"""

import asyncio
import lzma
import shutil
import sys
import tarfile
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.streams.kafka.task import Task
from footfall.tools.cli import main
from footfall.tools.synthetic.generator import START, Mix, generate
from tests import bursts, seekers
from tests.cluster import Broker, Cluster
from tests.harness import BROWSER, MIDNIGHT, footfall, line, records, time_of, write_log
from tests.releases import layout, surface, topics
from tests.releases.release import KEY, ON_KAFKA, Release, answers, without_verdicts

HOUR = 3600
FIRST = START - MIDNIGHT
# A model is retrained after a day and adopted twelve hours later. The swarm is still going.
STOP = FIRST + 38 * HOUR + 480
SCANNER = "203.0.113.9"
# A cluster's dump holds the history of every changelog, so it gets only the last hours.
CLUSTER_START = STOP - 3 * HOUR
LEARNERS = "rules training site traffic"


def traffic():
    lines = [
        *generate(1, 40, Mix(people=10, crawlers=2, scrapers=1, spike_robots=0)),
        # Retraining wants robots from many networks.
        *(line(FIRST + 400 * n, "/", f"198.51.{n}.4", bursts.CRAWLER) for n in range(200)),
        *(hit.line() for hit in seekers.seekers(30)),
        *bursts.swarm(STOP - 3 * HOUR + 60, rate=4),
        *(line(STOP - 2 * HOUR, path, SCANNER, status=404) for path in ("/.env", "/.git/config")),
        *(line(STOP - HOUR + n, f"/s/{n}", f"203.0.{n}.7", f"{BROWSER} S") for n in range(250)),
        *bursts.swarm(STOP - 480, seconds=900),
    ]
    return sorted(lines, key=time_of)


def make_model(release):
    """Of so little traffic that retraining does better."""
    log = write_log(Path("short.log"), generate(2, 9, Mix(spike_robots=0)))
    footfall("train", log, "--out", release.model, "--set=robots.iterations=1")


def make_states(release, lines):
    head = [text for text in lines if time_of(text) < STOP]
    head.insert(10, "a line that is no request")
    whole = [*head, *lines[len(head) - 1 :]]
    release.log.write_bytes(lzma.compress("".join(f"{text}\n" for text in whole).encode()))
    for name, settings in ("state", []), ("private", [KEY]):
        options = [f"--set={each}" for each in (f"robots.model={release.model}", *settings)]
        footfall("run", write_log(Path("access.log"), whole), "--out", "unbroken", *options)
        log = write_log(Path("access.log"), head)
        footfall("run", log, "--state", name, "--out", f"{name}-out", *options)
        written = {each["id"] for each in records(Path(f"{name}-out"), "sessions")}
        rest = [each for each in records(Path("unbroken"), "sessions") if each["id"] not in written]
        pack(Path(name), release)
        expected = {"sessions": without_verdicts(rest), "answers": answers(Path(name), *settings)}
        release.write(name, expected)


async def make_cluster(release, lines):
    """Stage after stage stops taking messages, which leaves some in flight on every topic."""
    lines = [text for text in lines if time_of(text) >= CLUSTER_START]
    footfall("run", write_log(Path("cluster.log"), lines), "--out", "unbroken")
    ends = [sum(time_of(text) < STOP + at for text in lines) for at in (0, 120, 240, 300)]
    stalled = Path("stalled").absolute()
    stalled.touch()
    with (
        Broker(Path("kafka").absolute()) as broker,
        closing(Cluster(broker.address, Path.cwd())) as cluster,
    ):
        cluster.prefix, cluster.options = topics.PREFIX, []
        cluster.set(*ON_KAFKA)
        command = [sys.executable, "-m", "tests.releases.make", "--stalling", stalled]
        worker = await cluster.start("worker", command).ready()
        for start, end, stages in zip(
            [0, *ends], ends, ["", LEARNERS, f"{LEARNERS} visitors"], strict=False
        ):
            stalled.write_text(stages)
            cluster.send(lines=lines[start:end])
            await asyncio.sleep(8)
        assert worker.stop() == 0
        cluster.send(lines=lines[ends[2] : ends[3]])
        dump = await topics.dump(cluster)
    pack(worker.state, release)
    release.write(
        "worker",
        {
            "topics": dump,
            "unsent": lines[ends[3] :],
            "sessions": without_verdicts(records(Path("unbroken"), "sessions")),
            "answers": answers(worker.state),
        },
    )


def stall(file):
    """Keep the stages that the file names from taking messages."""
    receive = Task.receive

    async def unless_stalled(task, message):
        if task.node.name not in file.read_text().split():
            await receive(task, message)

    Task.receive = unless_stalled


def pack(state, release):
    """RocksDB's own LOG files hold no state, and name the machine's paths."""
    with tarfile.open(release.folder / f"{state.name}.tar.xz", "w:xz") as archive:
        archive.add(state, state.name, filter=lambda each: None if "/LOG" in each.name else each)


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    release, lines = Release(folder.absolute()), traffic()
    with TemporaryDirectory() as scratch, chdir(scratch):
        make_model(release)
        make_states(release, lines)
        asyncio.run(make_cluster(release, lines))
        for name, describe in ("surface", surface.describe), ("layout", layout.describe):
            Path(name).mkdir()
            write_log(release.folder / f"{name}.txt", sorted(set(describe(release, Path(name)))))


if __name__ == "__main__":
    if sys.argv[1] == "--stalling":
        stall(Path(sys.argv[2]))
        main(sys.argv[3:])
    make(Path(sys.argv[1]))
