"""The dashboard, against the metrics that footfall serves. Grafana itself is not run."""

import json
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import ROOT
from tests.streams.test_server import busy, closed  # noqa: F401

pytestmark = pytest.mark.slow

FOLDER = ROOT / "deploy" / "grafana"
DASHBOARD = json.loads((FOLDER / "footfall.json").read_text())
QUERIES = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
QUERIES += DASHBOARD["annotations"]["list"]


@pytest.fixture(scope="module")
def series(busy):  # noqa: F811
    """Each name and its labels, as Prometheus stores them after a scrape."""
    samples = [s for family in text_string_to_metric_families(busy) for s in family.samples]
    target = {"job": "$job", "instance": "worker"}
    return [("up", target), *((s.name, s.labels | target) for s in samples)]


def test_queries_name_only_metrics_labels_and_values_that_exist(series):
    assert set(re.findall(r"footfall_\w+", json.dumps(DASHBOARD))) <= set(dict(series))
    for query in QUERIES:
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query["expr"]))))
        shown = set(re.findall(r"{{(\w+)}}", query.get("legendFormat", "")))
        assert shown == grouped or not re.search(r"sum|max|count", query["expr"]), query
        selectors = re.findall(r"(\w+){(.*?)}", query["expr"])
        for metric, matchers in selectors:
            known = {pair for name, labels in series if name == metric for pair in labels.items()}
            assert {("job", "$job")} <= set(re.findall(r'(\w+)!?="(.*?)"', matchers)) <= known
        assert shown <= set(dict(series)[selectors[0][0]]), query


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_prometheus_has_an_answer_to_every_query(series, tmp_path):
    inputs = [
        {"series": name + re.sub(r'"(\w+)": ', r"\1=", json.dumps(labels)), "values": "1+1x10"}
        for name, labels in series
    ]
    expressions = [re.sub(r"\$__(rate_interval|range)\b", "5m", q["expr"]) for q in QUERIES]
    answered = {"eval_time": "10m", "exp_samples": [{"labels": "{}", "value": 1}]}
    checks = [{"expr": f"group({each})", **answered} for each in expressions]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


def test_panels_have_ids_and_places_of_their_own():
    panels = DASHBOARD["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        cell
        for at in (panel["gridPos"] for panel in panels)
        for cell in product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert sorted(cells) == list(product(range(24), range(len(cells) // 24)))


def test_the_demos_grafana_is_led_to_the_dashboard_and_to_prometheus(services):
    grafana, [port] = services["grafana"], services["prometheus"]["ports"]
    mounts = {Path(volume["source"]).name: Path(volume["target"]) for volume in grafana["volumes"]}
    for kind in "dashboards", "datasources":
        assert mounts[f"{kind}.yml"].parent == Path("/etc/grafana/provisioning", kind)
    dashboard = mounts["footfall.json"]
    assert f"path: {dashboard.parent}\n" in (FOLDER / "dashboards.yml").read_text()
    assert grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"] == str(dashboard)
    assert f"url: http://prometheus:{port['target']}\n" in (FOLDER / "datasources.yml").read_text()
