"""Dumping a cluster's topics and group offsets, and restoring them on another broker.

Checkpoints name offsets, so each message must get its old one. Transaction markers leave gaps
between them, which a restore makes again with transactions of its own.
"""

import asyncio
from base64 import b64decode, b64encode
from itertools import groupby

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

PREFIX = "footfall"
CONFIGS = "cleanup.policy", "delete.retention.ms"


async def dump(cluster):
    """By the part of each name that follows the prefix."""
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.broker)
    await admin.start()
    topics, groups = {}, {}
    for topic in await admin.describe_topics():
        if (name := topic["topic"]).startswith(f"{PREFIX}."):
            resource = ConfigResource(ConfigResourceType.TOPIC, name)
            [response] = await admin.describe_configs([resource])
            config = {each[0]: each[1] for each in response.resources[0][-1] if each[0] in CONFIGS}
            partitions = [[] for _ in topic["partitions"]]
            for message in await cluster.messages(name.removeprefix(f"{PREFIX}.")):
                texts = (data and b64encode(data).decode() for data in (message.key, message.value))
                partitions[message.partition].append([message.offset, *(t or None for t in texts)])
            topics[name.removeprefix(PREFIX)] = {"config": config, "partitions": partitions}
    for group, _ in await admin.list_consumer_groups():
        offsets = await admin.list_consumer_group_offsets(group)
        groups[group.removeprefix(PREFIX)] = [
            [at.topic.removeprefix(PREFIX), at.partition, offsets[at].offset] for at in offsets
        ]
    await admin.close()
    return {"topics": topics, "groups": groups}


async def restore(cluster, dumped):
    broker, prefix, topics = cluster.broker, cluster.prefix, dumped["topics"]
    admin = AIOKafkaAdminClient(bootstrap_servers=broker)
    await admin.start()
    await admin.create_topics(
        [
            NewTopic(prefix + name, len(topic["partitions"]), 1, topic_configs=topic["config"])
            for name, topic in topics.items()
        ]
    )
    await admin.close()
    fillings = [
        _fill(broker, TopicPartition(prefix + name, number), messages)
        for name, topic in topics.items()
        for number, messages in enumerate(topic["partitions"])
        if messages
    ]
    # A producer that is cancelled in a transaction never stops, so all run to their end.
    assert not any(failures := await asyncio.gather(*fillings, return_exceptions=True)), failures
    for group, committed in dumped["groups"].items():
        offsets = {TopicPartition(prefix + name, number): at for name, number, at in committed}
        async with AIOKafkaConsumer(
            bootstrap_servers=broker, group_id=prefix + group, enable_auto_commit=False
        ) as consumer:
            consumer.assign(list(offsets))
            await consumer.commit(offsets)


async def _fill(broker, to, messages):
    options = {"bootstrap_servers": broker, "retry_backoff_ms": 10, "max_batch_size": 1 << 18}
    async with (
        AIOKafkaProducer(**options, enable_idempotence=True) as plain,
        AIOKafkaProducer(
            **options, transactional_id=f"restore-{to.topic}-{to.partition}"
        ) as marked,
        AIOKafkaConsumer(bootstrap_servers=broker) as consumer,
    ):
        runs = groupby(enumerate(messages), lambda each: each[1][0] - each[0])
        runs = [[message for _, message in run] for _, run in runs]
        end = 0
        for run, following in zip(runs, [*runs[1:], None], strict=True):
            if gap := run[0][0] - end:
                await marked.begin_transaction()
                await _send(marked, to, [(None, None, "AA==")] * (gap - 1))
                await marked.abort_transaction()
            end = run[-1][0] + 1
            if following and following[0][0] == end + 1:  # room for a commit's marker alone
                async with marked.transaction():
                    last = await _send(marked, to, run)
                end += 1
            else:
                while (await consumer.end_offsets([to]))[to] < run[0][0]:
                    await asyncio.sleep(0.01)  # a marker is written after its transaction ends
                last = await _send(plain, to, run)
            assert last == run[-1][0]


async def _send(producer, to, messages):
    """Gives the offset of the last."""
    sent = [
        await producer.send(
            to.topic, value and b64decode(value), key and b64decode(key), to.partition
        )
        for _, key, value in messages
    ]
    return (await asyncio.gather(*sent))[-1].offset
