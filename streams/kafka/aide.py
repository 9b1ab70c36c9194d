"""A worker's second process: every stage but `visitors`, which alone can fill a core.

The two meet only on Kafka, as different workers would. Between them runs one connection, for
orders to start and stop and for reports. The aide ends when that closes, however the worker went.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread

from msgspec import Struct, field, msgpack

from footfall.models.errors import FootfallError
from footfall.models.records import Alert
from footfall.streams.kafka.connection import client_options
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.learners import RulesTask, TrainingTask
from footfall.streams.kafka.raw import RawReader
from footfall.streams.kafka.shift import TROUBLE, Health, Shift
from footfall.streams.kafka.site import SiteTask
from footfall.streams.kafka.traffic import TrafficTask
from footfall.streams.settings import Settings
from footfall.streams.summary import Summary
from footfall.streams.webhook import webhook

# Enough for its checkpoints, its groups and the webhook, and less than the 30 that a stop is given.
STOP_SECONDS = 26
_ADMIT = "admit"

log = logging.getLogger(__name__)


class Report(Struct):
    """Its part of the worker's summary and status."""

    health: Health = field(default_factory=Health)
    requests: int = 0
    rejects: dict[str, int] = {}
    alerts: int = 0
    expired: dict[str, int] = {}
    rule_count: int | None = None
    firing: list[Alert] | None = None
    trouble: str = ""  # that a new start may mend
    failure: str = ""  # that it would not


class Aide:
    """Make it before any thread, since it is forked. That spares it the seconds of importing."""

    def __init__(self, broker: str, directory: Path, settings: Settings) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._deadline: float | None = None  # once it is told to stop

        def child() -> None:
            self._connection.close()
            _serve(theirs, broker, directory, settings)

        with theirs:
            self._child = multiprocessing.get_context("fork").Process(target=child)
            self._child.start()

    def start(self, partitions: dict[str, int]) -> None:
        """Once the topics exist."""
        self._order(partitions)

    def admit(self) -> None:
        """Let it read raw lines, once the worker's settings are known to fit the cluster's."""
        self._order(_ADMIT)

    async def reports(self) -> AsyncIterator[Report]:
        """Raises whatever ends the aide before it is told to stop."""
        while True:
            try:
                data = await asyncio.to_thread(self._connection.recv_bytes)
                report = msgpack.decode(data, type=Report)
            except (EOFError, OSError):
                self._child.join()
                status = self._child.exitcode
                report = Report(failure=f"the worker's second process ended with status {status}")
            if self._deadline:
                return
            if report.failure:
                raise FootfallError(report.failure)
            if report.trouble:
                raise ConnectionError(report.trouble)
            yield report

    def stop(self) -> None:
        """Have it checkpoint and leave."""
        self._deadline = self._deadline or time.monotonic() + STOP_SECONDS
        self._order(None)

    def close(self) -> None:
        if self._deadline:
            self._child.join(max(0, self._deadline - time.monotonic()))
            if self._child.exitcode != 0:
                log.warning("the second process left no last checkpoint; its work will be repeated")
        self._child.kill()
        self._child.join()

    def _order(self, order: dict[str, int] | str | None) -> None:
        """The topics' partitions to start, then _ADMIT. None stops it."""
        with suppress(OSError):  # the reports tell of its end
            self._connection.send_bytes(msgpack.encode(order))


class _AideShift(Shift):
    def __init__(
        self,
        context: WorkerContext,
        tell: Callable[[Report], None],
        notify: Callable[[Alert], None],
        admitted: asyncio.Event,
    ) -> None:
        group = f"{context.settings.kafka.prefix}-site"
        self._rules = Crew(RulesTask, context, group)
        self._traffic = Crew(TrafficTask, context, group, notify=notify)
        others = Crew(TrainingTask, context, group), Crew(SiteTask, context, group)
        super().__init__(context, group, [self._rules, self._traffic, *others])
        self._raw = RawReader(context, self.guard)
        self.crews.append(self._raw.crew)
        self._tell, self._admitted = tell, admitted

    async def prepare(self) -> None:
        self.spawn(self._read_raw())

    async def observe(self, health: Health) -> None:
        raw, summary = self._raw, self.context.summary
        health.ready &= raw.joined
        health.consumer_lag[raw.crew.stage] = await raw.crew.lag(raw.consumer)
        report = Report(health, summary.requests, dict(summary.rejects), summary.alerts)
        report.expired = summary.expired
        rules, traffic = self._rules.tasks.get(0), self._traffic.tasks.get(0)
        report.rule_count = rules.rules.rule_count if rules else None
        report.firing = traffic.traffic.firing if traffic else None
        self._tell(report)

    async def leave(self) -> None:
        await self._raw.consumer.stop()

    async def _read_raw(self) -> None:
        await self._admitted.wait()
        await self._raw.read()


def _serve(
    connection: "Connection[bytes, bytes]", broker: str, directory: Path, settings: Settings
) -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)  # they are for the worker, which says when to stop

    def tell(report: Report) -> None:
        with suppress(OSError):
            connection.send_bytes(msgpack.encode(report))

    async def work(partitions: dict[str, int], notify: Callable[[Alert], None]) -> None:
        stop, admitted = asyncio.Event(), asyncio.Event()
        Thread(target=_obey, args=(connection, loop, admitted, stop), daemon=True).start()
        options = client_options(broker, settings.kafka)
        context = WorkerContext(options, settings, partitions, directory, Summary())
        await _AideShift(context, tell, notify, admitted).run(stop)

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    status = 1
    with suppress(EOFError), webhook(settings.alerts.webhook, log.warning) as notify:
        try:
            if partitions := msgpack.decode(connection.recv_bytes()):
                loop.run_until_complete(work(partitions, notify))
            status = 0
        except TROUBLE as error:
            tell(Report(trouble=repr(error)))
        except (FootfallError, OSError) as error:
            tell(Report(failure=str(error)))
    os._exit(status)  # Kafka's clients may be waiting for a lost broker


def _obey(
    connection: "Connection[bytes, bytes]",
    loop: asyncio.AbstractEventLoop,
    admitted: asyncio.Event,
    stop: asyncio.Event,
) -> None:
    with suppress(EOFError, OSError):
        while True:
            order = msgpack.decode(connection.recv_bytes())
            loop.call_soon_threadsafe(admitted.set if order == _ADMIT else stop.set)
    os._exit(1)
