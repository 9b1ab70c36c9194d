"""The worker loop: every stage in one event loop, for the partitions that Kafka assigns.

A worker has one answer to trouble with Kafka, such as being fenced or losing the broker: it drops
all that it holds in memory and starts again from its checkpoints.
"""

import asyncio
import logging
import signal
import threading
import time
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import cast

from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.models.records import Alert
from footfall.streams.kafka.admission import admit
from footfall.streams.kafka.connections import client_options
from footfall.streams.kafka.faust_app import FaustApp
from footfall.streams.kafka.global_tables import ReplicatedTables
from footfall.streams.kafka.manager import Positions, TaskManager, positions_of
from footfall.streams.kafka.outages import Outage, RateLimit, watch_brokers
from footfall.streams.kafka.raw import RawReader
from footfall.streams.kafka.requests import RequestInput
from footfall.streams.kafka.task import MissingBatchError, Task
from footfall.streams.kafka.topics import ensure_topics
from footfall.streams.kafka.worker_context import OPERATOR_LOG, WorkerContext
from footfall.streams.settings import Reloader, Settings
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.stages.traffic import Traffic
from footfall.streams.state.directory import raise_format
from footfall.streams.summary import Status, Summary
from footfall.streams.topology import TOPOLOGY

# What a new start from the last checkpoints may mend.
RECOVERABLE = KafkaError, TimeoutError, ConnectionError, MissingBatchError
RETRY_SECONDS = 2
# For the last checkpoints, and again for leaving the consumer groups.
STOP_SECONDS = 10
STATUS_SECONDS = 1
JOIN_POLL_SECONDS = 0.1
# A worker that uses this share of a core is behind, and catches up sooner with fewer checkpoints.
BUSY_SHARE = 0.85
BUSY_INTERVALS = 5
# A message that has waited longer than this is part of a backlog, and not of a passing burst.
DELAY_SECONDS = 5
# Joining and restoring are no stall, unless they take this much longer than a session timeout.
TAKEOVER_SECONDS = 30

log = logging.getLogger(__name__)


def start_logging() -> None:
    """Log to standard error, without the libraries' noise."""
    (handler := logging.StreamHandler()).addFilter(RateLimit())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler]
    )
    logging.getLogger("footfall.streams.kafka.manager").setLevel(logging.INFO)
    logging.getLogger(OPERATOR_LOG).setLevel(logging.INFO)
    # Faust's thread ends in a traceback if it is stopped in an outage, when libraries are silenced.
    threading.excepthook = lambda crash: logging.getLogger("threading").error(
        "a thread failed", exc_info=crash.exc_value
    )
    # It warns of each retry. What retries do not mend is raised, and reported then.
    logging.getLogger("aiokafka.producer.sender").setLevel(logging.ERROR)


async def work(
    broker: str,
    directory: Path,
    settings: Settings,
    summary: Summary,
    status: Status,
    notify: Callable[[Alert], None],
    reloader: Reloader,
) -> bool:
    """Run until a signal or trouble. Tells whether to start again, in a fresh process."""
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    options = client_options(broker, settings.kafka)
    partitions = await ensure_topics(options, settings.kafka)
    context = WorkerContext(options, settings, partitions, directory, summary, status, notify)
    status.stall_advice = "check the connection to Kafka"
    outage = Outage(broker, "this worker waits for it, and is not ready", log.warning)
    for handler in logging.getLogger().handlers:
        handler.addFilter(outage)
    raw, on_loss = context.partition("raw").topic, partial(setattr, status, "ready", False)
    watching = asyncio.create_task(watch_brokers(options, raw, outage, on_loss))
    try:
        await _Worker(context, reloader, outage).run(stop, watching)
    except RECOVERABLE as error:
        _refuse_if_lasting(error, settings)
        log.warning("the work since the last checkpoint will be repeated: %r", error)
        warn_once = cache(partial(log.warning, "waiting: %s"))
        while not stop.is_set():
            try:
                await ensure_topics(options, settings.kafka)
                return True
            except FootfallError as refusal:
                if not outage.is_on:
                    warn_once(str(refusal))
                await asyncio.sleep(RETRY_SECONDS)
    return False


