"""The manual's settings for other shippers."""

import yaml
from confluent_kafka import Producer

from tests.harness import ROOT
from tests.test_manual import blocks


def test_the_shippers_on_librdkafka_never_give_up_on_a_line():
    vector, fluent_bit, _ = map(yaml.safe_load, blocks(ROOT / "docs" / "production.md", "yaml"))
    assert vector["sinks"]["footfall"]["message_timeout_ms"] == 0
    [output] = fluent_bit["pipeline"]["outputs"]
    options = {key[8:]: value for key, value in output.items() if key.startswith("rdkafka.")}
    assert options["message.timeout.ms"] == 0
    Producer(options | {"log_level": 0})  # which refuses an unknown name or value
