"""The settings, as aiokafka takes them."""

import ssl
from typing import Any

from footfall.models.errors import FootfallError
from footfall.streams.kafka.settings import KafkaSettings, TlsSettings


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


def _context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file or None)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file or None)
    except OSError as error:
        files = ", ".join(filter(None, [tls.ca_file, tls.cert_file, tls.key_file]))
        raise FootfallError(f"cannot use the files under [kafka.tls] ({files}): {error}") from None
    return context
