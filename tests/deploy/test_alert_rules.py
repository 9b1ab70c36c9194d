import re
import shutil
import subprocess

import pytest
from prometheus_client import generate_latest

from footfall.streams.metrics import make_registry
from footfall.streams.summary import Status, Summary
from tests.harness import ROOT


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
@pytest.mark.parametrize(
    "check",
    ["test rules tests/deploy/alerts_test.yml", "check config deploy/prometheus/prometheus.yml"],
)
def test_promtool_passes_the_rules(check):
    subprocess.run(["promtool", *check.split()], cwd=ROOT, check=True)


def test_the_rules_use_only_metrics_that_exist():
    rules = (ROOT / "deploy" / "prometheus" / "alerts.yml").read_text()
    served = generate_latest(make_registry(Summary(), Status())).decode()
    assert set(re.findall(r"footfall_\w+", rules)) <= set(re.findall(r"footfall_\w+", served))
