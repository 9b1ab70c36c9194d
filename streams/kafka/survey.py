"""Looking at a cluster without changing it: no topic is made, and no group is joined."""

import asyncio
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from footfall.models.errors import FootfallError
from footfall.streams.kafka import admission, topics
from footfall.streams.kafka.connection import client_options, consuming
from footfall.streams.kafka.lines import lines_in
from footfall.streams.settings import Settings
from footfall.streams.sources.samples import SAMPLE_BYTES

# A message has one line or hundreds, so the sample goes back by these many until it is enough.
STEPS = 2, 16, 128, 1024


class Survey(NamedTuple):
    present: list[str]  # topics
    missing: list[str]
    faults: list[str]
    lines: dict[str, list[str]]  # the newest of the raw topic, by the format that they came with


async def survey(broker: str, settings: Settings) -> Survey:
    options = client_options(broker, settings.kafka)
    admin = AIOKafkaAdminClient(**options)
    try:
        async with asyncio.timeout(topics.PATIENCE_SECONDS):
            await admin.start()
            return await _survey(admin, options, settings)
    except (KafkaError, OSError) as error:
        raise FootfallError(
            f"cannot use Kafka at {broker} ({str(error) or 'no answer'}); check --broker, "
            "[kafka.tls], [kafka.sasl] and the ACLs"
        ) from None
    finally:
        await admin.close()


async def _survey(
    admin: AIOKafkaAdminClient, options: dict[str, Any], settings: Settings
) -> Survey:
    kafka, names = settings.kafka, list(topics.LAYOUTS)
    described = topics.Topics(admin, kafka, names)
    partitions = await described.partitions()
    counts = topics.partition_counts(partitions)
    present = topics.Topics(admin, kafka, list(counts))
    configs = await present.configs() if counts else []
    present.warn_if_fragile(configs, partitions)
    # A topic that is missing will be made with the partitions that the settings give it.
    planned = {"requests": kafka.partitions, "news": kafka.site_partitions} | counts
    faults = [
        f"{topics.topic(kafka, name)} {fault}"
        for name, config in configs
        for fault in topics.faults_of(name, config, planned)
    ]
    missing = [topics.topic(kafka, name) for name in names if name not in counts]
    brokers = len((await admin.describe_cluster())["brokers"])
    if missing and kafka.replication > brokers:
        faults.append(f"kafka.replication is {kafka.replication}, with only {brokers} to hold them")
    # Where no worker has been, asking for its group could make the brokers create their offsets.
    if "requests" in counts:
        ours = admission.client_id(settings)
        faults += {
            f"{admission.differences(ours, theirs)} here than on the worker at {host}"
            for theirs, host in await admission.other_workers(admin, kafka.prefix, ours)
        }
    lines: dict[str, list[str]] = {}
    raw = [TopicPartition(topics.topic(kafka, "raw"), n) for n in range(counts.get("raw", 0))]
    for message in await _newest(options, raw) if raw else ():
        form = (dict(message.headers).get(topics.FORMAT_HEADER) or b"").decode(errors="replace")
        has_format = bool(form or settings.input.format)
        if found := lines_in(message.value or b"", has_format=has_format):
            lines.setdefault(form, []).extend(found)
    return Survey([topics.topic(kafka, name) for name in counts], missing, faults, lines)


async def _newest(
    options: dict[str, Any], partitions: list[TopicPartition]
) -> list[ConsumerRecord]:
    async with consuming(**options, isolation_level="read_committed") as consumer:
        consumer.assign(partitions)
        starts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
        found: list[ConsumerRecord] = []
        for step in STEPS:
            firsts = {each: max(starts[each], ends[each] - step) for each in partitions}
            room = SAMPLE_BYTES - sum(len(message.value or b"") for message in found)
            found = await _read(consumer, firsts, ends, room) + found
            ends = firsts
        return found


async def _read(
    consumer: AIOKafkaConsumer,
    firsts: dict[TopicPartition, int],
    ends: dict[TopicPartition, int],
    room: int,
) -> list[ConsumerRecord]:
    """Read the messages between those offsets, until they fill the room of so many bytes."""
    found: list[ConsumerRecord] = []
    for partition, first in firsts.items():
        consumer.seek(partition, first)
    while room > 0 and (due := [p for p in firsts if await consumer.position(p) < ends[p]]):
        for partition, messages in (await consumer.getmany(*due, timeout_ms=500)).items():
            for message in messages:
                if message.offset < ends[partition] and room > 0:
                    found.append(message)
                    room -= len(message.value or b"")
    return found
