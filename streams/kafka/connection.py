"""The settings of Kafka's clients, as aiokafka takes them."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer

from footfall.models.errors import FootfallError
from footfall.streams.kafka.settings import KafkaSettings, TlsSettings

# Of one partition. Logs compress some fifteen times, so this is a few tenths of a second of work.
FETCH_BYTES = 256 * 1024
# Events wake a consumer's fetcher. By default it also wakes five times a second, in case.
FETCHER_WAKE_MILLISECONDS = 5000


def client_options(broker: str, kafka: KafkaSettings) -> dict[str, Any]:
    """`broker` is HOST:PORT, or several with commas between."""
    protocol = "SSL" if kafka.tls.enabled else "PLAINTEXT"
    options: dict[str, Any] = {
        "bootstrap_servers": [address.strip() for address in broker.split(",")],
        "security_protocol": protocol,
        "ssl_context": _context(kafka.tls) if kafka.tls.enabled else None,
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


def _context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file or None)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file or None)
    except OSError as error:
        files = ", ".join(filter(None, [tls.ca_file, tls.cert_file, tls.key_file]))
        raise FootfallError(f"cannot use the files under [kafka.tls] ({files}): {error}") from None
    return context
