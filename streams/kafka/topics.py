"""The topics: creating those that are missing, and refusing those that cannot work."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidPartitionsError, TopicAlreadyExistsError, for_code

from footfall.models.errors import FootfallError
from footfall.models.plurals import numbered
from footfall.models.records import OUTPUTS
from footfall.models.time import DAY
from footfall.streams.kafka.connections import administering
from footfall.streams.kafka.settings import KafkaSettings

# A raw message with this header closes all sessions, once every raw partition has had the value.
FLUSH_HEADER = "footfall-flush"
# The log format of a raw message's lines, if its sender knows better than the workers.
FORMAT_HEADER = "footfall-format"

# How long a compacted topic remembers a deletion.
TOMBSTONE_SECONDS = DAY
_COMPACTED = {
    "cleanup.policy": "compact",
    "delete.retention.ms": str(TOMBSTONE_SECONDS * 1000),
    # Kafka compacts only closed segments, and recovery reads whatever is not yet compacted.
    "segment.bytes": str(64 << 20),
}
# Kafka's default, near enough. What footfall writes stays well below it.
MESSAGE_BYTES = 1_000_000
REPLICAS = 3

log = logging.getLogger(__name__)


class _Layout(NamedTuple):
    compacted: bool = False
    single: bool = False  # its reader must see everything
    follows: str | None = None  # has a partition for each of that topic's


_SINGLE_TABLE = _Layout(compacted=True, single=True)
LAYOUTS = {
    **dict.fromkeys(["raw", "requests", "news", *OUTPUTS, "links"], _Layout()),
    **dict.fromkeys(["lessons", "examples", "minutes", "archive"], _Layout(single=True)),
    **dict.fromkeys(["rulebook", "model", "signs", "decisions"], _SINGLE_TABLE),
    **dict.fromkeys(["rules-changelog", "training-changelog", "traffic-changelog"], _SINGLE_TABLE),
    "intake-changelog": _Layout(compacted=True, follows="raw"),
    "visitors-changelog": _Layout(compacted=True, follows="requests"),
    "site-changelog": _Layout(compacted=True, follows="news"),
}


def topic(kafka: KafkaSettings, name: str) -> str:
    """Give a topic's full name."""
    return f"{kafka.prefix}.{name}"


async def ensure_topics(
    options: dict[str, Any], kafka: KafkaSettings, names: Iterable[str] = LAYOUTS
) -> dict[str, int]:
    """Create missing topics, refuse faulty ones, and give each one's number of partitions."""
    async with administering(options) as admin:
        return await Topics(admin, kafka, names).ensure()


class Topics:
    """Some of footfall's topics, by their short names."""

    def __init__(
        self, admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: Iterable[str]
    ) -> None:
        self._admin, self._kafka = admin, kafka
        self._names = {topic(kafka, name): name for name in names}
        self._found: dict[str, list[dict[str, Any]]] = {}  # partitions, as the broker has them

    async def ensure(self) -> dict[str, int]:
        counts = await self.counts()
        if missing := [name for name in self._names.values() if name not in counts]:
            await self._create(missing, counts)
        while len(counts := await self.counts()) < len(self._names):
            await asyncio.sleep(0.1)  # brokers hear of a new topic a moment later
        if counts.get("intake-changelog", wanted := counts["raw"]) < wanted:
            more = {topic(self._kafka, "intake-changelog"): NewPartitions(wanted)}
            with suppress(InvalidPartitionsError):  # another worker was quicker
                await self._admin.create_partitions(more)
            while (counts := await self.counts())["intake-changelog"] < wanted:
                await asyncio.sleep(0.1)
        if faults := await self.faults(counts):
            raise FootfallError(f"{'; '.join(faults)}. Mend that, or set another kafka.prefix")
        return counts

    async def counts(self) -> dict[str, int]:
        """Count the partitions of those that exist."""
        # Asking by name could make the broker create a topic with its own defaults.
        self._found = {
            self._names[each["topic"]]: each["partitions"]
            for each in await self._admin.describe_topics()
            if each["topic"] in self._names and each["partitions"]
        }
        return {name: len(partitions) for name, partitions in self._found.items()}

    async def faults(self, counts: dict[str, int]) -> list[str]:
        """List what is wrong with those that `counts()` found, and warn of fragile ones."""
        faults, fragile = [], []
        for full, config in await self._configs() if self._found else ():
            name = self._names[full]
            faults += [f"{full} {fault}" for fault in _faults_of(name, config, counts)]
            if int(config["min.insync.replicas"]) >= len(self._found[name][0]["replicas"]) > 1:
                fragile.append(full)
        if fragile:
            log.warning(
                "writes stop whenever one broker is down, since min.insync.replicas asks for every "
                "replica; lower it with kafka-configs.sh for %s",
                ", ".join(sorted(fragile)),
            )
        return faults

    async def _create(self, names: list[str], counts: dict[str, int]) -> None:
        kafka, brokers = self._kafka, (await self._admin.describe_cluster())["brokers"]
        replicas = kafka.replication or min(REPLICAS, len(brokers))
        expiring = {"cleanup.policy": "delete", "retention.ms": str(kafka.retention * 1000)}
        in_sync = {"min.insync.replicas": str((replicas + 1) // 2)}  # one may always be down
        topics = []
        for name in names:
            compacted, single, follows = LAYOUTS[name]
            config = (_COMPACTED if compacted else expiring) | in_sync
            leader = follows or name
            wanted = kafka.site_partitions if leader == "news" else kafka.partitions
            partitions = 1 if single else counts.get(leader, wanted)
            topics.append(NewTopic(topic(kafka, name), partitions, replicas, topic_configs=config))
        for name, code, message in (await self._admin.create_topics(topics)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                reason = message or for_code(code).__name__
                raise FootfallError(f"cannot create the topic {name}: {reason}")

    async def _configs(self) -> list[tuple[str, dict[str, str]]]:
        """Fetch the settings of those that this user may describe."""
        names = (topic(self._kafka, name) for name in self._found)
        wanted = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        return [
            (name, {entry[0]: entry[1] for entry in entries})
            for response in await self._admin.describe_configs(wanted)
            for code, _, _, name, entries in response.resources
            if not code
        ]


def _faults_of(name: str, config: dict[str, str], counts: dict[str, int]) -> Iterator[str]:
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
