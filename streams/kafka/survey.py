"""Looking at a cluster without changing it: no topic is made, and no group is joined."""

from typing import Any, NamedTuple

from aiokafka import TopicPartition

from footfall.streams.kafka.admission import client_id, conflicts
from footfall.streams.kafka.connections import COMMITTED, administering, client_options, consuming
from footfall.streams.kafka.lines import lines_in
from footfall.streams.kafka.topics import FORMAT_HEADER, LAYOUTS, Topics, topic
from footfall.streams.settings import Settings
from footfall.streams.sources.log_samples import SAMPLE_BYTES

# A message has one line or hundreds, so the sample goes back by these many until it is enough.
STEPS = 2, 16, 128, 1024


class ClusterSurvey(NamedTuple):
    """What `footfall check` has found on a cluster."""

    present: list[str]  # topics
    missing: list[str]
    faults: list[str]
    lines: dict[str, list[str]]  # the newest of the raw topic, by the format that they came with


async def survey(broker: str, settings: Settings) -> ClusterSurvey:
    """Check the topics and the running workers, and sample the newest lines."""
    kafka = settings.kafka
    async with administering(options := client_options(broker, kafka)) as admin:
        counts = await (topics := Topics(admin, kafka, LAYOUTS)).counts()
        # A topic that is missing will be made with the partitions that the settings give it.
        planned = {"requests": kafka.partitions, "news": kafka.site_partitions} | counts
        faults = await topics.faults(planned)
        missing = [topic(kafka, name) for name in LAYOUTS if name not in counts]
        brokers = len((await admin.describe_cluster())["brokers"])
        if missing and (wanted := kafka.replication) > brokers:
            faults += [f"kafka.replication is {wanted}, with only {brokers} to hold them"]
        # On an unused cluster, asking for a group could make the brokers create their offsets.
        if "requests" in counts:
            others = await conflicts(admin, kafka.prefix, client_id(settings))
            faults += {problem for _, problem in others}
        raw = [TopicPartition(topic(kafka, "raw"), n) for n in range(counts.get("raw", 0))]
        messages = await _newest(options, raw) if raw else []
    lines: dict[str, list[str]] = {}
    for message in messages:
        form = (dict(message.headers).get(FORMAT_HEADER) or b"").decode(errors="replace")
        has_format = bool(form or settings.input.format)
        if found := lines_in(message.value or b"", has_format=has_format):
            lines.setdefault(form, []).extend(found)
    return ClusterSurvey([topic(kafka, name) for name in counts], missing, faults, lines)


async def _newest(options: dict[str, Any], partitions: list[TopicPartition]) -> list[Any]:
    """Read the newest messages, up to about SAMPLE_BYTES."""
    async with consuming(**options, **COMMITTED) as consumer:
        consumer.assign(partitions)
        starts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
        found: list[Any] = []
        room = SAMPLE_BYTES
        for step in STEPS:
            firsts = {each: max(starts[each], ends[each] - step) for each in partitions}
            for partition, first in firsts.items():
                consumer.seek(partition, first)
            older = []
            while room > 0 and (due := [p for p in ends if await consumer.position(p) < ends[p]]):
                for partition, messages in (await consumer.getmany(*due, timeout_ms=500)).items():
                    for message in messages:
                        if message.offset < ends[partition] and room > 0:
                            older.append(message)
                            room -= len(message.value or b"")
            found, ends = older + found, firsts
        return found
