"""Whatever befalls the workers, they end with the embedded runner's sessions and counters.

FAULT_SEEDS=N runs the long set: N seeds on the laboratory's log, and a kill at each step of every
stage's checkpoint.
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
    return request.getfixturevalue("lab") if SEEDS else request.getfixturevalue("traffic")[:6000]


@pytest.fixture(scope="module")
def answers(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    return Answers(write_log(folder / "access.log", lines), folder)


def stretches(lines, count):
    edges = [len(lines) * number // count for number in range(count + 1)]
    return (lines[start:end] for start, end in pairwise(edges))


async def scatter(cluster, lines, dice):
    """Without keys, a few lines to a message, as shippers send them."""
    messages = ["\n".join(lines[at : at + 5]).encode() for at in range(0, len(lines), 5)]
    await cluster.produce([(dice.randrange(4), message) for message in messages])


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


@pytest.mark.parametrize("how", ["rebalance", "silently"])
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
    cluster.send(lines=next(parts))
    cluster.start("a")
    await answers.check(cluster)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
async def test_one_fault_after_another(java, lines, answers, tmp_path, seed):
    dice, broker = Random(seed), Broker(tmp_path / "kafka").start()
    try:
        with closing(Cluster(broker.address, tmp_path)) as cluster:
            workers = {name: cluster.start(name) for name in "ab"}

            async def kill(name):
                workers[name].stop(signal.SIGKILL)
                workers[name] = cluster.start(name)

            async def lose_the_state(name):
                workers[name].stop(signal.SIGKILL)
                shutil.rmtree(workers[name].state)
                workers[name] = cluster.start(name)

            async def leave_and_join(name):
                assert workers[name].stop() == 0, cluster.logs()
                cluster.send(lines=next(parts))
                workers[name] = cluster.start(name)

            async def pause(name):
                os.killpg(workers[name].process.pid, signal.SIGSTOP)
                cluster.send(lines=next(parts))
                other = workers["b" if name == "a" else "a"].log
                before = other.read_text().count("running visitors-")
                await until(
                    lambda: other.read_text().count("running visitors-") >= before + 4, "a takeover"
                )
                os.killpg(workers[name].process.pid, signal.SIGCONT)

            async def restart_the_broker(_):
                broker.stop()
                broker.start()

            faults = [kill, lose_the_state, leave_and_join, pause, restart_the_broker]
            dice.shuffle(faults)
            parts = stretches(lines, len(faults) + 3)
            for fault in faults:
                for worker in workers.values():
                    await worker.ready()
                await scatter(cluster, next(parts), dice)
                await asyncio.sleep(dice.random())
                await fault(dice.choice("ab"))
            await scatter(cluster, next(parts), dice)
            await answers.check(cluster)
    finally:
        broker.stop()


@pytest.mark.long
async def test_kills_with_the_default_settings_lose_and_repeat_no_request(cluster, lines, tmp_path):
    """Retraining, fragments and decay are on, so only counts can be compared."""
    cluster.options = [each for each in cluster.options if each[len("--set=") :] not in TIMELESS]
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
