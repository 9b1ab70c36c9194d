"""Shippers that lag, pause or have the wrong date, and lines that expire."""

import asyncio
import os
import signal

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from footfall.models.request import LARGEST_SIZE
from tests.cluster import until
from tests.harness import line

YEAR = 365 * 24 * 3600


def shipped(partition, *span):
    lines = (line(second, f"/{second}", f"192.0.2.{partition}") for second in range(*span))
    return [(partition, text.encode()) for text in lines]


def sharing(*span):
    return [(0, value) for _, value in shipped(9, *span)]


async def counted(worker, name, count):
    await until(lambda: f"footfall_{name}_total {count}.0" in (worker.get("/metrics") or ""), name)


async def test_shippers_that_are_ten_minutes_behind_may_pause(cluster):
    """One has a partition to itself, and the other shares the quick one's."""
    cluster.set("kafka.partitions=3", 'outputs.records=["sessions"]')
    await cluster.produce(sharing(100) + shipped(0, 670, 700) + sharing(100, 101) + shipped(1, 100))
    worker = await cluster.start().ready()
    await counted(worker, "lines", 231)
    worker.process.send_signal(signal.SIGHUP)
    for second in range(700, 705):
        await cluster.produce(shipped(0, second, second + 1))
        await asyncio.sleep(1)
    await cluster.produce(shipped(1, 100, 200) + sharing(101, 150))
    cluster.flush()
    assert sorted(each["requests"] for each in await cluster.records("sessions", 3)) == [
        35,
        150,
        200,
    ]
    await counted(worker, "late_lines", 0)
    assert not await cluster.records("verdicts")


async def test_a_shipper_in_the_future_and_absurd_sizes_hold_nothing_up(cluster):
    cluster.set("sessions.timeout=60", "sessions.lateness=4", "kafka.idle_timeout=1")
    worker = await cluster.start().ready()
    absurd = line(0, client="192.0.2.7").replace(" 200 100", f" 200 {'9' * 18}").encode()
    await cluster.produce(shipped(1, 50 * YEAR, 50 * YEAR + 200))
    await counted(worker, "lines", 200)
    await cluster.produce([(0, absurd)] * 19 + shipped(0, 200))
    [session] = await cluster.records("sessions", 1)
    assert (session["client"], session["bytes"]) == ("192.0.2.7", 19 * LARGEST_SIZE)
    await counted(worker, "late_lines", 0)
    assert worker.log.read_text().count("in the future") == 1


async def test_lines_that_expire_unread_are_counted_and_logged(cluster):
    cluster.set("kafka.session_timeout=30")
    worker = await cluster.start().ready()

    async def expire(*ends):
        raw = f"{cluster.prefix}.raw"
        async with cluster.admin() as admin:
            await admin.delete_records(
                {TopicPartition(raw, n): RecordsToDelete(end) for n, end in enumerate(ends)}
            )

    await cluster.produce(shipped(0, 10))
    await counted(worker, "lines", 10)
    os.killpg(worker.process.pid, signal.SIGSTOP)
    await asyncio.sleep(2)  # until its last fetch has come back empty
    await cluster.produce(shipped(0, 10, 30) + shipped(1, 7))
    await expire(25, 7)
    os.killpg(worker.process.pid, signal.SIGCONT)
    await counted(worker, "expired_messages", 15 + 7)
    await counted(worker, "lines", 15)
    assert ".raw/0: 15 messages expired before they were read" in worker.log.read_text()

    assert worker.stop() == 0
    await cluster.produce(shipped(0, 30, 34))
    await expire(34, 7)
    await counted(cluster.start(), "expired_messages", 4)