def _refuse_if_lasting(error: Exception, settings: Settings) -> None:
    """Raise for the errors that no new start mends. They may come through Faust, as text."""
    if "InvalidSessionTimeout" in (text := repr(error)):
        raise FootfallError(
            f"the brokers refuse kafka.session_timeout = {settings.kafka.session_timeout}; keep it "
            "between their group.min.session.timeout.ms and group.max.session.timeout.ms"
        )
    if "AuthorizationFailed" in text:
        raise FootfallError(f"Kafka denies access ({text}); see the ACLs in docs/kafka.md")


class _Worker:
    def __init__(self, context: WorkerContext, reloader: Reloader, outage: Outage) -> None:
        self._context, self._status = context, context.status
        self._reloader, self._outage = reloader, outage
        self._tables = ReplicatedTables(context, keeps_replicas=context.status.keeps_replicas)
        self._rejects: int | None = None  # of the whole cluster, when they were last counted
        group = context.settings.kafka.prefix
        agents = [TaskManager(node, context, self._tables, group) for node in TOPOLOGY[1:]]
        self._visitors = agents[0]
        self._faust = FaustApp(context, agents, self._guard)
        self._raw = RawReader(context, self._tables, self._guard)
        self._managers = [self._raw.manager, *agents]
        self._ended: asyncio.Future[Exception | None] = asyncio.Future()
        self._jobs: list[asyncio.Task[None]] = []

    async def run(self, stop: asyncio.Event, watching: Awaitable[None]) -> None:
        """Work until `stop` is set or a job fails, and then leave the consumer groups."""
        self._spawn(asyncio.shield(watching))  # it goes on until the worker can start again
        self._spawn(self._start())
        self._spawn(self._stop_on(stop))
        error = await self._ended
        self._status.ready = False
        for job in self._jobs:
            job.cancel()
        # Leaving the groups spares the others a session timeout, and no more than that.
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                leaving = self._raw.consumer.stop(), self._faust.stop()
                await asyncio.gather(*leaving, return_exceptions=True)
        if error:
            raise error

    async def _start(self) -> None:
        options, settings = self._context.options, self._context.settings
        await self._context.outputs.start()
        await admit(options, settings, has_joined=False)
        raise_format(self._context.directory)
        for follower in await self._tables.open(options):
            self._spawn(follower)
        self._status.view = self._tables.view
        self._spawn(self._faust.start())
        self._spawn(self._keep_status())
        await _until(lambda: self._faust.has_joined)
        await admit(options, settings, has_joined=True)
        self._faust.admitted.set()
        for manager in self._managers:
            self._spawn(self._run_timer(manager))
        self._spawn(self._follow_book())
        # Intake publishes addresses, so it waits until the stored state has accepted privacy.key.
        # A rebalance may take the tasks away before they are opened, so this looks again after.
        while not (self._faust.is_assigned and self._visitors.ready):
            await _until(lambda: self._faust.is_assigned)
            await self._visitors.on_timer()
        await self._raw.read()

    async def _stop_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        async with asyncio.timeout(STOP_SECONDS):
            await asyncio.gather(*map(TaskManager.release, self._managers))
        self._end(None)

    async def _run_timer(self, manager: TaskManager) -> None:
        while True:
            await manager.on_timer()
            self._status.checkpointed = time.time()  # a worker without tasks is not behind
            for _ in range(BUSY_INTERVALS):
                spent, began = time.process_time(), time.monotonic()
                await asyncio.sleep(self._context.settings.kafka.checkpoint_interval)
                if time.process_time() - spent < BUSY_SHARE * (time.monotonic() - began):
                    break

    async def _follow_book(self) -> None:
        """Wake the tasks that wait for the rule book: when it moves, and in case it does not."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._tables.book_moved.wait(), STATUS_SECONDS)
            self._tables.book_moved.clear()
            if any(task.input.is_waiting or task.inbox for task in self._visitors.tasks.values()):
                await self._faust.hand_over(self._visitors, {})

    async def _keep_status(self) -> None:
        status, managers, was_ready = self._status, self._managers, time.time()
        takeover = self._context.settings.kafka.session_timeout + TAKEOVER_SECONDS
        while True:
            await asyncio.sleep(STATUS_SECONDS if status.ready else JOIN_POLL_SECONDS)
            await self._faust.check()
            if settings := self._reloader.reloaded(self._context.settings):
                await self._reconfigure(settings)
            positions = {**await self._faust.positions(), **await positions_of(self._raw.consumer)}
            status.consumer_lag = {manager.stage: manager.lag(positions) for manager in managers}
            is_assigned = self._faust.is_assigned and self._raw.is_assigned
            has_tasks = is_assigned and all(manager.ready for manager in managers)
            status.ready = has_tasks and not self._outage.is_on
            if has_tasks:
                was_ready = time.time()
            elif time.time() - was_ready < takeover:
                status.heartbeat = time.time()
            status.model = self._tables.model
            self._read_gauges([task for manager in managers for task in manager.tasks.values()])
            status.backlog = self._backlog(positions)
            self._note_rejects()

    def _backlog(self, positions: Positions) -> str:
        delayed = [each for each in self._managers if each.delay(positions) > DELAY_SECONDS]
        if not self._status.ready:
            return "This worker is taking over its partitions."
        if delayed:
            return f"The {delayed[0].stage} stage has a backlog on {delayed[0].topic}."
        if self._tables.archive and self._tables.archive.is_behind:
            return "This worker's copy of the archive is catching up."
        return ""

    def _note_rejects(self) -> None:
        if view := self._tables.view:
            rejects = sum(each.count for each in view.totals().rejected.values())
            if self._rejects is not None and rejects > self._rejects:
                self._status.arrivals.note_rejects(rejects - self._rejects, time.time())
            self._rejects = rejects

    async def _reconfigure(self, settings: Settings) -> None:
        self._context.settings = self._status.settings = settings
        for manager in self._managers:
            async with manager.locked() as tasks:
                for stage in (task.input.stage for task in tasks.values()):
                    stage.reconfigure(settings)

    def _read_gauges(self, tasks: list[Task]) -> None:
        status, evicted = self._status, Counter[str]()
        for task in tasks:
            evicted.update(task.store.evicted)
        status.evicted = dict(evicted)
        visitors = [task.input for task in tasks if isinstance(task.input, RequestInput)]
        status.open_sessions = sum(each.stage.progress.open_sessions for each in visitors)
        status.log_time = min((each.now for each in visitors), default=0) or None
        if not status.arrivals.last_line:  # an upgrade or expiry left the archive with no request
            status.arrivals.last_line = status.log_time
        stages = [task.input.stage for task in tasks]
        status.rule_count = next((s.rule_count for s in stages if isinstance(s, RuleMiner)), None)
        status.firing = next((s.firing for s in stages if isinstance(s, Traffic)), None)

    def _spawn(self, job: Awaitable[None]) -> None:
        self._jobs.append(asyncio.create_task(self._guard(job)))

    async def _guard(self, job: Awaitable[None]) -> None:
        try:
            await job
        except Exception as error:
            self._end(error)
        except asyncio.CancelledError:
            # aiokafka may pass on the cancellation of a task of its own, and the job would be lost.
            if not cast(asyncio.Task[None], asyncio.current_task()).cancelling():
                self._end(ConnectionError(f"a job was cancelled: {traceback.format_exc()}"))
            raise

    def _end(self, error: Exception | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(JOIN_POLL_SECONDS)
