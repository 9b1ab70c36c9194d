import asyncio
import json
import time
from random import Random

import psutil
import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from footfall.models.robots.model import FuzzyRule, RobotModel
from footfall.streams.model_store import save_model
from footfall.tools.synthetic.generator import Mix, generate
from tests import hostile, seekers
from tests.cluster import PATIENCE, until
from tests.harness import BROWSER, MIDNIGHT, footfall, line, time_of


async def test_poison_becomes_a_reject_costs_no_neighbour_and_is_counted(cluster):
    worker = await cluster.start().ready()
    assert not psutil.Process(worker.process.pid).children()
    poison = [Random(1).randbytes(200).replace(b"\n", b""), b"", b"x" * 900_000]
    for second, (codec, value) in enumerate(
        zip(["gzip", "snappy", "lz4", "zstd"], [*poison, b"{"], strict=True)
    ):
        good = line(second).encode()
        await cluster.produce([(0, good), (0, value), (0, good)], compression_type=codec)
    cluster.flush()
    (session,) = await cluster.records("sessions", 1)
    assert session["requests"] == 8
    rejects = await cluster.records("rejects", 4)
    reasons = sorted(reject["reason"] for reject in rejects)
    assert reasons == ["empty", "format", "format", "too_long"]

    await until(lambda: "footfall_lines_total 12.0" in worker.get("/metrics"), "the count")
    page = worker.get("/metrics")
    assert 'footfall_rejects_total{reason="format"} 2.0' in page
    for stage in "intake", "visitors", "rules", "training", "traffic", "site":
        assert f'footfall_consumer_lag_messages{{stage="{stage}"}}' in page

    group = {"bootstrap_servers": cluster.broker, "group_id": f"{cluster.prefix}-intake"}
    async with AIOKafkaConsumer(**group) as onlooker:
        raw = TopicPartition(f"{cluster.prefix}.raw", 0)
        async with asyncio.timeout(PATIENCE):
            while await onlooker.committed(raw) < 12:
                await asyncio.sleep(0.2)


async def test_one_topic_takes_mixed_forms_and_a_format_given_only_to_send(cluster):
    cluster.start()
    request = {"remote_addr": "192.0.2.1", "request": "GET / HTTP/1.1", "status": 200}
    error = "2025/06/01 00:00:01 [error] 7#7: *1 open() failed"
    mixed = [
        error,
        line(0),
        f"<190>Jun  1 00:00:01 web1 nginx: {line(1)}",
        f"2025-06-01T00:00:02.1Z stdout F {line(2)}",
        json.dumps({"log": f"{line(3)}\n", "stream": "stdout"}),
        json.dumps(request | {"msec": MIDNIGHT + 4, "http_user_agent": BROWSER}),
    ]
    await cluster.produce([(0, text.encode()) for text in mixed])
    form = "$msec|$remote_addr|$request|$status|$http_referer|$http_user_agent"
    piped = f"{MIDNIGHT + 5}.000|192.0.2.1|GET / HTTP/1.1|200|-|{BROWSER}"
    cluster.send("-", "--format", form, "--flush", lines=[piped])
    [session] = await cluster.records("sessions", 1)
    assert session["requests"] == 6
    assert [reject["text"] for reject in await cluster.records("rejects", 1)] == [error]


async def test_a_quiet_topic_closes_sessions_and_old_lines_are_still_taken(cluster):
    cluster.set("sessions.timeout=3", "sessions.lateness=1")
    worker = await cluster.start().ready()
    now = int(time.time()) - MIDNIGHT
    cluster.send(lines=[line(now - 1), line(now)])
    await cluster.records("sessions", 1)

    cluster.send(lines=[line(now - 3600 + second, client="192.0.2.9") for second in range(3600)])
    sessions = await cluster.records("sessions", 2)
    assert sorted(session["requests"] for session in sessions) == [2, 3600]

    await until(lambda: "footfall_lines_total 3602.0" in worker.get("/metrics"), "the metrics")
    assert worker.stop() == 0


