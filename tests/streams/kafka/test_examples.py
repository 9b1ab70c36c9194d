"""The manual's consumer and shippers."""

import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from confluent_kafka import Producer

from tests import hostile
from tests.cluster import until
from tests.harness import ROOT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv for a clean environment")
async def test_the_consumer_runs_as_printed(cluster, tmp_path):
    cluster.set("rules.refresh=1")
    cluster.start()
    readers = (hostile.reader(3600 * n, f"198.51.{n}.1", "/", "/next") for n in range(9))
    cluster.send("-", "--flush", lines=[text for lines in readers for text in lines])
    await cluster.messages("rulebook", len)
    for attempt in range(100):
        cluster.send(lines=hostile.reader(50_000 + attempt, f"203.0.{attempt}.1", "/"))
        if await cluster.records("predictions"):
            break

    [install] = (each for each in blocks("kafka.md", "sh") if each.startswith("pip install"))
    [program] = blocks("kafka.md", "python")
    program = program.replace("kafka:9092", cluster.broker)
    program = program.replace("footfall.", f"{cluster.prefix}.")
    packages = [f"--with={each}" for each in shlex.split(install, comments=True)[2:]]
    command = ["uv", "run", "-q", "--isolated", "--no-project", *packages, "python", "-uc", program]
    printed = tmp_path / "printed"
    with (
        printed.open("w") as file,
        subprocess.Popen(command, stdout=file, cwd=tmp_path) as consumer,
    ):
        await until(lambda: "\n" in printed.read_text() or consumer.poll(), "a prediction")
        consumer.terminate()
    assert "'/' ['/next']" in printed.read_text()


def test_the_shippers_on_librdkafka_never_give_up_on_a_line():
    vector, fluent_bit, _ = map(yaml.safe_load, blocks("production.md", "yaml"))
    assert vector["sinks"]["footfall"]["message_timeout_ms"] == 0
    [output] = fluent_bit["pipeline"]["outputs"]
    options = {key[8:]: value for key, value in output.items() if key.startswith("rdkafka.")}
    assert options["message.timeout.ms"] == 0
    Producer(options | {"log_level": 0})  # which refuses an unknown name or value
