"""What a large cluster may leave out, so that no single task or copy has all its traffic."""

import json
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from playwright.async_api import expect

from footfall.models.addresses import network_of
from footfall.streams.stages.base import partition_of
from tests.cluster import until
from tests.harness import footfall, write_log
from tests.streams.kafka.answers import Answers, HasCounters, global_counts, pairs_in, spans


def report_of(worker):
    return json.loads(worker.get("/v1/report"))


async def test_one_partition_teaches_and_all_are_counted(cluster, traffic, tmp_path):
    cluster.set("kafka.teaching_partitions=1")
    worker = cluster.start()
    cluster.send(log := write_log(tmp_path / "access.txt", traffic[:3000]), "--flush")
    embedded = Answers(log, tmp_path)
    sessions = await cluster.records("sessions", len(embedded.sessions))
    assert spans(sessions) == spans(embedded.sessions)

    sample = [each for each in sessions if partition_of(network_of(each["client"]), 2) == 0]
    assert 0 < pairs_in(sample).total() < pairs_in(sessions).total()
    await cluster.messages("rules-changelog", HasCounters(global_counts, pairs_in(sample)))

    clicks = pairs_in(sessions).total()
    await until(lambda: report_of(worker)["clicks"]["total"] == clicks, "everybody's clicks")
    assert "come from a sample" in report_of(worker)["warnings"][0]


async def test_a_worker_without_copies_leaves_questions_to_a_new_one(cluster, traffic, browser):
    """That one says that its archive lacks what has expired meanwhile."""
    first = await cluster.start("a").ready()
    assert first.stop() == 0
    assert footfall("export", "addresses", "--state", first.state).exit_code == 0

    lean = await cluster.start("a", flags=["--no-copies"]).ready()
    cluster.send("-", "--flush", lines=traffic[:3000])
    robot = next(v for v in await cluster.records("verdicts", 100) if v["verdict"] == "robot")
    question = f"/v1/verdict?client={robot['client']}"
    with pytest.raises(HTTPError) as refusal:
        urlopen(f"http://127.0.0.1:{lean.port}{question}")
    with refusal.value as answer:
        assert (answer.status, b"--no-copies" in answer.read()) == (503, True)
    await browser.goto(f"http://127.0.0.1:{lean.port}/")
    await expect(browser.get_by_role("status")).to_contain_text("--no-copies", timeout=60_000)
    stale = footfall("export", "addresses", "--state", lean.state, status=1)
    assert "--no-copies" in stale.output

    await cluster.messages("archive", lambda found: len(found) > 2)
    async with cluster.admin() as admin:
        archive = TopicPartition(f"{cluster.prefix}.archive", 0)
        await admin.delete_records({archive: RecordsToDelete(3)})
    new = await cluster.start("b").ready()
    await until(lambda: '"verdict":"robot"' in new.get(question), "the new one's answer")
    await until(lambda: "lacks traffic" in "".join(report_of(new)["warnings"]), "the warning")
    assert "lacks rows" in footfall("query", "--state", new.state, "SELECT 1").stderr
