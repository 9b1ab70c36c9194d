import pytest

from footfall.streams.model_store import load_model
from tests.harness import footfall, line, records, write_log


@pytest.mark.slow
def test_a_trained_model_judges_a_run(traffic, tmp_path):
    log, model = write_log(tmp_path / "access.log", traffic[:5_000]), tmp_path / "model.json"
    footfall("train", log, "--out", model, "--set", "robots.iterations=5")
    footfall("run", log, "--out", tmp_path / "out", "--set", f"robots.model={model}")
    verdicts = records(tmp_path / "out", "verdicts")
    assert {verdict["model"] for verdict in verdicts} == {load_model(model).version}
    assert {"robot", "human"} <= {verdict["verdict"] for verdict in verdicts}


def test_a_log_with_no_evidence_is_a_clear_error(tmp_path):
    log = write_log(tmp_path / "access.log", [line(n, agent=None) for n in range(50)])
    result = footfall("train", log, "--out", tmp_path / "model.json", status=1)
    assert "too little to learn from" in result.stderr
    assert not (tmp_path / "model.json").exists()
