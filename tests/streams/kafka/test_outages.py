import signal
import subprocess
from contextlib import closing
from logging import makeLogRecord
from unittest.mock import patch

from aiokafka.admin import NewPartitions

from footfall.streams.kafka import outages
from tests.cluster import PATIENCE, Broker, Cluster, footfall_with, until
from tests.harness import FOOTFALL, line

# It looks for new partitions and for the broker more often.
ALERT = footfall_with(raw="METADATA_SECONDS = 1", outages="PAUSE_SECONDS = 0.3")


def test_an_outage_is_told_at_its_start_and_end_and_rarely_between():
    said = []
    outage = outages.Outage("kafka:9092", "waiting", said.append)
    with patch.object(outages.time, "monotonic") as clock:
        for clock.return_value in range(1005, 1700):
            outage.note_silence(since=1000)
        outage.note_answer()
        outage.note_answer()
    assert [text.removeprefix("Kafka at kafka:9092 ") for text in said] == [
        *(f"has not answered for {seconds} s; waiting" for seconds in (5, 305, 605)),
        "is back after 699 s",
    ]


def test_the_probes_that_make_an_outage_take_under_15_seconds():
    assert outages.LOST_PROBES * (outages.PAUSE_SECONDS + outages.PROBE_SECONDS) < 15


async def test_a_hung_broker_a_killed_one_and_a_new_partition_lose_no_line(java, tmp_path):
    def ship(start):
        send.stdin.writelines(f"{line(second)}\n" for second in range(start, start + 100))
        send.stdin.flush()

    async def counted(count):
        await until(lambda: f"lines_total {count}.0" in (worker.get("/metrics") or ""), "lines")

    said = tmp_path / "send.log"
    with (
        Broker(tmp_path / "kafka") as broker,
        closing(Cluster(broker.address, tmp_path)) as cluster,
        said.open("w") as errors,
    ):
        worker = await cluster.start(command=ALERT).ready()
        command = [*FOOTFALL, "send", "-", "--flush", "--broker", broker.address, *cluster.options]
        send = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors, text=True)
        try:
            ship(0)
            await counted(100)

            async with cluster.admin() as admin:
                await admin.create_partitions({f"{cluster.prefix}.raw": NewPartitions(3)})
            await cluster.produce([(2, line(100).encode())])
            await counted(101)  # a worker that had started again would count from 0
            await worker.ready()

            for number, how in enumerate([signal.SIGSTOP, signal.SIGKILL], 1):
                broker.signal(how)
                ship(100 * number)
                await until(lambda: not worker.get("/readyz"), "a 503")
                await until(lambda n=number: said.read_text().count("not answered") == n, "a line")
                assert worker.get("/healthz")
                if how == signal.SIGSTOP:
                    broker.signal(signal.SIGCONT)
                else:
                    broker.stop()
                    broker.start()
                await until(lambda n=number: said.read_text().count("is back") == n, "its end")
                await worker.ready()
            send.communicate(timeout=PATIENCE)
        finally:
            broker.signal(signal.SIGCONT)
            send.kill()
        [session] = await cluster.records("sessions", 1)
    assert (send.returncode, session["requests"]) == (0, 301)
    assert len([text for text in said.read_text().splitlines() if "Kafka" in text]) == 4
    assert len(said.read_text().splitlines()) < 7
    logged = [text for text in worker.log.read_text().splitlines() if " INFO " not in text]
    assert sum("has not answered" in text for text in logged) == 2
    assert len(logged) < 150, logged


def test_only_the_kafka_client_is_kept_from_repeating_itself():
    limit = outages.RateLimit()

    def heard(name, line, seconds):
        records = [makeLogRecord({"name": name, "lineno": line, "created": s}) for s in seconds]
        return [record.created for record in records if limit.filter(record)]

    assert heard("aiokafka.conn", 7, [100, 101, 109, 110, 111]) == [100, 110]
    assert heard("aiokafka.conn", 8, [111]) == [111]
    assert heard("footfall", 7, [100, 101]) == [100, 101]
