"""What `footfall forget` does on Kafka: it records an erasure, and collects the receipts."""

import asyncio
import logging
import time
from collections import Counter
from secrets import token_hex
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from footfall.models.defence.decisions import Decision
from footfall.models.erasure import Erasure
from footfall.models.errors import FootfallError
from footfall.streams.decisions import TOPIC, DecisionReplica
from footfall.streams.kafka.connections import COMMITTED, broker_error, client_options, consuming
from footfall.streams.kafka.erasures import ERASURES, RECEIPTS, Receipt
from footfall.streams.kafka.topics import ensure_topics, topic
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.streams.state.database import Database
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store, encoded
from footfall.streams.topology import TOPOLOGY

RECEIPT_TIMEOUT_SECONDS = 30
POLL_MILLISECONDS = 200


class ErasureResult(NamedTuple):
    """What the workers have answered to an erasure."""

    erased: dict[str, int]
    waiting: list[str]  # the tasks that have yet to answer
    decisions: list[Decision]


def erase_on(broker: str, erasure: Erasure, settings: Settings) -> ErasureResult:
    """Have the workers erase a client, and wait a while for their receipts."""
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # the error says it all
    options = client_options(broker, settings.kafka)
    try:
        return asyncio.run(_erase(options, erasure, settings))
    except (KafkaError, TimeoutError, ValueError) as error:
        raise FootfallError(f"{broker_error(options, error)}, and run this again") from None


async def _erase(options: dict[str, Any], erasure: Erasure, settings: Settings) -> ErasureResult:
    id, partition = token_hex(8), TopicPartition(topic(settings.kafka, TOPIC), 0)
    async with (
        asyncio.timeout(3 * RECEIPT_TIMEOUT_SECONDS),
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
        with open_state(None) as replica:
            if result := await _collect(consumer, replica, id, tasks):
                return result
        await producer.send_and_wait(partition.topic, None, key, partition=0)
    raise FootfallError(
        "the workers have another privacy.key, or none, and nothing was erased; set the same"
    )


async def _collect(
    consumer: AIOKafkaConsumer, replica: Database, id: str, tasks: list[str]
) -> ErasureResult | None:
    """Wait for the receipts. Gives None if the workers have another privacy.key."""
    store, deadline = Store(replica), time.monotonic() + RECEIPT_TIMEOUT_SECONDS
    while True:
        for messages in (await consumer.getmany(timeout_ms=POLL_MILLISECONDS)).values():
            replica.commit({message.key: message.value for message in messages})
        erasures = store.table(ERASURES, str, Erasure).scan()
        ids = {id, *(each for each, _ in erasures if each.startswith(id))}
        receipts = dict(store.table(RECEIPTS, tuple[str, str], Receipt).scan())
        due = [(each, task) for each in ids for task in tasks] + [(id, Stream.ARCHIVE)]
        answers = [receipts[each] for each in due if each in receipts]
        if any(each.has_other_key for each in answers):
            return None
        if len(answers) == len(due) or time.monotonic() >= deadline:
            erased = sum((Counter(each.erased) for each in answers), Counter[str]())
            waiting = sorted({name for each, name in due if (each, name) not in receipts})
            return ErasureResult(erased, waiting, DecisionReplica(replica).current())
