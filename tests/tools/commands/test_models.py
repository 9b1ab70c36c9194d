import json

import pytest
from msgspec.structs import replace

from footfall.streams.model_store import load_model, save_model
from tests.harness import footfall, line, records, write_log

SHIPPED = load_model()
OWN = replace(SHIPPED, version="12345678")


@pytest.fixture
def own(tmp_path):
    save_model(OWN, tmp_path / "own.json")
    return f"robots.model={tmp_path / 'own.json'}"


def test_an_earlier_model_is_listed_exported_and_pinned(own, tmp_path):
    state = "--state", tmp_path / "state"

    def judge(day, setting):
        log = write_log(tmp_path / f"{day}.log", [line(day * 86_400 + n * 9) for n in range(99)])
        footfall("run", log, *state, "--out", tmp_path / "out", "--flush", "--set", setting)
        return records(tmp_path / "out", "verdicts")[-1]["model"]

    assert judge(0, own) == OWN.version
    assert judge(1, "robots.retrain=true") == SHIPPED.version
    listed = json.loads(footfall("models", *state, "--json").stdout)
    assert [(m["version"], m["adopted"][:10], m["source"], m["current"]) for m in listed] == [
        (SHIPPED.version, "2025-06-02", "shipped", True),
        (OWN.version, "2025-06-01", "file", False),
    ]
    assert judge(2, f"robots.pin={OWN.version}") == OWN.version
    newest = footfall("models", *state).stdout.splitlines()[1]
    assert newest.startswith(OWN.version)
    assert newest.endswith("in use")

    footfall("models", *state, "--export", SHIPPED.version, tmp_path / "copy.json")
    assert load_model(tmp_path / "copy.json") == SHIPPED
    unknown = footfall("models", *state, "--export", "nope", tmp_path / "copy.json", status=1)
    assert f"{SHIPPED.version}, {OWN.version}" in unknown.stderr


async def test_a_pin_reaches_a_workers_verdicts(cluster, own):
    async def judge(setting, version):
        cluster.set(setting)
        worker = cluster.start()
        await cluster.messages(
            "model", lambda found: any(version.encode() in m.value for m in found[-1:])
        )
        return worker

    assert (await judge(own, OWN.version)).stop() == 0
    assert (await judge("robots.model=", SHIPPED.version)).stop() == 0
    worker = await judge(f"robots.pin={OWN.version}", OWN.version)
    cluster.send("-", "--flush", lines=[line(0)])
    assert (await cluster.records("verdicts", 1))[-1]["model"] == OWN.version
    assert worker.stop() == 0
    assert json.loads(footfall("models", "--state", worker.state, "--json").stdout)[0]["current"]
