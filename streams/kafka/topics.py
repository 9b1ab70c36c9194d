"""The topics: creating those that are missing, and refusing those that cannot work."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidPartitionsError, KafkaError, TopicAlreadyExistsError, for_code

from footfall.models.errors import FootfallError
from footfall.models.records import OUTPUTS
from footfall.models.robots.wordings import numbered
from footfall.models.time import DAY
from footfall.streams.kafka.settings import KafkaSettings

# A raw message with this header closes all sessions, once every raw partition has had the value.
FLUSH_HEADER = "footfall-flush"
# The log format of a raw message's lines, if its sender knows better than the workers.
FORMAT_HEADER = "footfall-format"

# How long a compacted topic remembers a deletion.
TOMBSTONE_SECONDS = DAY
# Kafka compacts only closed segments, and recovery reads whatever is not yet compacted.
SEGMENT_BYTES = 64 << 20
# Kafka's default, near enough. What footfall writes stays well below it.
MESSAGE_BYTES = 1_000_000
REPLICAS = 3
PATIENCE_SECONDS = 30

log = logging.getLogger(__name__)

_Partitions = dict[str, list[dict[str, Any]]]  # as the broker describes them, by topic


class _Layout(NamedTuple):
    compacted: bool = False
    single: bool = False  # its reader must see everything
    follows: str | None = None  # has a partition for each of that topic's


LAYOUTS = {
    **dict.fromkeys(["raw", "requests", "news", *OUTPUTS, "links"], _Layout()),
    **dict.fromkeys(["lessons", "examples", "minutes", "archive"], _Layout(single=True)),
    **dict.fromkeys(
        [
            "rulebook",
            "model",
            "signs",
            "decisions",
            "rules-changelog",
            "training-changelog",
            "traffic-changelog",
        ],
        _Layout(compacted=True, single=True),
    ),
    "intake-changelog": _Layout(compacted=True, follows="raw"),
    "visitors-changelog": _Layout(compacted=True, follows="requests"),
    "site-changelog": _Layout(compacted=True, follows="news"),
}


def topic(kafka: KafkaSettings, name: str) -> str:
    return f"{kafka.prefix}.{name}"


async def ensure_topics(
    options: dict[str, Any], kafka: KafkaSettings, names: Iterable[str] = LAYOUTS
) -> dict[str, int]:
    """Gives each topic's number of partitions."""
    admin = AIOKafkaAdminClient(**options)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await admin.start()
            return await Topics(admin, kafka, list(names)).ensure()
    except (KafkaError, OSError) as error:
        raise FootfallError(
            f"cannot use Kafka at {','.join(options['bootstrap_servers'])} "
            f"({str(error) or 'no answer'}); check --broker, [kafka.tls] and [kafka.sasl]"
        ) from None
    finally:
        await admin.close()


