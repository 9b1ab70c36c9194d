import asyncio
import re
from contextlib import closing

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from footfall.models.errors import FootfallError
from footfall.streams.kafka.connections import client_options
from footfall.streams.kafka.settings import KafkaSettings
from footfall.streams.kafka.topics import ensure_topics
from tests.cluster import PATIENCE, Broker, Cluster, free_port
from tests.harness import footfall


class Topics:
    """As an operator sees them."""

    def __init__(self, cluster, admin):
        self._broker, self.prefix, self._admin = cluster.broker, cluster.prefix, admin

    async def ensure(self, **settings):
        kafka = KafkaSettings(prefix=self.prefix, **settings)
        return await ensure_topics(client_options(self._broker, kafka), kafka)

    async def create(self, name, partitions, config=None, replicas=1):
        new = NewTopic(f"{self.prefix}.{name}", partitions, replicas, topic_configs=config)
        await self._admin.create_topics([new])
        await self.reach(name, partitions)

    async def grow(self, name, partitions):
        await self._admin.create_partitions({f"{self.prefix}.{name}": NewPartitions(partitions)})
        await self.reach(name, partitions)

    async def reach(self, name, partitions):
        async with asyncio.timeout(PATIENCE):
            while (await self.partitions()).get(name) != partitions:
                await asyncio.sleep(0.05)

    async def partitions(self):
        return {
            each["topic"].partition(".")[2]: len(each["partitions"])
            for each in await self._admin.describe_topics()
            if each["topic"].startswith(f"{self.prefix}.")
        }

    async def config(self, name):
        wanted = ConfigResource(ConfigResourceType.TOPIC, f"{self.prefix}.{name}")
        [response] = await self._admin.describe_configs([wanted])
        return {entry[0]: entry[1] for entry in response.resources[0][-1]}


@pytest.fixture
async def topics(cluster):
    async with cluster.admin() as admin:
        yield Topics(cluster, admin)


async def test_state_is_compacted_and_records_expire(topics):
    expiring = dict.fromkeys(["raw", "requests", "sessions", "predictions", "verdicts"], 3)
    expiring |= {"rejects": 3, "lessons": 1, "examples": 1}
    compacted = {"rulebook": 1, "model": 1, "rules-changelog": 1, "training-changelog": 1}
    compacted |= {"intake-changelog": 3, "visitors-changelog": 3}
    counts = await topics.ensure(partitions=3, retention=7200)
    assert counts == await topics.partitions()
    assert counts.items() >= (expiring | compacted).items()
    for name in expiring:
        config = await topics.config(name)
        assert (config["cleanup.policy"], config["retention.ms"]) == ("delete", "7200000"), name
    for name in compacted:
        assert (await topics.config(name))["cleanup.policy"] == "compact", name


async def test_workers_that_start_together_agree(topics):
    assert await asyncio.gather(*(topics.ensure() for _ in range(3))) == 3 * [
        await topics.partitions()
    ]


async def test_an_existing_raw_topic_is_kept_and_its_changelog_follows_it(topics):
    await topics.create("raw", 6, {"retention.ms": "60000", "max.message.bytes": "10000"})
    counts = await topics.ensure(partitions=2)
    assert (counts["raw"], counts["intake-changelog"], counts["requests"]) == (6, 6, 2)
    assert (await topics.config("raw"))["retention.ms"] == "60000"


async def test_a_raw_topic_may_gain_partitions(topics):
    await topics.ensure(partitions=1)
    await topics.grow("raw", 3)
    counts = await topics.ensure(partitions=1)
    assert (counts["raw"], counts["intake-changelog"], counts["requests"]) == (3, 3, 1)


async def test_the_requests_topic_may_not_gain_partitions(topics):
    await topics.ensure(partitions=1)
    await topics.grow("requests", 2)
    with pytest.raises(FootfallError, match="has 1 partition and the requests topic 2"):
        await topics.ensure(partitions=1)


async def test_every_topic_that_cannot_work_is_refused_with_its_reason(topics):
    compact = {"cleanup.policy": "compact"}
    cases = [
        ("raw", 1, compact, "has cleanup.policy=compact, which would drop records"),
        ("rulebook", 1, {}, "has cleanup.policy=delete, which would delete state"),
        ("model", 1, {"cleanup.policy": "compact,delete"}, "has cleanup.policy=compact,delete"),
        ("rules-changelog", 1, compact | {"delete.retention.ms": "1000"}, "forgets deletions"),
        ("sessions", 1, {"max.message.bytes": "10000"}, "takes only small messages"),
        ("lessons", 2, {}, "has 2 partitions, and needs exactly 1"),
    ]
    for name, partitions, config, _ in cases:
        await topics.create(name, partitions, config)
    with pytest.raises(FootfallError, match=r"set another kafka\.prefix") as refusal:
        await topics.ensure(partitions=1)
    for name, _, _, reason in cases:
        assert f"{topics.prefix}.{name} {reason}" in str(refusal.value)
    assert str(refusal.value).count(topics.prefix) == len(cases)


async def test_more_replicas_than_brokers_are_refused(topics):
    with pytest.raises(FootfallError, match=r"cannot create the topic .*replication factor"):
        await topics.ensure(replication=2)


def test_a_broker_that_is_not_there_is_named(tmp_path):
    address, log = f"127.0.0.1:{free_port()}", tmp_path / "access.log"
    log.touch()
    said = footfall("send", log, "--broker", address, status=1).stderr
    assert f"cannot use Kafka at {address}" in said
    assert "check --broker" in said


async def test_with_two_brokers_writes_go_on_while_either_is_down(java, tmp_path, caplog):
    controller = f"127.0.0.1:{free_port()}"
    voters = f"controller.quorum.voters=1@{controller}"
    first = Broker(
        tmp_path / "1", voters, f"listeners=CLIENT://@ADDRESS@,CONTROLLER://{controller}"
    )
    lone = "process.roles=broker", "node.id=2", "listeners=CLIENT://@ADDRESS@"
    with first, closing(Cluster(first.address, tmp_path)) as cluster:
        kafka = KafkaSettings(prefix=cluster.prefix)
        options = client_options(first.address, kafka)
        with Broker(tmp_path / "2", voters, *lone):
            await ensure_topics(options, kafka, ["raw"])
            assert not caplog.text
            admin = AIOKafkaAdminClient(**options)
            await admin.start()
            topics = Topics(cluster, admin)
            await topics.create("links", 1, {"min.insync.replicas": "2"}, replicas=2)
            await ensure_topics(options, kafka, ["raw", "links"])
            assert re.search(f"one broker is down.* for {cluster.prefix}.links$", caplog.text)
            await admin.close()
        await asyncio.wait_for(cluster.produce([(0, b"a line")], acks="all"), PATIENCE)
        assert [message.value for message in await cluster.messages("raw")] == [b"a line"]
