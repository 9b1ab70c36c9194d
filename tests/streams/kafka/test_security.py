"""A broker that takes only SASL over TLS, and gives footfall only the manual's ACLs."""

import asyncio
import json
import re
import subprocess
from contextlib import closing

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.helpers import create_ssl_context
from confluent_kafka import admin

from tests.cluster import PATIENCE, Broker, Cluster, free_port
from tests.harness import FOOTFALL, ROOT, footfall, line

USER, PASSWORD = "footfall", "open-sesame"


def certify(folder, name):
    """A self-signed certificate, and a file with both it and its key."""
    certificate, key, both = (folder / f"{name}.{end}" for end in ("crt", "key", "pem"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1"
    files = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    return certificate, both


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    """The broker's address and its certificate."""
    folder = tmp_path_factory.mktemp("secured")
    certificate, keystore = certify(folder, "broker")
    broker = Broker(
        folder / "data",
        "listener.security.protocol.map=CLIENT:SASL_SSL,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={keystore}",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={certificate}",
        "sasl.enabled.mechanisms=PLAIN",
        "sasl.mechanism.inter.broker.protocol=PLAIN",
        "listener.name.client.plain.sasl.jaas.config="
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'username="admin" password="admin" user_admin="admin" user_{USER}="{PASSWORD}";',
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin;User:ANONYMOUS",
    )
    with broker:
        grant(broker.address, certificate)
        yield broker.address, certificate


def grant(address, certificate):
    """The ACLs of the manual's table, for the default prefix."""
    client = admin.AdminClient(
        {
            "bootstrap.servers": address,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(certificate),
            "sasl.mechanism": "PLAIN",
            "sasl.username": "admin",
            "sasl.password": "admin",
        }
    )
    page = (ROOT / "docs" / "kafka.md").read_text()
    acls = [
        admin.AclBinding(
            kind.upper().replace(" ", "_"),
            prefix,
            "PREFIXED",
            f"User:{USER}",
            "*",
            re.sub(r"\B(?=[A-Z])", "_", operation).upper(),
            "ALLOW",
        )
        for kind, prefix, operations in re.findall(r"^\| (.+) \| `(.+)\*` \| (.+) \|$", page, re.M)
        for operation in re.findall(r"`(\w+)`", operations)
    ]
    for made in client.create_acls(acls).values():
        made.result(PATIENCE)


@pytest.fixture
def cluster(secured, tmp_path):
    address, certificate = secured
    with closing(Cluster(address, tmp_path)) as made:
        made.prefix = "footfall"
        made.set("kafka.prefix=footfall")
        made.set("kafka.partitions=1", "kafka.tls.enabled=true", f"kafka.tls.ca_file={certificate}")
        made.set("kafka.sasl.mechanism=PLAIN", f"kafka.sasl.username={USER}")
        made.set(f"kafka.sasl.password={PASSWORD}")
        yield made


def refusal(cluster, command):
    arguments = ["-"] if command == "send" else ["--state", cluster.folder / "state"]
    result = subprocess.run(
        [*FOOTFALL, command, *arguments, "--broker", cluster.broker, *cluster.options],
        input="",
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    error = result.stderr.splitlines()[-1]
    assert error.startswith(f"Error: cannot use Kafka at {cluster.broker}"), result.stderr
    return result.stderr


async def test_lines_become_sessions(cluster, secured):
    cluster.send("-", "--flush", lines=[line(0), line(5, "/next")])
    worker = await cluster.start().ready()
    async with (
        asyncio.timeout(PATIENCE),
        AIOKafkaConsumer(
            f"{cluster.prefix}.sessions",
            bootstrap_servers=cluster.broker,
            auto_offset_reset="earliest",
            security_protocol="SASL_SSL",
            ssl_context=create_ssl_context(cafile=secured[1]),
            sasl_plain_username=USER,
            sasl_plain_password=PASSWORD,
        ) as consumer,
    ):
        session = json.loads((await consumer.getone()).value)
    assert (session["client"], session["requests"]) == ("192.0.2.1", 2)
    assert worker.stop() == 0
    assert not re.search(f"{PASSWORD}|Authoriz|repeated", worker.log.read_text())


def test_what_the_acls_deny_is_named(cluster):
    cluster.set("kafka.prefix=other")
    worker = cluster.start()
    assert worker.process.wait(PATIENCE) == 1
    assert re.search("Error: .* other[.][a-z-]+: Authorization failed", worker.log.read_text())


@pytest.mark.parametrize("command", ["send", "worker"])
def test_a_wrong_password_is_called_that_and_not_shown(cluster, command):
    cluster.set("kafka.sasl.password=open-barley")
    said = refusal(cluster, command)
    assert "Invalid username or password" in said
    assert "open-barley" not in said


def test_a_certificate_from_a_stranger_is_refused(cluster, tmp_path):
    cluster.set(f"kafka.tls.ca_file={certify(tmp_path, 'stranger')[0]}")
    assert "certificate verify failed" in refusal(cluster, "send")


def test_a_missing_certificate_file_is_named(tmp_path):
    absent, address = tmp_path / "absent.crt", f"127.0.0.1:{free_port()}"
    settings = ["--set=kafka.tls.enabled=true", f"--set=kafka.tls.ca_file={absent}"]
    result = footfall("send", __file__, "--broker", address, *settings, status=1)
    assert str(absent) in result.stderr
