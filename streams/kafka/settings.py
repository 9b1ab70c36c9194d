"""How to reach Kafka, and how to lay the topics out."""

from typing import Annotated, Literal

from msgspec import Meta

from footfall.models.settings import Positive, Section
from footfall.models.time import DAY


class TlsSettings(Section, frozen=True):
    """The section `[kafka.tls]`."""

    enabled: bool = False
    ca_file: str = ""  # blank for the system's authorities
    cert_file: str = ""  # for a broker that asks for the client's certificate
    key_file: str = ""

    def __post_init__(self) -> None:
        if not self.enabled and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("files for TLS are given, but `enabled` is not true")


class SaslSettings(Section, frozen=True):
    """The section `[kafka.sasl]`."""

    mechanism: Literal["none", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "none"
    username: str = ""
    password: str = ""

    def __post_init__(self) -> None:
        if len({self.mechanism != "none", bool(self.username), bool(self.password)}) > 1:
            raise ValueError("SASL needs all of `mechanism`, `username` and `password`")


class KafkaSettings(Section, frozen=True):
    """The section `[kafka]`."""

    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")] = "footfall"
    partitions: Positive = 4
    site_partitions: Positive = 1
    teaching_partitions: Annotated[int, Meta(ge=0)] = 0  # 0 takes all
    replication: Annotated[int, Meta(ge=0)] = 0  # 0 takes three, or every broker if there are fewer
    retention: Positive = 7 * DAY
    session_timeout: Annotated[int, Meta(ge=6)] = 15  # brokers refuse less, as they come
    idle_timeout: Positive = 60
    checkpoint_interval: Annotated[float, Meta(gt=0, le=30)] = 1.0
    tls: TlsSettings = TlsSettings()
    sasl: SaslSettings = SaslSettings()

    def teaches(self, partition: int) -> bool:
        """Tell whether the rules, the training and the site map learn from this partition."""
        return not self.teaching_partitions or partition < self.teaching_partitions
