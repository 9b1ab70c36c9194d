"""One worker: every stage, for the partitions that Kafka gives it.

A worker has one answer to trouble with Kafka, such as being fenced or losing the broker: it drops
all that it holds in memory and starts again from its checkpoints.
"""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.models.records import Alert
from footfall.streams.kafka.app import make_app
from footfall.streams.kafka.batches import PRODUCER
from footfall.streams.kafka.broadcasts import Broadcasts
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.learners import RulesTask, TrainingTask
from footfall.streams.kafka.raw import RawReader
from footfall.streams.kafka.site import SiteTask
from footfall.streams.kafka.task import OutOfStepError, WorkerContext
from footfall.streams.kafka.topics import ensure_topics
from footfall.streams.kafka.traffic import TrafficTask
from footfall.streams.kafka.visitors import VisitorsTask
from footfall.streams.settings import Settings
from footfall.streams.summary import Status, Summary

# For the last checkpoints, and again for leaving the consumer groups.
PARTING_SECONDS = 10
RETRY_SECONDS = 2
WATCH_SECONDS = 1
# A worker that uses this share of a core is behind, and catches up sooner with fewer checkpoints.
BUSY_SHARE = 0.85
BUSY_INTERVALS = 5

log = logging.getLogger(__name__)


async def work(
    broker: str,
    directory: Path,
    settings: Settings,
    summary: Summary,
    status: Status,
    notify: Callable[[Alert], None],
) -> bool:
    """Run until a signal or trouble. Tells whether to start again, in a fresh process."""
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    options = client_options(broker, settings.kafka)
    partitions = await ensure_topics(options, settings.kafka)
    outputs = AIOKafkaProducer(**options, **PRODUCER, enable_idempotence=True)
    broadcasts = Broadcasts(directory, settings, partitions["news"])
    context = WorkerContext(
        settings, options, partitions, directory, outputs, broadcasts, summary, status, notify
    )
    try:
        await _Worker(context).run(stop)
    except (KafkaError, TimeoutError, ConnectionError, OutOfStepError) as error:
        log.warning("going back to the last checkpoint: %r", error)
        while not stop.is_set():
            try:
                await ensure_topics(options, settings.kafka)
                return True
            except FootfallError as refusal:
                log.warning("waiting: %s", refusal)
                await asyncio.sleep(RETRY_SECONDS)
    return False


class _Worker:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._ended: asyncio.Future[BaseException | None] = asyncio.Future()
        self._raw = RawReader(context, self._guard)
        group = context.settings.kafka.prefix
        self._visitors = Crew(VisitorsTask, context, group)
        self._rules = Crew(RulesTask, context, group)
        self._traffic = Crew(TrafficTask, context, group)
        self._agents: list[Crew[Any]] = [
            self._visitors,
            self._rules,
            self._traffic,
            Crew(TrainingTask, context, group),
            Crew(SiteTask, context, group),
        ]
        self._crews = [self._raw.crew, *self._agents]
        self._app = make_app(context, self._agents, self._guard)
        self._jobs: list[asyncio.Task[None]] = []

    async def run(self, stop: asyncio.Event) -> None:
        self._spawn(self._start())
        self._spawn(self._stop_on(stop))
        error = await self._ended
        self._context.status.ready = False
        for job in self._jobs:
            job.cancel()
        # Leaving the groups spares the others a session timeout, and no more than that.
        with suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                stopping = self._raw.consumer.stop(), self._app.stop()
                await asyncio.gather(*stopping, return_exceptions=True)
        if error:
            raise error

    def _spawn(self, job: Awaitable[None]) -> None:
        self._jobs.append(asyncio.create_task(self._guard(job)))

    async def _guard(self, job: Awaitable[None]) -> None:
        try:
            await job
        except Exception as error:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _start(self) -> None:
        await self._context.outputs.start()
        for follower in await self._context.broadcasts.open(self._context.options):
            self._spawn(follower)
        self._context.status.view = self._context.broadcasts.view
        self._spawn(self._raw.read())
        for crew in self._agents:
            self._spawn(self._tend(crew))
        self._spawn(self._watch())
        await self._app.start()

    async def _stop_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        async with asyncio.timeout(PARTING_SECONDS):
            await asyncio.gather(*(crew.release() for crew in self._crews))
        self._end(None)

    async def _tend(self, crew: Crew[Any]) -> None:
        while True:
            for _ in range(BUSY_INTERVALS):
                spent, began = time.process_time(), time.monotonic()
                await asyncio.sleep(self._context.settings.kafka.checkpoint_interval)
                if time.process_time() - spent < BUSY_SHARE * (time.monotonic() - began):
                    break
            await crew.tend()

    async def _watch(self) -> None:
        """Notice a crash of Faust's, and keep the status fresh."""
        app, status = self._app, self._context.status
        while not app.crashed:
            await asyncio.sleep(WATCH_SECONDS)
            joined = app.consumer_generation_id and self._raw.joined and not app.rebalancing
            status.ready = bool(joined) and all(crew.ready for crew in self._crews)
            visitors, rules = self._visitors.tasks.values(), self._rules.tasks.get(0)
            status.open_sessions = sum(task.visitors.progress.open_sessions for task in visitors)
            status.log_time = min((task.horizon.certain() for task in visitors), default=0) or None
            status.rule_count = rules.rules.rule_count if rules else None
            evicted: Counter[str] = Counter()
            for task in (task for crew in self._agents for task in crew.tasks.values()):
                evicted.update(task.store.evicted)
            status.evicted = evicted
            traffic = self._traffic.tasks.get(0)
            status.firing = traffic.traffic.firing if traffic else None
            status.model = self._context.broadcasts.model
            status.consumer_lag = {crew.stage: await self._lag(crew) for crew in self._crews}
        raise ConnectionError(f"Faust stopped: {app.crash_reason!r}")

    async def _lag(self, crew: Crew[Any]) -> int:
        consumer = self._raw.consumer if crew is self._raw.crew else self._app.consumer
        lag = 0
        for task in list(crew.tasks.values()):
            with suppress(KafkaError, AssertionError):  # the partition is being handed over
                # Transactions leave markers, which take offsets and never reach the task.
                done = task.ledger.offset if crew.busy else await consumer.position(task.input)
                lag += max(0, (consumer.highwater(task.input) or 0) - (done or 0))
        return lag
