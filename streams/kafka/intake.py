"""The intake task: raw lines in; requests out, repartitioned by the client's network."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.census.notices import Flow
from footfall.models.clock import DAY, GUESS_WITNESSES, Clock, Tolerance, future_warning
from footfall.models.records import Reject
from footfall.models.requests import Request
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.task import Task
from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER
from footfall.streams.partitions import partition_of
from footfall.streams.settings import InputSettings
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.store import Store

# A raw partition is quiet after this long without a request, and says so this often.
IDLE_SECONDS = 1.0

# Committing the group's offset doubles the requests of a transaction, and intake makes many.
OFFSET_SECONDS = 0.5

# Lines read before other work gets a turn: some tens of milliseconds.
TURN_LINES = 5000

MOST_FORMATS = 8  # kept ready

log = logging.getLogger(__name__)


class IntakeTask(Task):
    stage = "intake"
    source = "raw"

    def restore(self, store: Store) -> None:
        self._clock = store.cell("clock", Clock)
        self._progress = store.cell("progress", Progress)
        self._progress.peers = self.context.partitions["raw"]
        self._heard = self._reported = self._told = time.monotonic()
        self._saw_the_future = False
        sessions, kafka = self.context.settings.sessions, self.context.settings.kafka
        # Where shippers share this partition, the others' lines are leaps while a slow one pauses.
        witnesses = max(kafka.idle_timeout, GUESS_WITNESSES)
        self._tolerance = Tolerance(sessions.step, sessions.lateness, witnesses)
        self.position = self.ledger.offset  # the same, but past the markers of transactions too
        self._intake = lru_cache(MOST_FORMATS)(self._new_intake)

    async def handle(self, messages: Sequence[Any]) -> None:
        requests: list[Request] = []
        rejected: list[Reject] = []
        for message in messages:
            if message.offset < self.ledger.offset:
                continue
            self.ledger.offset = self.position = message.offset + 1
            if message.headers and (token := dict(message.headers).get(FLUSH_HEADER)):
                self._progress.flush = token.hex()
                self._pass_on(requests, rejected)
                requests, rejected = [], []
                continue
            found, rejects = self._read(message)
            requests += found
            rejected += rejects
            if len(requests) + len(rejected) >= TURN_LINES:
                self._pass_on(requests, rejected)
                requests, rejected = [], []
                await asyncio.sleep(0)
        if requests:
            self._pass_on(requests, rejected)
        else:
            self._count([], rejected)

    def may_be_idle(self) -> bool:
        return time.monotonic() - self._reported >= IDLE_SECONDS

    def report_idle(self) -> None:
        """Call this only after seeing that no message waits."""
        self._report([], quiet=int(time.monotonic() - self._heard))

    async def _tell_group(self) -> None:
        if time.monotonic() - self._told >= OFFSET_SECONDS:
            self._told = time.monotonic()
            await super()._tell_group()

    def _read(self, message: Any) -> tuple[list[Request], list[Reject]]:
        place = f"{message.topic}/{message.partition}@{message.offset}"
        text = (message.value or b"").decode("utf-8-sig", "replace")
        form = dict(message.headers).get(FORMAT_HEADER) if message.headers else None
        requests, rejects = self._intake(form).read(Lines(place, 1, text.split("\n")))
        if not (requests or rejects or "\n" in text):
            rejects.append(Reject(f"{place}:1", place, 1, "empty", ""))
        return requests, rejects

    def _new_intake(self, form: bytes | None) -> Intake:
        settings = self.context.settings
        if form:
            try:
                settings = replace(settings, input=InputSettings(format=form.decode()))
            except ValueError as error:
                log.warning("%s names a format that cannot serve: %a", FORMAT_HEADER, str(error))
        return Intake(settings, log.warning)

    def _count(self, requests: list[Request], rejects: list[Reject]) -> None:
        if requests or rejects:
            self.context.summary.read(len(requests), rejects)
            self.emit(rejects)
            flow = Flow.of(requests, rejects)
            to = self.context.partition("news", self.number % self.context.partitions["news"])
            self.forward(to, [flow], Progress(), aside=True)

    def _pass_on(self, requests: list[Request], rejects: list[Reject]) -> None:
        self._count(requests, rejects)
        today = time.time()
        if not self._saw_the_future and (warning := future_warning(requests, today)):
            self._saw_the_future = True
            log.warning("%s: %s", self.name, warning)
        # Other partitions would borrow a far future from this one, and all their lines turn late.
        credible = [request for request in requests if request.time < today + DAY]
        firsts = [next(same) for _, same in groupby(credible, attrgetter("time"))]
        self._clock.cut([], firsts, self._tolerance, today)
        if requests and not credible:
            self._send(requests, None)  # as if it were quiet, or it would hold the clock for good
        else:
            self._heard = time.monotonic()
            self._report(requests, quiet=None)

    def _report(self, requests: list[Request], quiet: int | None) -> None:
        progress, clock = self._progress, self._clock
        progress.now, progress.quiet = clock.now, quiet
        progress.latest = clock.latest(self._tolerance, time.time())
        self._send(requests, progress)
        self._reported = time.monotonic()

    def _send(self, requests: list[Request], progress: Progress | None) -> None:
        """Every partition hears of the progress, whether or not there are requests for it."""
        count = self.context.partitions["requests"]
        shares: list[list[Request]] = [[] for _ in range(count)]
        for request in requests:
            if request.visitor:
                shares[_spread(request.client, count)].append(request)
        for number, share in enumerate(shares):
            self.forward(self.context.partition("requests", number), share, progress)


@lru_cache(1 << 15)
def _spread(client: str, count: int) -> int:
    return partition_of(network_of(client), count)