async def test_the_rule_book_and_a_retrained_model_reach_the_visitors(cluster, tmp_path):
    clueless = RobotModel(version="clueless", features=(), rules=(FuzzyRule((), (), (), 0.5),))
    save_model(clueless, tmp_path / "model.json")
    cluster.set("robots.retrain=true", "robots.iterations=1", "rules.refresh=1")
    cluster.set(f"robots.model={tmp_path / 'model.json'}")
    worker = cluster.start()
    people = list(generate(hours=28, mix=Mix(people=6, crawlers=0, scrapers=0, spike_robots=0)))
    start = time_of(people[0])
    robots = [line(start + 400 * n, "/", f"203.0.{n}.1", "curl/8.5.0") for n in range(240)]
    traffic = sorted(people + robots, key=time_of)
    cluster.send(lines=traffic)
    await cluster.messages("rulebook", lambda found: len(found) > 100)

    for number in range(200):
        client, second = f"198.51.{number}.7", time_of(traffic[-1]) + 10 * number
        cluster.send(lines=hostile.reader(second, client, "/", "/guides/"))
        if {each["model"] for each in await cluster.records("verdicts")} > {clueless.version}:
            break
    else:
        pytest.fail("no verdict came from a retrained model")
    assert any(each["next"][0]["after"] == ["/"] for each in await cluster.records("predictions"))
    assert worker.stop() == 0
    assert json.loads(footfall("rules", "--state", worker.state, "/", "--json").stdout)


async def test_links_to_add_are_published_and_kept(cluster):
    cluster.set("links.interval=1", "ants.seconds=120")
    worker = cluster.start()
    cluster.send("-", "--flush", lines=list(seekers.traffic()))
    found = await cluster.messages(
        "links", lambda found: found and b'"backtracks":3' in found[-1].value
    )
    suggestion = json.loads(found[-1].value)
    assert (suggestion["target"], suggestion["expected"]) == (seekers.TARGET, seekers.EXPECTED)
    assert worker.stop() == 0
    assert seekers.TARGET in footfall("links", "--state", worker.state).stdout


@pytest.mark.parametrize("address", ["localhost", "localhost:port", "a:1,"])
def test_a_broker_needs_its_port(address, tmp_path):
    result = footfall("worker", "--broker", address, "--state", tmp_path, status=2)
    assert "is not HOST:PORT" in result.output


async def test_with_a_privacy_key_only_the_raw_topic_holds_addresses(cluster):
    cluster.set(f"privacy.key={'k' * 16}")
    worker = cluster.start()
    views = [line(n, client=f"198.51.100.{n % 3}") for n in range(30)]
    cluster.send("-", "--flush", lines=[*views, "198.51.100.7 is no request"])
    await cluster.records("sessions", 3)
    await cluster.records("rejects", 1)
    await cluster.messages("site-changelog", lambda found: any(b"roster" in m.key for m in found))
    assert worker.stop() == 0

    async def holds_addresses(name):
        return any(b"198.51." in b"%r %r" % (m.key, m.value) for m in await cluster.messages(name))

    names = await cluster.ensure_topics()
    assert [name for name in names if await holds_addresses(name)] == ["raw"]


async def test_a_task_that_has_moved_answers_only_from_its_new_directory(cluster):
    workers = [await cluster.start(name).ready() for name in "ab"]

    def has(worker, task):
        return (worker.state / task).exists()

    tasks = [*(f"visitors-{number}" for number in range(2)), "rules-0", "training-0"]
    await until(lambda: any(has(workers[1], task) for task in tasks), "a task for the second")
    await until(lambda: all(sum(has(w, task) for w in workers) == 1 for task in tasks), "handover")
    other = next(worker for worker in workers if not has(worker, "rules-0"))
    assert "another worker" in footfall("rules", "--state", other.state, status=1).output

    assert workers[1].stop() == 0
    await until(lambda: all(has(workers[0], task) for task in tasks), "the tasks' return")
    assert not list(workers[0].state.glob("visitors-*.shelved"))


async def test_a_stages_error_ends_the_worker_without_a_traceback(cluster, tmp_path):
    cluster.set(f"links.site={tmp_path / 'absent.csv'}")
    worker = cluster.start()
    assert await until(worker.process.poll, "the end") == 1
    assert "absent.csv" in (said := worker.log.read_text())
    assert "Traceback" not in said
