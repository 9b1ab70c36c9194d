"""What `footfall forget` does on Kafka: it records an erasure, and collects the receipts."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from secrets import token_hex
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from footfall.models.defence.decisions import Decision
from footfall.models.erasure import Erasure
from footfall.models.errors import FootfallError
from footfall.streams.decisions import TOPIC, DecisionCopy
from footfall.streams.kafka.connection import client_options, consuming
from footfall.streams.kafka.erasures import ERASURES, RECEIPTS, Receipt
from footfall.streams.kafka.replica import COMMITTED
from footfall.streams.kafka.topics import ensure_topics, topic
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.streams.state.store import Table, encoded
from footfall.streams.topology import TOPOLOGY

PATIENCE_SECONDS = 30
POLL_MILLISECONDS = 200


class Outcome(NamedTuple):
    erased: dict[str, int]
    waiting: list[str]  # the tasks that have yet to answer
    decisions: list[Decision]


class _Entries(dict[bytes, bytes | None]):
    """What has been read of the topic."""

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return ((key, value) for key, value in self.items() if value and key.startswith(prefix))

    def table(self, name: str, key_type: Any, value_type: Any) -> dict[Any, Any]:
        return dict(Table[Any, Any](self, name, key_type, value_type).scan())


def erase_on(broker: str, erasure: Erasure, settings: Settings) -> Outcome:
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # the error says it all
    try:
        return asyncio.run(_erase(client_options(broker, settings.kafka), erasure, settings))
    except (KafkaError, TimeoutError, ValueError) as error:
        raise FootfallError(
            f"cannot use Kafka at {broker} ({str(error) or 'no answer'}); check --broker, "
            "[kafka.tls] and [kafka.sasl], and run this again"
        ) from None


async def _erase(options: dict[str, Any], erasure: Erasure, settings: Settings) -> Outcome:
    id, partition = token_hex(8), TopicPartition(topic(settings.kafka, TOPIC), 0)
    async with (
        asyncio.timeout(3 * PATIENCE_SECONDS),
        consuming(**options, **COMMITTED) as consumer,
        AIOKafkaProducer(**options, enable_idempotence=True) as producer,
    ):
        if partition.topic not in await consumer.topics():
            raise FootfallError(
                f"Kafka has no topic {partition.topic}; give the workers' kafka.prefix"
            )
        counts = await ensure_topics(options, settings.kafka, ["raw", "requests", "news"])
        tasks = [f"{n.name}-{p}" for n in TOPOLOGY[1:] for p in range(counts.get(n.input, 1))]
        [(key, value)] = encoded(ERASURES, [(id, erasure)]).items()
        await producer.send_and_wait(partition.topic, value, key, partition=0)
        consumer.assign([partition])
        try:
            return await _collect(consumer, id, tasks)
        except _OtherKeyError:
            await producer.send_and_wait(partition.topic, None, key, partition=0)
            raise


class _OtherKeyError(FootfallError):
    pass


async def _collect(consumer: AIOKafkaConsumer, id: str, tasks: list[str]) -> Outcome:
    entries, deadline = _Entries(), time.monotonic() + PATIENCE_SECONDS
    while True:
        for messages in (await consumer.getmany(timeout_ms=POLL_MILLISECONDS)).values():
            entries.update((message.key, message.value) for message in messages)
        ids = {id, *(each for each in entries.table(ERASURES, str, Erasure) if each.startswith(id))}
        receipts = entries.table(RECEIPTS, tuple[str, str], Receipt)
        due = [(each, task) for each in ids for task in tasks] + [(id, Stream.ARCHIVE)]
        answers = [receipts[each] for each in due if each in receipts]
        if any(each.has_other_key for each in answers):
            raise _OtherKeyError(
                "the workers have another privacy.key, or none, and nothing was erased; "
                "set the same"
            )
        if len(answers) == len(due) or time.monotonic() >= deadline:
            erased = sum((Counter(each.erased) for each in answers), Counter[str]())
            waiting = sorted({name for each, name in due if (each, name) not in receipts})
            return Outcome(erased, waiting, DecisionCopy(entries).current())
