"""The Faust app: an agent for each of a process's stages, intake aside.

Faust shares out the partitions and delivers their messages. It acknowledges nothing and keeps no
tables, because it would commit offsets and state apart from each other; a task commits both in
one transaction.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, StreamT
from mode.threads import WorkerThread

from footfall.streams.kafka.admission import client_id
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.task import CHECKPOINT_TIMEOUT_SECONDS

# Each is up to half a megabyte.
BUFFERED_PACKS = 32


class _Daemon(WorkerThread):
    """A half-started app cannot be stopped, and must not keep a failed worker from exiting."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _Thread(driver.AIOKafkaConsumerThread):
    Worker = _Daemon
    _takes_calls = False

    async def on_thread_started(self) -> None:
        """The queue for `call_thread` is made by whichever thread first wants it, with no lock.

        If the main thread asked for it meanwhile, there could be two, and all calls would hang.
        """
        await super().on_thread_started()
        self._takes_calls = True

    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        # Faust offers this only together with transactions of its own.
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops a fetch that a rebalance overtakes, and relies on this to get it again.

        But aiokafka leaves a partition where it is, if its group has committed nothing of it yet.
        """
        consumer = self._ensure_consumer()

        async def rewind() -> Mapping[TP, int]:
            offsets: Mapping[TP, int] = await consumer.seek_to_committed()
            for partition in consumer.assignment():
                if not offsets.get(partition):
                    consumer.seek(partition, 0)
            return offsets

        offsets: Mapping[TP, int] = await self.call_thread(rewind)
        return offsets

    async def raise_group_error(self) -> None:
        async def check() -> None:
            if coordinator := self._ensure_consumer()._coordinator:
                coordinator.check_errors()

        if self._takes_calls:
            await self.call_thread(check)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would take its own lack of commits for a stall."""


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """A full buffer holds the fetching up by itself. Faust would pause for a whole second."""


class _Transport(driver.Transport):
    Consumer = _Consumer


def _credentials(options: dict[str, Any]) -> faust.auth.Credentials | None:
    tls = options["ssl_context"]
    if "sasl_mechanism" not in options:
        return faust.SSLCredentials(tls) if tls else None
    return faust.SASLCredentials(
        username=options["sasl_plain_username"],
        password=options["sasl_plain_password"],
        mechanism=options["sasl_mechanism"],
        ssl_context=tls,
    )


async def raise_group_error(app: faust.App) -> None:
    """Raise the broker's refusal to let the app join its group, on which Faust would hang."""
    await cast(Any, app.consumer)._thread.raise_group_error()


def make_app(
    context: WorkerContext,
    group: str,
    crews: Sequence[Crew[Any]],
    guard: Callable[[Awaitable[None]], Awaitable[None]],
) -> faust.App:
    """`guard` takes the exceptions that Faust would log and pass over, losing the message."""
    kafka = context.settings.kafka
    app = faust.App(
        group,
        broker=[f"kafka://{address}" for address in context.options["bootstrap_servers"]],
        broker_client_id=client_id(context.settings),
        broker_credentials=_credentials(context.options),
        broker_session_timeout=kafka.session_timeout,
        broker_heartbeat_interval=1,
        broker_request_timeout=max(CHECKPOINT_TIMEOUT_SECONDS, kafka.session_timeout),
        datadir=context.directory / "faust",
        stream_buffer_maxsize=BUFFERED_PACKS,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        worker_redirect_stdouts=False,
    )
    app.transport = _Transport(app.conf.broker, app, loop=app.loop)

    def add_agent(crew: Crew[Any]) -> None:
        async def work(stream: StreamT[bytes]) -> None:
            async for event in stream.events():
                async with crew.working() as tasks:
                    if task := tasks.get(event.message.partition):
                        await task.receive(event.message)

        async def agent(stream: StreamT[bytes]) -> None:
            with suppress(asyncio.CancelledError):  # the shift is ending; Faust would log a crash
                await guard(work(stream))

        packs = app.topic(crew.topic, key_serializer="raw", value_serializer="raw", acks=False)
        app.agent(packs, name=crew.stage)(agent)

    async def on_assigned(*arguments: Any, **_: Any) -> None:
        for crew in crews:
            crew.assign(arguments[1])  # after the sender

    async def on_revoked(*_: Any, **__: Any) -> None:
        for crew in crews:
            await guard(crew.release())

    for crew in crews:
        add_agent(crew)
    app.on_partitions_assigned.connect(on_assigned)
    app.on_partitions_revoked.connect(on_revoked)
    return app
