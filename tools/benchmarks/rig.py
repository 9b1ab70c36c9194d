"""The test rig of the Kafka benchmarks."""

import asyncio
import json
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from http.client import HTTPConnection
from math import inf
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from footfall.models.errors import FootfallError
from footfall.streams.kafka.connections import client_options
from footfall.streams.kafka.sender import sending
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import ensure_topics, topic
from footfall.tools.benchmarks import peers
from footfall.tools.benchmarks.programs import footfall_command, free_port
from footfall.tools.benchmarks.stopwatch import Stopwatch, WorkerMetrics, read_metrics
from footfall.tools.benchmarks.workloads import Workload

# A scrape costs the worker a few milliseconds.
POLL_SECONDS = 0.2
TIMEOUT_SECONDS = 300
# The pause of a paced feed that is ahead of its rate.
TICK_SECONDS = 0.005
# The default of librdkafka, which many shippers use.
LINGER_MILLISECONDS = 5
# What a broker stores for a transaction's marker, and about what it adds to a lone message.
OVERHEAD_BYTES = 78


class Rig:
    """Throwaway topics on a broker, and one child process that reads them."""

    def __init__(self, broker: str, log: Workload, cleanup: ExitStack) -> None:
        self.kafka = KafkaSettings(prefix=f"footfall-benchmark-{secrets.token_hex(4)}")
        self.options = client_options(broker, self.kafka)
        self._broker, self._settings = broker, log.settings
        self._state = log.scratch / self.kafka.prefix
        self._output = log.scratch / f"{self.kafka.prefix}.log"
        self._cleanup = cleanup

    async def send_singly(
        self, lines: Sequence[str], rate: float = inf, key: bytes | None = None
    ) -> list[float]:
        """Send one line to a message, at `rate` a second, and give the time of each send."""
        sent: list[float] = []
        options = {"linger_ms": LINGER_MILLISECONDS, "enable_idempotence": True}
        async with AIOKafkaProducer(**self.options, **options) as producer:
            started = time.perf_counter()
            for number, line in enumerate(lines):
                while time.perf_counter() < started + number / rate:
                    await asyncio.sleep(TICK_SECONDS)
                sent.append(time.perf_counter())
                await producer.send(topic(self.kafka, "raw"), line.encode(), key)
        return sent

    def partitions(self, name: str) -> list[TopicPartition]:
        """List the partitions of an output topic."""
        return [TopicPartition(topic(self.kafka, name), n) for n in range(self.kafka.partitions)]

    async def send_batched(self, lines: list[str]) -> None:
        """Send many lines to a message, as `footfall send` does."""
        async with sending(self._broker, self.kafka) as sender:
            await sender.send(lines)

    async def flush(self) -> None:
        async with sending(self._broker, self.kafka) as sender:
            await sender.flush()

    def start_worker(self) -> None:
        self._port, settings = free_port(), [*self._settings, f"kafka.prefix={self.kafka.prefix}"]
        options = "--broker", self._broker, "--state", self._state, "--port", self._port
        self._start(footfall_command(settings, "worker", *options))

    async def wait_until_ready(self) -> None:
        started = time.perf_counter()
        while not (await asyncio.to_thread(self._scrape)).ready:
            await self._pause(started)

    async def catch_up(self, lines: int) -> float:
        """Wait until the worker is through `lines` lines, and give the seconds they took."""
        watch = Stopwatch(lines, time.perf_counter())
        while (
            seconds := watch.seconds(await asyncio.to_thread(self._scrape), time.perf_counter())
        ) is None:
            await self._pause(watch.moved)
        return seconds

    async def save(self, name: str, out: Path) -> None:
        """Write an output topic, without repeats, as the file that `footfall run` would write."""
        partitions, records = self.partitions(name), {}
        async with AIOKafkaConsumer(**self.options, auto_offset_reset="earliest") as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    message = await consumer.getone(partition)
                    records[json.loads(message.value)["id"]] = message.value + b"\n"
        (out / f"{name}.jsonl").write_bytes(b"".join(records.values()))

    async def idle_cost(self, seconds: int) -> tuple[float, int]:
        """Wait, and give the CPU seconds that the worker used and the bytes that it wrote.

        The bytes are those of its own topics before compression, with OVERHEAD_BYTES an offset.
        """
        counts = await ensure_topics(self.options, self.kafka)
        partitions = [
            TopicPartition(topic(self.kafka, name), number)
            for name, count in counts.items()
            for number in range(count)
        ]
        async with AIOKafkaConsumer(**self.options) as consumer:
            starts, before = await consumer.end_offsets(partitions), self._cpu_seconds()
            await asyncio.sleep(seconds)
            cpu, ends = self._cpu_seconds() - before, await consumer.end_offsets(partitions)
            written = OVERHEAD_BYTES * (sum(ends.values()) - sum(starts.values()))
            consumer.assign(partitions)
            for partition, start in starts.items():
                consumer.seek(partition, start)
            while any([await consumer.position(each) < ends[each] for each in partitions]):
                for partition, messages in (await consumer.getmany(timeout_ms=100)).items():
                    inside = (each for each in messages if each.offset < ends[partition])
                    written += sum(len(m.key or b"") + len(m.value or b"") for m in inside)
        return cpu, written

    async def recover(self) -> float:
        """Stop the worker, lose its state, and give the seconds until another is ready."""
        self._child.terminate()
        await asyncio.to_thread(self._child.wait)
        shutil.rmtree(self._state)
        started = time.perf_counter()
        self.start_worker()
        await self.wait_until_ready()
        return time.perf_counter() - started

    async def run_peer(self, peer: str, lines: int) -> float:
        """Run one of the peers, and give the seconds from its first line to its last."""
        arguments = self._broker, self.kafka.prefix, self.kafka.partitions, self._state, lines
        self._start([sys.executable, "-m", peers.__name__, peer, *map(str, arguments)])
        result, started = self._state / "seconds", time.perf_counter()
        while not (result.exists() and (seconds := result.read_text())):
            await self._pause(started)
        return float(seconds)

    def _start(self, command: Sequence[str]) -> None:
        with self._output.open("w") as log:
            self._child = subprocess.Popen(command, stdout=log, stderr=log)
        self._cleanup.callback(self._child.wait)
        self._cleanup.callback(self._child.kill)  # its state is thrown away

    def _cpu_seconds(self) -> float:
        import psutil

        worker = psutil.Process(self._child.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (worker, *worker.children(recursive=True)))

    def _scrape(self) -> WorkerMetrics:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT_SECONDS)
        with suppress(ConnectionRefusedError), closing(connection):
            connection.request("GET", "/metrics")
            return read_metrics(connection.getresponse().read().decode())
        return WorkerMetrics()

    async def _pause(self, since: float) -> None:
        ended = self._child.poll() is not None
        if ended or time.perf_counter() - since > TIMEOUT_SECONDS:
            what = "exited" if ended else "stalled"
            raise FootfallError(
                f"the program under test {what}:\n{self._output.read_text()[-4000:]}"
            )
        await asyncio.sleep(POLL_SECONDS)


@asynccontextmanager
async def open_rig(broker: str, log: Workload) -> AsyncIterator[Rig]:
    """Create a rig's topics. Afterwards, kill its child and delete them."""
    cleanup = ExitStack()
    rig = Rig(broker, log, cleanup)
    await ensure_topics(rig.options, rig.kafka)
    try:
        with cleanup:
            yield rig
    finally:
        admin = AIOKafkaAdminClient(**rig.options)
        await admin.start()
        names = await admin.list_topics()
        await admin.delete_topics([name for name in names if rig.kafka.prefix in name])
        await admin.close()
