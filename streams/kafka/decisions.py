"""The operator's decisions on Kafka: a compacted topic that every worker follows."""

import asyncio

from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.streams.decisions import TABLE, TOPIC, DecisionChanges, DecisionCopy, Decisions
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.erasures import Erasures
from footfall.streams.kafka.outbox import Outbox
from footfall.streams.kafka.replica import Replica
from footfall.streams.state.store import encoded

PATIENCE_SECONDS = 10


class DecisionTopic(DecisionCopy):
    """Make it in the worker's event loop, and change it from any other thread."""

    def __init__(self, context: WorkerContext) -> None:
        self.replica = Replica(context.directory / TOPIC, context.partition(TOPIC))
        self.erasures = Erasures(self.replica.saved, context.settings.privacy.fingerprint)
        super().__init__(self.replica.saved)
        self._producer, self._loop = context.outputs, asyncio.get_running_loop()

    def refresh(self) -> None:
        super().refresh()
        self.erasures.refresh()

    def _write(self, changes: DecisionChanges) -> None:
        outbox = Outbox()
        outbox[self.replica.partition] += encoded(TABLE, changes.items()).items()
        sending = asyncio.run_coroutine_threadsafe(outbox.send(self._producer), self._loop)
        try:
            sending.result(PATIENCE_SECONDS)
        except (KafkaError, TimeoutError) as error:
            raise FootfallError(f"Kafka has not confirmed the decision: {error!r}") from None
        Decisions._write(self, changes)  # so that this worker's next answer has it already
