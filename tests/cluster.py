"""A real broker, real workers, and a reader of their topics."""

import asyncio
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from unittest.mock import patch
from urllib.request import urlopen

import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.group import LeaveGroupRequest

from footfall.streams.kafka.topics import ensure_topics
from tests.harness import FOOTFALL, ROOT, configured, footfall, write_log

# Seconds. In the long set, the workers read a log that takes minutes on a busy machine.
PATIENCE = 600 if os.environ.get("FAULT_SEEDS") else 120

# Switches off whatever depends on when a global table changes, or on how traffic is shared out.
TIMELESS = [
    "robots.retrain=false",
    "pages.fragments=false",
    "rules.personal_days=0",
    f"rules.half_life={10**10}",
]
# A worker's start costs by the partition, and each stage delays a result by one checkpoint.
QUICK = ["kafka.partitions=2", "kafka.checkpoint_interval=0.3", "kafka.session_timeout=6"]

_GIVEN_PORTS = set()


def free_port():
    """Never the same twice: the system would offer one again that is not in use yet."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        if (port := server.getsockname()[1]) in _GIVEN_PORTS:
            return free_port()
    _GIVEN_PORTS.add(port)
    return port


def footfall_with(**constants):
    """Give the command for a footfall with other constants, by module of `streams/kafka`."""
    steps = [
        f"import footfall.streams.kafka.{module} as module; module.{assignment}"
        for module, assignment in constants.items()
    ]
    return [sys.executable, "-c", "; ".join([*steps, "import footfall.tools.__main__"])]


class Broker:
    def __init__(self, data, *properties):
        self._command = [ROOT / ".ci" / "kafka", *properties]
        self._environment = os.environ | {"KAFKA_DATA": str(data), "KAFKA_PORT": str(free_port())}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(
            self._command, env=self._environment, stdout=subprocess.PIPE, text=True
        )
        self.address = self._process.stdout.readline().strip()
        assert self.address, "the broker did not start"
        return self

    def signal(self, how):
        """To Java itself, which is the script's child."""
        for child in psutil.Process(self._process.pid).children():
            child.send_signal(how)

    def stop(self):
        self._process.terminate()
        self._process.communicate()


class Worker:
    def __init__(self, cluster, name, command, flags):
        self.state, self.port = cluster.folder / name, free_port()
        self.log = cluster.folder / f"{name}.log"
        options = ["--broker", cluster.broker, "--state", self.state, "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "worker", *options, *flags, *cluster.options],
                stderr=log,
                cwd=ROOT,
                process_group=0,
            )

    def get(self, path):
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as page:
            return page.read().decode()

    async def ready(self):
        try:
            await until(lambda: self.process.poll() is not None or self.get("/readyz"), "readiness")
            assert self.process.poll() is None, "the worker ended"
        except AssertionError as failure:
            failure.add_note(self.log.read_text())
            raise
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class Cluster:
    """Topics of their own on a shared broker, and the workers that serve them."""

    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder
        self.prefix = f"t{secrets.token_hex(4)}"
        self.options = []
        self.workers = []
        self.set(f"kafka.prefix={self.prefix}", *QUICK, *TIMELESS)

    def set(self, *assignments):
        self.options += [f"--set={assignment}" for assignment in assignments]

    def start(self, name="a", command=FOOTFALL, flags=()):
        self.workers.append(Worker(self, name, command, flags))
        return self.workers[-1]

    def send(self, *arguments, lines=()):
        """Run `footfall send`, where `-` stands for the lines. Its event loop needs a thread."""
        log = write_log(self.folder / "sent.txt", lines)
        given = [log if each == "-" else each for each in arguments or ["-"]]
        with patch("signal.signal"), ThreadPoolExecutor() as pool:
            pool.submit(footfall, "send", *given, "--broker", self.broker, *self.options).result()

    def flush(self):
        self.send("-", "--flush")

    async def ensure_topics(self, *names):
        """Create them as a worker would, and give their numbers of partitions."""
        given = (each.removeprefix("--set=") for each in self.options if "=kafka." in each)
        kafka = configured(*given, f"kafka.prefix={self.prefix}").kafka
        return await ensure_topics({"bootstrap_servers": [self.broker]}, kafka, *names)

    @asynccontextmanager
    async def admin(self):
        client = AIOKafkaAdminClient(bootstrap_servers=self.broker)
        await client.start()
        try:
            yield client
        finally:
            await client.close()

    async def evict_workers(self):
        """Take all workers out of their groups, which spares the wait for a dead one's timeout."""
        async with self.admin() as admin:
            for group in self.prefix, f"{self.prefix}-intake":
                [response] = await admin.describe_consumer_groups([group])
                for member, *_ in response.groups[0][5]:
                    await admin._send_request(LeaveGroupRequest(group, member))

    async def delete_topics(self):
        """A client starts by reading the metadata of all topics, so old ones slow every test."""
        async with self.admin() as admin:
            if own := [name for name in await admin.list_topics() if name.startswith(self.prefix)]:
                await admin.delete_topics(own)

    async def produce(self, messages, **options):
        """As a shipper would. Each message is its partition, or None, and its value."""
        await self.ensure_topics(["raw"])
        async with AIOKafkaProducer(
            bootstrap_servers=self.broker, linger_ms=20, **options
        ) as producer:
            raw = f"{self.prefix}.raw"
            await asyncio.gather(*[await producer.send(raw, v, partition=p) for p, v in messages])

    async def messages(self, name, enough=None):
        """A topic's committed messages: once `enough` holds for them, else up to its end."""
        full, found = f"{self.prefix}.{name}", []
        count = (await self.ensure_topics())[name]
        partitions = [TopicPartition(full, number) for number in range(count)]
        async with AIOKafkaConsumer(
            bootstrap_servers=self.broker,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
        ) as consumer:
            consumer.assign(partitions)
            ends, deadline = await consumer.end_offsets(partitions), time.monotonic() + PATIENCE
            while not (
                enough(found)
                if enough
                else all([await consumer.position(each) >= ends[each] for each in partitions])
            ):
                assert time.monotonic() < deadline, f"{len(found)} {name}\n{self.logs()}"
                for batch in (await consumer.getmany(timeout_ms=300)).values():
                    found += batch
        return found

    async def records(self, name, count=None):
        """The last record under each id, once there are `count` ids."""
        by_id, taken = {}, 0

        def enough(messages):
            nonlocal taken
            by_id.update((r["id"], r) for m in messages[taken:] for r in [json.loads(m.value)])
            taken = len(messages)
            return len(by_id) >= (count or 0)

        enough(await self.messages(name, enough if count else None))
        return list(by_id.values())

    def logs(self):
        return "\n".join(f"{log}\n{log.read_text()[-4000:]}" for log in self.folder.glob("*.log"))

    def close(self):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)


async def until(condition, what):
    """Wait for a true outcome. A costly condition is asked less often, to leave others the CPU."""
    deadline, spent = time.monotonic() + PATIENCE, time.thread_time()
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        await asyncio.sleep(0.1 + min(1, 2 * (time.thread_time() - spent)))
        spent = time.thread_time()
    return outcome
