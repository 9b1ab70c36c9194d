"""What one process of a worker does, from its start until a stop or trouble."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any

from aiokafka.errors import KafkaError
from msgspec import Struct

from footfall.streams.kafka.app import make_app, raise_group_error
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.crew import Crew
from footfall.streams.kafka.task import OutOfStepError

# What a new start from the last checkpoints may mend.
TROUBLE = KafkaError, TimeoutError, ConnectionError, OutOfStepError

# For the last checkpoints, and again for leaving the consumer groups.
PARTING_SECONDS = 10
WATCH_SECONDS = 0.25
# A process that uses this share of a core is behind, and catches up sooner with fewer checkpoints.
BUSY_SHARE = 0.85
BUSY_INTERVALS = 5


class Health(Struct):
    ready: bool = False
    checkpointed: float | None = None
    evicted: dict[str, int] = {}  # by table
    consumer_lag: dict[str, int] = {}  # by stage


class Shift(ABC):
    def __init__(self, context: WorkerContext, group: str, agents: Sequence[Crew[Any]]) -> None:
        self.context = context
        self.crews = list(agents)
        self._agents = agents
        self.app = make_app(context, group, agents, self.guard)
        self._ended: asyncio.Future[BaseException | None] = asyncio.Future()
        self._jobs: list[asyncio.Task[None]] = []

    @abstractmethod
    async def prepare(self) -> None:
        """Before the agents start."""

    @abstractmethod
    async def observe(self, health: Health) -> None:
        """A few times a second, with the agents' health."""

    @abstractmethod
    async def leave(self) -> None:
        """While the agents leave their group."""

    async def run(self, stop: asyncio.Event) -> None:
        self.spawn(self._start())
        self.spawn(self._stop_on(stop))
        error = await self._ended
        for job in self._jobs:
            job.cancel()
        # Leaving the groups spares the others a session timeout, and no more than that.
        leaving = [self.leave()]
        if self.app.consumer_generation_id:  # Faust hangs if it is stopped half started
            leaving.append(self.app.stop())
        with suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                await asyncio.gather(*leaving, return_exceptions=True)
        if error:
            raise error

    def spawn(self, job: Awaitable[None]) -> None:
        self._jobs.append(asyncio.create_task(self.guard(job)))

    async def guard(self, job: Awaitable[None]) -> None:
        """Its failure ends the shift."""
        try:
            await job
        except Exception as error:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _start(self) -> None:
        await self.context.outputs.start()
        await self.prepare()
        for crew in self._agents:
            self.spawn(self._tend(crew))
        self.spawn(self._watch())
        await self.app.start()

    async def _stop_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        async with asyncio.timeout(PARTING_SECONDS):
            await asyncio.gather(*(crew.release() for crew in self.crews))
        self._end(None)

    async def _tend(self, crew: Crew[Any]) -> None:
        while True:
            for _ in range(BUSY_INTERVALS):
                spent, began = time.process_time(), time.monotonic()
                await asyncio.sleep(self.context.settings.kafka.checkpoint_interval)
                if time.process_time() - spent < BUSY_SHARE * (time.monotonic() - began):
                    break
            await crew.tend()
            self.context.checkpointed = time.time()  # one without tasks is not behind

    async def _watch(self) -> None:
        app = self.app
        while not app.crashed:
            await asyncio.sleep(WATCH_SECONDS)
            lag = {crew.stage: await crew.lag(app.consumer) for crew in self._agents}
            evicted: Counter[str] = Counter()
            for task in (task for crew in self._agents for task in crew.tasks.values()):
                evicted.update(task.store.evicted)
            has_joined = bool(app.consumer_generation_id) and not app.rebalancing
            if not has_joined:
                await raise_group_error(app)
            is_ready = has_joined and all(crew.ready for crew in self.crews)
            await self.observe(Health(is_ready, self.context.checkpointed, dict(evicted), lag))
        raise ConnectionError(f"Faust stopped: {app.crash_reason!r}")
