"""Whatever befalls the workers, they end with the embedded runner's sessions and counters.

FAULT_SEEDS=N runs the long set: N seeds on the laboratory's log, with a broker's restart among
the faults, and a kill at each step of every stage's checkpoint.
"""

import asyncio
import gzip
import json
import os
import shutil
import signal
import sys
from contextlib import closing
from itertools import pairwise, product
from random import Random

import pytest

from tests.cluster import TIMELESS, Broker, Cluster, until
from tests.harness import footfall, records, write_log
from tests.streams.kafka.answers import Answers, assert_same_spans

SEEDS = int(os.environ.get("FAULT_SEEDS", "0"))
STAGES = ["intake", "visitors", "rules"]
STEPS = ["_deliver_outputs", "_write_transaction", "_commit_transaction", "_apply_locally"]


@pytest.fixture(scope="module")
def lab(real_logs):
    return gzip.decompress((real_logs / "lab-2021.log.gz").read_bytes()).decode().splitlines()


@pytest.fixture(scope="module")
def lines(request):
    return request.getfixturevalue("lab") if SEEDS else request.getfixturevalue("traffic")[:3000]


@pytest.fixture(scope="module")
def answers(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    return Answers(write_log(folder / "access.log", lines), folder)


@pytest.fixture
def cluster(cluster):
    if SEEDS:
        cluster.set("kafka.partitions=4")
    return cluster


def stretches(lines, count):
    edges = [len(lines) * number // count for number in range(count + 1)]
    return (lines[start:end] for start, end in pairwise(edges))


async def scatter(cluster, lines, dice):
    """Without keys, a few lines to a message, as shippers send them."""
    messages = ["\n".join(lines[at : at + 5]).encode() for at in range(0, len(lines), 5)]
    count = (await cluster.ensure_topics(["raw"]))["raw"]
    await cluster.produce([(dice.randrange(count), message) for message in messages])


@pytest.mark.long
async def test_two_workers_agree_with_the_embedded_runner_on_a_real_log(cluster, lab, tmp_path):
    log = write_log(tmp_path / "lab.txt", lab[:25_000])
    workers = cluster.start("a"), cluster.start("b")
    answers = Answers(log, tmp_path)
    for worker in workers:
        await worker.ready()
    cluster.send(log)
    await answers.check(cluster)


@pytest.mark.long
async def test_a_backlog_spread_over_partitions_without_keys(cluster, lines, answers):
    await scatter(cluster, lines, Random(1))
    cluster.start("a"), cluster.start("b")
    await answers.check(cluster)


@pytest.mark.parametrize("how", ["rebalance", pytest.param("silently", marks=pytest.mark.long)])
async def test_a_fetch_that_is_dropped_before_the_first_checkpoint(cluster, lines, answers, how):
    mark = cluster.folder / "dropped"
    cluster.send(lines=lines)
    cluster.start("a", [sys.executable, "-m", "tests.streams.kafka.dropping", how, mark])
    await answers.check(cluster)
    assert mark.exists()
    assert ("missed a message" in cluster.logs()) == (how == "silently")


async def test_batches_that_are_missed_only_after_a_checkpoint(cluster, lines, answers):
    mark = cluster.folder / "dropped"
    cluster.send(lines=lines)
    cluster.start("a", [sys.executable, "-m", "tests.streams.kafka.overlooking", mark])
    await answers.check(cluster)
    assert mark.exists()
    assert "visitors-0 missed a message" in cluster.logs()


async def test_a_kill_at_each_step_of_a_checkpoint(cluster, lines, answers):
    kills = list(
        product(STAGES, STEPS) if SEEDS else zip([*STAGES, "visitors"], STEPS, strict=True)
    )
    parts = stretches(lines, len(kills) + 1)
    for stage, step in kills:
        cluster.send(lines=next(parts))
        doomed = cluster.start(
            "a", [sys.executable, "-m", "tests.streams.kafka.crashing", stage, step]
        )
        assert await until(doomed.process.poll, "the kill") == -signal.SIGKILL, cluster.logs()
        await cluster.evict_workers()
    cluster.send(lines=next(parts))
    cluster.start("a")
    await answers.check(cluster)


def opened(worker):
    return worker.log.read_text().count("running visitors-")


class Faults:
    """Two workers, and what may befall either while the lines come in."""

    def __init__(self, cluster, lines, seed):
        self._cluster, self._lines, self._dice = cluster, lines, Random(seed)
        self._workers = {name: cluster.start(name) for name in "ab"}

    async def inflict(self, *faults):
        """In a random order, each at a random moment after some lines."""
        cluster, dice = self._cluster, self._dice
        self._parts = stretches(self._lines, len(faults) + 3)
        for fault in dice.sample(faults, len(faults)):
            for worker in self._workers.values():
                await worker.ready()
            await scatter(cluster, next(self._parts), dice)
            await asyncio.sleep(dice.random())
            await fault(dice.choice("ab"))
        for part in self._parts:
            await scatter(cluster, part, dice)

    async def kill(self, name):
        self._workers[name].stop(signal.SIGKILL)
        self._workers[name] = self._cluster.start(name)

    async def lose_the_state(self, name):
        self._workers[name].stop(signal.SIGKILL)
        shutil.rmtree(self._workers[name].state)
        self._workers[name] = self._cluster.start(name)

    async def leave_and_join(self, name):
        assert self._workers[name].stop() == 0, self._cluster.logs()
        self._cluster.send(lines=next(self._parts))
        self._workers[name] = self._cluster.start(name)

    async def pause(self, name):
        count = (await self._cluster.ensure_topics())["requests"]
        paused, other = self._workers[name], self._workers["b" if name == "a" else "a"]
        own, others = opened(paused), opened(other)
        os.killpg(paused.process.pid, signal.SIGSTOP)
        self._cluster.send(lines=next(self._parts))
        await until(lambda: opened(other) >= others + count, "a takeover")
        os.killpg(paused.process.pid, signal.SIGCONT)
        # It still calls itself ready, but restarts, and would refuse to if the broker were away.
        await until(lambda: opened(paused) > own, "its return")


async def test_one_fault_after_another(cluster, lines, answers):
    faults = Faults(cluster, lines, seed=0)
    await faults.inflict(faults.lose_the_state, faults.leave_and_join, faults.pause)
    await answers.check(cluster)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(SEEDS or 1))
async def test_every_fault_and_a_restart_of_the_broker(java, lines, answers, tmp_path, seed):
    async def restart(_):
        broker.stop()
        broker.start()

    with (
        Broker(tmp_path / "kafka") as broker,
        closing(Cluster(broker.address, tmp_path)) as cluster,
    ):
        cluster.set("kafka.partitions=4")
        faults = Faults(cluster, lines, seed)
        await faults.inflict(
            faults.kill, faults.lose_the_state, faults.leave_and_join, faults.pause, restart
        )
        await answers.check(cluster)


@pytest.mark.long
async def test_kills_with_the_default_settings_lose_and_repeat_no_request(cluster, lines, tmp_path):
    """Retraining, fragments and decay are on, so only counts can be compared."""
    cluster.options = [each for each in cluster.options if each[len("--set=") :] not in TIMELESS]
    cluster.set("archive.retention_days=365")  # the log spans months
    dice, workers = Random(2), {name: cluster.start(name) for name in "ab"}
    footfall("run", write_log(tmp_path / "access.txt", lines), "--out", tmp_path)
    expected = records(tmp_path, "sessions")
    for name, part in zip("ab", stretches(lines, 2), strict=True):
        await workers[name].ready()
        await scatter(cluster, part, dice)
        await asyncio.sleep(1 + dice.random())
        workers[name].stop(signal.SIGKILL)
        workers[name] = cluster.start(name)
    cluster.flush()
    assert_same_spans(await cluster.records("sessions", len(expected)), expected)

    def archives_agree():
        reports = (json.loads(each.get("/v1/report") or "null") for each in workers.values())
        counted = [
            [sum(row[name] for row in report["parties"][:-1]) for name in ("requests", "sessions")]
            for report in filter(None, reports)
        ]
        return counted == [[sum(each["requests"] for each in expected), len(expected)]] * 2

    await until(archives_agree, "each worker's archive")
    asked = footfall("query", "--state", cluster.folder / "a", "SELECT count(*) n FROM sessions")
    assert asked.stdout == f"n\n{len(expected)}\n"


async def test_a_worker_starts_although_its_threads_stall(cluster):
    worker = await cluster.start(
        "a", [sys.executable, "-m", "tests.streams.kafka.preempted"]
    ).ready()
    assert worker.stop() == 0
