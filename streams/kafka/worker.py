"""One worker: every stage, for the partitions that Kafka gives it.

This process runs the visitors stage and follows the broadcasts, and its aide runs the rest. A
worker has one answer to trouble with Kafka, such as being fenced or losing the broker: it drops
all that it holds in memory and starts again from its checkpoints.
"""

import asyncio
import logging
import signal
import time
from collections import Counter
from pathlib import Path

from footfall.models.errors import FootfallError
from footfall.streams.kafka.admission import admit
from footfall.streams.kafka.aide import Aide
from footfall.streams.kafka.broadcasts import Broadcasts
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.shift import TROUBLE, Health, Shift
from footfall.streams.kafka.topics import ensure_topics
from footfall.streams.kafka.visitors import VisitorsTask
from footfall.streams.settings import Settings
from footfall.streams.summary import Status, Summary

RETRY_SECONDS = 2
JOIN_POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


async def work(
    broker: str, directory: Path, settings: Settings, summary: Summary, status: Status, aide: Aide
) -> bool:
    """Run until a signal or trouble. Tells whether to start again, in a fresh process."""
    stop = asyncio.Event()

    def stop_both() -> None:
        stop.set()
        aide.stop()

    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop_both)
    options = client_options(broker, settings.kafka)
    partitions = await ensure_topics(options, settings.kafka)
    context = WorkerContext(options, settings, partitions, directory, summary)
    try:
        await _VisitorsShift(context, status, aide).run(stop)
    except TROUBLE as error:
        _refuse_if_lasting(error, settings)
        log.warning("the work since the last checkpoint will be repeated: %r", error)
        while not stop.is_set():
            try:
                await ensure_topics(options, settings.kafka)
                return True
            except FootfallError as refusal:
                log.warning("waiting: %s", refusal)
                await asyncio.sleep(RETRY_SECONDS)
    return False


def _refuse_if_lasting(error: Exception, settings: Settings) -> None:
    """No new start mends these. They may come through Faust or the aide, as text."""
    if "InvalidSessionTimeout" in (text := repr(error)):
        raise FootfallError(
            f"the brokers refuse kafka.session_timeout = {settings.kafka.session_timeout}; keep it "
            "between their group.min.session.timeout.ms and group.max.session.timeout.ms"
        )
    if "AuthorizationFailed" in text:
        raise FootfallError(f"Kafka denies access ({text}); see the ACLs in docs/kafka.md")


class _VisitorsShift(Shift):
    def __init__(self, context: WorkerContext, status: Status, aide: Aide) -> None:
        group = context.settings.kafka.prefix
        self._broadcasts = Broadcasts(context, keeps_copies=status.keeps_copies)
        self._admission = asyncio.create_task(self._admit_on_joining())
        self._visitors = Crew(
            VisitorsTask, context, group, broadcasts=self._broadcasts, admission=self._admission
        )
        super().__init__(context, group, [self._visitors])
        self._status, self._aide, self._theirs = status, aide, Health()
        self._heard = time.monotonic()

    async def prepare(self) -> None:
        self.spawn(self._listen())
        await admit(self.context.options, self.context.settings, has_joined=False)
        self._aide.start(self.context.partitions)
        self.spawn(self._admit_aide())
        for follower in await self._broadcasts.open(self.context.options):
            self.spawn(follower)
        self._status.view = self._broadcasts.view

    async def observe(self, health: Health) -> None:
        status, theirs, tasks = self._status, self._theirs, self._visitors.tasks.values()
        is_silent = time.monotonic() - self._heard > self.context.settings.kafka.session_timeout
        status.ready = health.ready and theirs.ready and not is_silent
        status.checkpointed = min(health.checkpointed or 0, theirs.checkpointed or 0) or None
        status.evicted = health.evicted | theirs.evicted
        status.consumer_lag = health.consumer_lag | theirs.consumer_lag
        status.open_sessions = sum(task.visitors.progress.open_sessions for task in tasks)
        status.log_time = min((task.horizon.certain() for task in tasks), default=0) or None
        status.model = self._broadcasts.model

    async def leave(self) -> None:
        self._status.ready = False
        self._aide.stop()

    async def _admit_on_joining(self) -> None:
        while not self.app.consumer_generation_id:
            await asyncio.sleep(JOIN_POLL_SECONDS)
        await admit(self.context.options, self.context.settings, has_joined=True)

    async def _admit_aide(self) -> None:
        """Intake publishes addresses, so it waits until the stored state has accepted the key."""
        await self._admission
        while self.app.rebalancing:
            await asyncio.sleep(JOIN_POLL_SECONDS)
        await self._visitors.tend()
        self._aide.admit()

    async def _listen(self) -> None:
        summary, status = self.context.summary, self._status
        async for report in self._aide.reports():
            self._theirs, self._heard = report.health, time.monotonic()
            summary.requests, summary.alerts = report.requests, report.alerts
            summary.expired |= report.expired
            summary.rejects = Counter(report.rejects)
            status.rule_count, status.firing = report.rule_count, report.firing
