import asyncio

import psutil
from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.cluster import PATIENCE, until
from tests.harness import line


def aide_of(worker):
    [aide] = psutil.Process(worker.process.pid).children()
    return aide


async def test_its_death_ends_the_worker_with_a_clear_error(cluster):
    worker = await cluster.start().ready()
    aide_of(worker).kill()
    assert await until(worker.process.poll, "the end") == 1
    assert "the worker's second process ended with status -9" in worker.log.read_text()


async def test_a_frozen_one_is_not_ready_and_a_stop_without_it_says_so(cluster):
    worker = await cluster.start().ready()
    (aide := aide_of(worker)).suspend()
    try:
        await until(lambda: not worker.get("/readyz"), "unreadiness")
        worker.process.terminate()
    finally:
        aide.kill()
    await until(lambda: worker.process.poll() is not None, "the end")
    assert "second process" in worker.log.read_text()


async def test_it_does_not_outlive_a_killed_worker(cluster):
    worker = await cluster.start().ready()
    aide = aide_of(worker)
    worker.process.kill()
    await until(lambda: not aide.is_running() or aide.status() == psutil.STATUS_ZOMBIE, "its end")


async def test_its_error_is_the_workers(cluster, tmp_path):
    cluster.set(f"links.site={tmp_path / 'absent.csv'}")
    worker = cluster.start()
    assert await until(worker.process.poll, "the end") == 1
    assert "absent.csv" in (said := worker.log.read_text())
    assert "Traceback" not in said


async def test_the_worker_shows_its_counts_and_the_group_its_offset(cluster):
    worker = await cluster.start().ready()
    for text in line(0), line(1), "no request":
        await cluster.produce([(0, text.encode())])
    await until(lambda: "footfall_lines_total 3.0" in worker.get("/metrics"), "the count")
    page = worker.get("/metrics")
    assert 'footfall_rejects_total{reason="format"} 1.0' in page
    for stage in "intake", "visitors", "rules", "training", "traffic", "site":
        assert f'footfall_consumer_lag_messages{{stage="{stage}"}}' in page

    group = {"bootstrap_servers": cluster.broker, "group_id": f"{cluster.prefix}-intake"}
    async with AIOKafkaConsumer(**group) as onlooker:
        raw = TopicPartition(f"{cluster.prefix}.raw", 0)
        async with asyncio.timeout(PATIENCE):
            while await onlooker.committed(raw) != 3:
                await asyncio.sleep(0.2)
