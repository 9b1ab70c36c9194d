from footfall.streams.kafka.admission import client_id
from tests.cluster import PATIENCE, until
from tests.harness import configured, line

KEY = f"privacy.key={'k' * 16}"


def test_only_settings_that_shape_the_results_are_in_the_client_id():
    harmless = "rules.top=9", "http.token=t", "sessions.lateness=600", "sessions.timeout=1800"
    assert client_id(configured(*harmless)) == "footfall"
    shaping = [
        KEY,
        KEY + "k",
        "sessions.timeout=60",
        'pages.exclude=["/a"]',
        "sessions.by_user=true",
    ]
    ids = {client_id(configured(each)) for each in shaping}
    assert len(ids - {"footfall"}) == len(shaping)
    assert "kkkk" not in str(ids)


async def test_a_worker_without_the_clusters_key_is_refused_before_it_reads_a_line(cluster):
    usual = cluster.options.copy()
    cluster.set(KEY)
    first = await cluster.start("a").ready()
    cluster.options = usual
    second = cluster.start("b")
    cluster.send("-", "--flush", lines=[line(n, client=f"198.51.{n}.1") for n in range(30)])
    assert second.process.wait(PATIENCE) == 1
    assert "Error: privacy.key is set otherwise here than on the worker" in second.log.read_text()
    assert all(each["client"].endswith(".hashed") for each in await cluster.records("sessions", 30))

    assert first.stop() == 0
    cluster.send(lines=[line(99, client="198.51.99.1")])
    assert cluster.start("b").process.wait(PATIENCE) == 1
    assert "another privacy.key" in second.log.read_text()
    assert not any(b"198.51." in message.value for message in await cluster.messages("requests"))


async def test_of_two_that_start_together_and_differ_one_is_refused(cluster):
    workers = [cluster.start("a")]
    cluster.set("sessions.timeout=60")
    workers.append(cluster.start("b"))
    [refused] = await until(lambda: [w for w in workers if w.process.poll() == 1], "a refusal")
    assert "Error: sessions.timeout is set otherwise" in refused.log.read_text()
    workers.remove(refused)
    await workers[0].ready()


def test_a_session_timeout_that_the_brokers_refuse_is_named(cluster):
    cluster.set("kafka.session_timeout=2000")
    worker = cluster.start()
    assert worker.process.wait(PATIENCE) == 1
    assert "Error: the brokers refuse kafka.session_timeout = 2000" in worker.log.read_text()