class Topics:
    def __init__(self, admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str]) -> None:
        self._admin = admin
        self._kafka = kafka
        self._names = {topic(kafka, name): name for name in names}

    async def ensure(self) -> dict[str, int]:
        counts = partition_counts(await self.partitions())
        if missing := [name for name in self._names.values() if name not in counts]:
            await self._create(missing, counts)
        while len(partitions := await self.partitions()) < len(self._names):
            await asyncio.sleep(0.1)  # brokers hear of a new topic a moment later
        counts = partition_counts(partitions)
        if counts.get("intake-changelog", counts["raw"]) < (wanted := counts["raw"]):
            more = {topic(self._kafka, "intake-changelog"): NewPartitions(wanted)}
            with suppress(InvalidPartitionsError):  # another worker was quicker
                await self._admin.create_partitions(more)
            while (counts := partition_counts(await self.partitions()))[
                "intake-changelog"
            ] < wanted:
                await asyncio.sleep(0.1)
        configs = await self.configs()
        self.warn_if_fragile(configs, partitions)
        faults = [
            f"{topic(self._kafka, name)} {fault}"
            for name, config in configs
            for fault in faults_of(name, config, counts)
        ]
        if faults:
            raise FootfallError(f"{'; '.join(faults)}. Mend that, or set another kafka.prefix")
        return counts

    def warn_if_fragile(
        self, configs: list[tuple[str, dict[str, str]]], partitions: _Partitions
    ) -> None:
        if fragile := [
            topic(self._kafka, name)
            for name, config in configs
            if int(config["min.insync.replicas"]) >= len(partitions[name][0]["replicas"]) > 1
        ]:
            log.warning(
                "writes stop whenever one broker is down, since min.insync.replicas asks for every "
                "replica; lower it with kafka-configs.sh for %s",
                ", ".join(sorted(fragile)),
            )

    async def partitions(self) -> _Partitions:
        # Asking by name could make the broker create a topic with its own defaults.
        return {
            self._names[each["topic"]]: each["partitions"]
            for each in await self._admin.describe_topics()
            if each["topic"] in self._names and each["partitions"]
        }

    async def _create(self, names: list[str], counts: dict[str, int]) -> None:
        kafka, brokers = self._kafka, (await self._admin.describe_cluster())["brokers"]
        replicas = kafka.replication or min(REPLICAS, len(brokers))
        topics = []
        for name in names:
            compacted, single, follows = LAYOUTS[name]
            config = {"cleanup.policy": "delete", "retention.ms": str(kafka.retention * 1000)}
            if compacted:
                config = {
                    "cleanup.policy": "compact",
                    "delete.retention.ms": str(TOMBSTONE_SECONDS * 1000),
                    "segment.bytes": str(SEGMENT_BYTES),
                }
            config["min.insync.replicas"] = str((replicas + 1) // 2)  # one may always be down
            leader = follows or name
            wanted = kafka.site_partitions if leader == "news" else kafka.partitions
            partitions = 1 if single else counts.get(leader, wanted)
            topics.append(NewTopic(topic(kafka, name), partitions, replicas, topic_configs=config))
        for name, code, message in (await self._admin.create_topics(topics)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                reason = message or for_code(code).__name__
                raise FootfallError(f"cannot create the topic {name}: {reason}")

    async def configs(self) -> list[tuple[str, dict[str, str]]]:
        """Of the topics that this user may describe."""
        wanted = [ConfigResource(ConfigResourceType.TOPIC, name) for name in self._names]
        return [
            (self._names[name], {entry[0]: entry[1] for entry in entries})
            for response in await self._admin.describe_configs(wanted)
            for code, _, _, name, entries in response.resources
            if not code
        ]


def partition_counts(partitions: _Partitions) -> dict[str, int]:
    return {name: len(each) for name, each in partitions.items()}


def faults_of(name: str, config: dict[str, str], counts: dict[str, int]) -> Iterator[str]:
    layout, policy = LAYOUTS[name], config["cleanup.policy"]
    if layout.compacted and policy != "compact":
        yield f"has cleanup.policy={policy}, which would delete state; it needs compact"
    if not layout.compacted and "compact" in policy:
        yield f"has cleanup.policy={policy}, which would drop records; it needs delete"
    if layout.compacted and int(config["delete.retention.ms"]) < TOMBSTONE_SECONDS * 1000:
        yield f"forgets deletions too soon; it needs delete.retention.ms={TOMBSTONE_SECONDS * 1000}"
    if name != "raw" and int(config["max.message.bytes"]) < MESSAGE_BYTES:
        yield f"takes only small messages; it needs max.message.bytes={MESSAGE_BYTES}"
    if layout.single and counts[name] != 1:
        yield f"has {counts[name]} partitions, and needs exactly 1"
    if (leader := layout.follows) and leader != "raw" and counts[name] != counts[leader]:
        yield (
            f"has {numbered(counts[name], 'partition')} and the {leader} topic {counts[leader]}, "
            "which would part visitors from their state"
        )
