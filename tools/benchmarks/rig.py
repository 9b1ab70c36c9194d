"""Throwaway topics on a broker, with one child process that reads them."""

import asyncio
import json
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from footfall.models.errors import FootfallError
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.sender import sending
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import ensure_topics, topic
from footfall.tools.benchmarks.readings import Reading, Stopwatch, read_metrics

# A scrape costs the worker a few milliseconds.
POLL_SECONDS = 0.2
PATIENCE_SECONDS = 300
# The default of librdkafka, which many shippers use.
LINGER_MILLISECONDS = 5
# What a broker stores for a transaction's marker, and about what it adds to a lone message.
OVERHEAD_BYTES = 78


class Rig:
    def __init__(self, broker: str, scratch: Path, cleanup: ExitStack) -> None:
        self.kafka = KafkaSettings(prefix=f"footfall-benchmark-{secrets.token_hex(4)}")
        self.options = client_options(broker, self.kafka)
        self.raw = topic(self.kafka, "raw")
        self._broker = broker
        self._state = scratch / self.kafka.prefix
        self._log = scratch / f"{self.kafka.prefix}.log"
        self._cleanup = cleanup

    def shipper(self) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **self.options, linger_ms=LINGER_MILLISECONDS, enable_idempotence=True
        )

    async def send_singly(self, lines: list[str]) -> None:
        async with self.shipper() as producer:
            for line in lines:
                await producer.send(self.raw, line.encode())

    async def send_packed(self, lines: list[str]) -> None:
        async with sending(self._broker, self.kafka) as sender:
            await sender.send(lines)

    async def flush(self) -> None:
        async with sending(self._broker, self.kafka) as sender:
            await sender.flush()

    def start_worker(self, settings: Sequence[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            self._port = server.getsockname()[1]
        options = ["--broker", self._broker, "--state", self._state, "--port", self._port]
        options += [f"--set={each}" for each in [*settings, f"kafka.prefix={self.kafka.prefix}"]]
        self._start("footfall.tools", "worker", *options)

    async def wait_until_ready(self) -> None:
        started = time.perf_counter()
        while not (await self.reading()).ready:
            await self._pause(started)

    async def catch_up(self, lines: int) -> float:
        """Wait until the worker is through `lines` lines, and give the seconds they took."""
        watch = Stopwatch(lines, time.perf_counter())
        while (seconds := watch.seconds(await self.reading(), time.perf_counter())) is None:
            await self._pause(watch.moved)
        return seconds

    async def save(self, name: str, out: Path) -> None:
        """An output topic so far, as the file that `footfall run` would write, without repeats."""
        numbers = range(self.kafka.partitions)
        partitions = [TopicPartition(topic(self.kafka, name), number) for number in numbers]
        records = {}
        async with AIOKafkaConsumer(**self.options, auto_offset_reset="earliest") as consumer:
            consumer.assign(partitions)
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while await consumer.position(partition) < end:
                    message = await consumer.getone(partition)
                    records[json.loads(message.value)["id"]] = message.value + b"\n"
        (out / f"{name}.jsonl").write_bytes(b"".join(records.values()))

    async def cost(self, seconds: int) -> tuple[float, int]:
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

    async def reading(self) -> Reading:
        return await asyncio.to_thread(self._scrape)

    async def recover(self, settings: Sequence[str]) -> float:
        """Stop the worker, lose its state, and give the seconds until another is ready."""
        self._child.terminate()
        await asyncio.to_thread(self._child.wait)
        shutil.rmtree(self._state)
        started = time.perf_counter()
        self.start_worker(settings)
        await self.wait_until_ready()
        return time.perf_counter() - started

    async def run_peer(self, module: str, lines: int) -> float:
        """Gives the seconds from its first line to its last."""
        arguments = self._broker, self.kafka.prefix, self.kafka.partitions, self._state, lines
        self._start(f"footfall.tools.benchmarks.{module}", *arguments)
        result, started = self._state / "seconds", time.perf_counter()
        while not (result.exists() and (seconds := result.read_text())):
            await self._pause(started)
        return float(seconds)

    def _start(self, module: str, *arguments: object) -> None:
        with self._log.open("w") as log:
            command = [sys.executable, "-m", module, *map(str, arguments)]
            self._child = subprocess.Popen(command, stdout=log, stderr=log)
        self._cleanup.callback(self._child.wait)
        self._cleanup.callback(self._child.kill)  # its state is thrown away

    def _cpu_seconds(self) -> float:
        worker = psutil.Process(self._child.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (worker, *worker.children(recursive=True)))

    def _scrape(self) -> Reading:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE_SECONDS)
        with suppress(ConnectionRefusedError), closing(connection):
            connection.request("GET", "/metrics")
            return read_metrics(connection.getresponse().read().decode())
        return Reading()

    async def _pause(self, since: float) -> None:
        ended = self._child.poll() is not None
        if ended or time.perf_counter() - since > PATIENCE_SECONDS:
            what = "exited" if ended else "stalled"
            raise FootfallError(f"the program under test {what}:\n{self._log.read_text()[-4000:]}")
        await asyncio.sleep(POLL_SECONDS)


@asynccontextmanager
async def rigged(broker: str, scratch: Path) -> AsyncIterator[Rig]:
    cleanup = ExitStack()
    rig = Rig(broker, scratch, cleanup)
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
