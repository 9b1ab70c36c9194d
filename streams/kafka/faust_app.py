"""The Faust app, with an agent for each stage after intake. No other module knows Faust.

Faust assigns the partitions and delivers their messages. It acknowledges nothing and keeps no
tables, because it would commit offsets and state apart from each other; a task commits both in
one transaction. Without tables it also deals the partitions out round robin, and does not
co-partition topics, so their numbers of partitions may differ.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

import faust
from aiokafka import TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, StreamT
from mode.threads import WorkerThread

from footfall.models.time import HOUR
from footfall.streams.kafka.admission import client_id
from footfall.streams.kafka.connections import FETCH_BYTES, FETCHER_WAKE_MILLISECONDS
from footfall.streams.kafka.manager import Guard, Positions, TaskManager, positions_of
from footfall.streams.kafka.task import CHECKPOINT_TIMEOUT_SECONDS, Task
from footfall.streams.kafka.worker_context import WorkerContext

# For each stage. With FETCH_BYTES it bounds memory, and the time that one `handle` holds the loop.
BUFFERED_FETCHES = 4
# A task that waits for the rule book holds this much of its input, and then no more is fetched.
INBOX_BYTES = 4 << 20

T = TypeVar("T")


class FaustApp:
    """Joins the workers' group, and hands each stage's messages to its task manager."""

    def __init__(self, context: WorkerContext, managers: list[TaskManager], guard: Guard) -> None:
        kafka = context.settings.kafka
        self.admitted = asyncio.Event()  # no agent opens a task before this is set
        self._managers = managers
        self._guard = guard  # Faust would log an exception and go on, losing the message
        self._paused: set[TopicPartition] = set()
        self._app = app = faust.App(
            kafka.prefix,
            broker=[f"kafka://{address}" for address in context.options["bootstrap_servers"]],
            broker_client_id=client_id(context.settings),
            broker_commit_interval=HOUR,  # it never has anything to commit
            broker_credentials=_credentials(context.options),
            broker_session_timeout=kafka.session_timeout,
            broker_heartbeat_interval=1,
            broker_request_timeout=max(CHECKPOINT_TIMEOUT_SECONDS, kafka.session_timeout),
            consumer_max_fetch_size=FETCH_BYTES,
            datadir=context.directory / "faust",
            stream_buffer_maxsize=BUFFERED_FETCHES,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            worker_redirect_stdouts=False,
        )
        app.transport = _Transport(app.conf.broker, app, loop=app.loop)
        for manager in managers:
            self._add_agent(manager)
        app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        app.on_partitions_revoked.connect(self._on_revoked)

    @property
    def has_joined(self) -> bool:
        """Whether it has ever been in its group."""
        return bool(self._app.consumer_generation_id)

    @property
    def is_assigned(self) -> bool:
        """Whether the managers know their partitions."""
        return self.has_joined and not self._app.rebalancing

    async def start(self) -> None:
        await self._app.start()

    async def stop(self) -> None:
        if self.has_joined:  # Faust hangs if it is stopped half started
            await self._app.stop()

    async def check(self) -> None:
        """Raise a crash of Faust's, or the broker's refusal to let it join, on which it hangs."""
        if self._app.crashed:
            raise ConnectionError(f"Faust stopped: {self._app.crash_reason!r}")
        if not self.is_assigned:
            await self._thread.raise_group_error()

    async def positions(self) -> Positions:
        return await self._thread.call(positions_of) if self.is_assigned else {}

    async def hand_over(self, manager: TaskManager, fetched: Mapping[int, list[Any]]) -> None:
        """Give the tasks their messages, and let those go on that were waiting.

        Nothing blocks here for the rule book: the rules' messages come through the same consumer.
        """
        async with manager.locked() as tasks:
            for number, task in tasks.items():
                await task.receive(messages := fetched.get(number, []))
                if messages and task.metadata.offset > messages[-1].offset + 1:
                    # The group's offset lags.
                    await self._thread.skip_to(task.partition, task.metadata.offset)
                is_full = sum(len(each.value) for each in task.inbox) > INBOX_BYTES
                if is_full or task.partition in self._paused:
                    (self._paused.add if is_full else self._paused.discard)(task.partition)
                    await self._thread.set_paused(task.partition, is_paused=is_full)
            if any(task.input.is_urgent for task in tasks.values()):
                await asyncio.gather(*map(Task.checkpoint, tasks.values()))

    @property
    def _thread(self) -> "_Thread":
        return cast(_Thread, cast(Any, self._app.consumer)._thread)

    def _add_agent(self, manager: TaskManager) -> None:
        async def agent(stream: StreamT[Any]) -> None:
            with suppress(asyncio.CancelledError):  # the worker is ending; Faust would log a crash
                await self._guard(self._deliver(stream, manager))

        topic = self._app.topic(
            manager.topic, key_serializer="raw", value_serializer="raw", acks=False
        )
        self._app.agent(topic, name=manager.stage)(agent)

    async def _deliver(self, stream: StreamT[Any], manager: TaskManager) -> None:
        """Hand each task all its messages that have been fetched, and wait for no more."""
        waiting = defaultdict[int, list[Any]](list)
        async for event in stream.events():
            waiting[event.message.partition] += cast(list[Any], event.message.value)
            if not cast(Any, stream.channel).empty():
                continue
            await self.admitted.wait()
            await self.hand_over(manager, waiting)
            waiting.clear()

    async def _on_assigned(self, _: object, partitions: set[TP], **__: object) -> None:
        for manager in self._managers:
            manager.assign(partitions)

    async def _on_revoked(self, *_: object, **__: object) -> None:
        await asyncio.gather(*(self._guard(manager.release()) for manager in self._managers))


class _Daemon(WorkerThread):
    """A thread that lets a failed worker exit, since a half-started app cannot be stopped."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _Thread(driver.AIOKafkaConsumerThread):
    Worker = _Daemon
    _takes_calls = False

    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust offers this only together with transactions of its own.
        consumer._isolation_level = "read_committed"
        consumer._consumer_timeout = FETCHER_WAKE_MILLISECONDS / 1000
        return consumer

    async def on_thread_started(self) -> None:
        """Allow calls, once the queue for `call_thread` exists.

        Whichever thread first wants that queue makes it, with no lock. If the main thread asked
        for it meanwhile, there could be two, and all calls would hang.
        """
        await super().on_thread_started()
        self._takes_calls = True
        # While a busy topic's messages wait to be taken, aiokafka would go on with a fetch of the
        # quiet topics alone, and the busy one would then wait 1.5 s for that to time out.
        self._ensure_consumer()._fetcher._prefetch_backoff = HOUR

    async def getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Fetch, and wrap each partition's messages in one, to reach the agent together."""
        fetched = await super().getmany(active_partitions, timeout)
        return {tp: [replace(found[-1], value=found)] for tp, found in fetched.items()}

    async def call(self, function: Callable[[Any], Awaitable[T]]) -> T:
        """Call a function of aiokafka's consumer, in this thread."""
        return cast(T, await self.call_thread(function, self._ensure_consumer()))

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Rewind every partition, to get a fetch again that Faust dropped in a rebalance.

        aiokafka leaves a partition where it is, if its group has committed nothing of it yet.
        """

        async def rewind(consumer: Any) -> Mapping[TP, int]:
            offsets: Mapping[TP, int] = await consumer.seek_to_committed()
            for partition in consumer.assignment():
                if not offsets.get(partition):
                    consumer.seek(partition, 0)
            return offsets

        return await self.call(rewind)

    async def skip_to(self, partition: TopicPartition, offset: int) -> None:
        """Seek forward, never back."""

        async def skip(consumer: Any) -> None:
            if (await positions_of(consumer)).get(partition, (offset,))[0] < offset:
                consumer.seek(partition, offset)

        await self.call(skip)

    async def set_paused(self, partition: TopicPartition, *, is_paused: bool) -> None:
        """Pause or resume. Faust's own pause leaves a fetch untaken, which holds up all others."""

        async def change(consumer: Any) -> None:
            if partition in consumer.assignment():
                (consumer.pause if is_paused else consumer.resume)(partition)

        await self.call(change)

    async def raise_group_error(self) -> None:
        if self._takes_calls and (coordinator := self._ensure_consumer()._coordinator):
            await self.call_thread(coordinator.check_errors)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Do nothing. Faust would take its own lack of commits for a stall."""


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Do nothing. A full buffer holds the fetching up, and Faust would pause for a second."""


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
