"""Making aiokafka's clients from the settings, and producing in bulk."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.streams.kafka.settings import KafkaSettings, TlsSettings

# Of one partition. Logs compress some fifteen times, so this is a few tenths of a second of work.
FETCH_BYTES = 256 * 1024
# Events wake a consumer's fetcher. By default it also wakes five times a second, in case.
FETCHER_WAKE_MILLISECONDS = 5000
# The broker answers with the first new record, so a long wait delays nothing.
FOLLOW_MILLISECONDS = 10_000
ADMIN_TIMEOUT_SECONDS = 30

COMMITTED = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
FOLLOWER = COMMITTED | {
    "fetch_max_wait_ms": FOLLOW_MILLISECONDS,
    "consumer_timeout_ms": FETCHER_WAKE_MILLISECONDS,
}
PRODUCER = {
    "compression_type": "snappy",  # aiokafka's lz4 is fixed at a level ten times slower
    "max_batch_size": 256 * 1024,
    "retry_backoff_ms": 10,  # a transaction's first write is often told to wait for the last one
}


def client_options(broker: str, kafka: KafkaSettings) -> dict[str, Any]:
    """Give the options for any client. `broker` is HOST:PORT, or several with commas between."""
    protocol = "SSL" if kafka.tls.enabled else "PLAINTEXT"
    options: dict[str, Any] = {
        "bootstrap_servers": [address.strip() for address in broker.split(",")],
        "security_protocol": protocol,
        "ssl_context": _ssl_context(kafka.tls) if kafka.tls.enabled else None,
    }
    if kafka.sasl.mechanism != "none":
        options["security_protocol"] = f"SASL_{protocol}"
        options["sasl_mechanism"] = kafka.sasl.mechanism
        options["sasl_plain_username"] = kafka.sasl.username
        options["sasl_plain_password"] = kafka.sasl.password
    return options


@asynccontextmanager
async def consuming(**options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """Start a consumer with no group, and stop it afterwards."""
    consumer = AIOKafkaConsumer(**options)
    try:
        await consumer.start()
        yield consumer
    finally:
        # It cancels its own tasks, and raises their CancelledError if one had yet to begin.
        if any(await asyncio.gather(consumer.stop(), return_exceptions=True)):
            await consumer._client.close()


@asynccontextmanager
async def administering(options: dict[str, Any]) -> AsyncIterator[AIOKafkaAdminClient]:
    """Start an admin client for a short job, and explain its failure."""
    admin = AIOKafkaAdminClient(**options)
    try:
        async with asyncio.timeout(ADMIN_TIMEOUT_SECONDS):
            await admin.start()
            yield admin
    except (KafkaError, OSError) as error:
        raise broker_error(options, error) from None
    finally:
        await admin.close()


def broker_error(options: dict[str, Any], cause: Exception) -> FootfallError:
    """Word a client's failure for the operator."""
    return FootfallError(
        f"cannot use Kafka at {','.join(options['bootstrap_servers'])} "
        f"({str(cause) or 'no answer'}); check --broker, [kafka.tls], [kafka.sasl] and the ACLs"
    )


def _ssl_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file or None)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file or None)
    except OSError as error:
        files = ", ".join(filter(None, [tls.ca_file, tls.cert_file, tls.key_file]))
        raise FootfallError(f"cannot use the files under [kafka.tls] ({files}): {error}") from None
    return context


class Outbox(defaultdict[TopicPartition, list[tuple[bytes | None, bytes | None]]]):
    """Keys and values to send, by partition. One by one, aiokafka would cost more than we do."""

    def __init__(self) -> None:
        super().__init__(list)

    async def send(self, producer: AIOKafkaProducer) -> dict[TopicPartition, int]:
        """Empty the outbox. Gives each partition's offset after its messages, all acknowledged."""
        pending = dict(self)
        self.clear()
        ends = await asyncio.gather(*(_send(producer, *each) for each in pending.items()))
        return dict(zip(pending, ends, strict=True))


async def _send(producer: AIOKafkaProducer, to: TopicPartition, messages: list[Any]) -> int:
    sent = []
    batch = producer.create_batch()
    for key, value in messages:
        while batch.append(timestamp=None, key=key, value=value) is None:
            sent.append(await producer.send_batch(batch, to.topic, partition=to.partition))
            batch = producer.create_batch()
    count = batch.record_count()
    sent.append(await producer.send_batch(batch, to.topic, partition=to.partition))
    return int((await asyncio.gather(*sent))[-1].offset + count)
