"""What a release stored opens whole, and the work goes on from it."""

import json
import lzma
from contextlib import closing

import pytest

from footfall.streams.model_files import load_model
from tests.bursts import DISGUISE
from tests.cluster import Broker, Cluster, until
from tests.harness import footfall, records
from tests.releases import layout, topics
from tests.releases.release import KEY, ON_KAFKA, RELEASES, answers, without_verdicts

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)
STATES = {"state": [], "private": [KEY], "worker": []}


@pytest.fixture
def cluster(java, tmp_path):
    """Checkpoints name their topics, so the dump needs its own prefix, and a broker to itself."""
    with Broker(tmp_path / "kafka") as broker, closing(Cluster(broker.address, tmp_path)) as made:
        made.prefix, made.options = topics.PREFIX, []
        made.set(*ON_KAFKA)
        yield made


@pytest.mark.parametrize("name", STATES)
def test_a_state_gives_the_answers_that_it_gave(release, name, tmp_path):
    given = answers(release.unpack(name, tmp_path), *STATES[name])
    assert given == release.read(name)["answers"]
    assert all(given[each] for each in ("rules", "listed", "firing", "pages"))


@pytest.mark.parametrize("name", ["state", "private"])
def test_a_run_goes_on_from_the_middle_of_the_log(release, name, tmp_path):
    state, out, expected = release.unpack(name, tmp_path), tmp_path / "out", release.read(name)
    log = tmp_path / "access.log"
    log.write_bytes(lzma.decompress(release.log.read_bytes()))
    options = [f"--set={each}" for each in STATES[name]]
    footfall("run", log, "--state", state, "--out", out, "--flush", *options)
    assert without_verdicts(records(out, "sessions")) == expected["sessions"]

    [firing], model = expected["answers"]["firing"], expected["answers"]["models"][0]
    assert [each["id"] for each in records(out, "alerts")] == [firing.replace("firing", "resolved")]
    verdicts = records(out, "verdicts")
    assert (model["source"], verdicts[0]["model"]) == ("retrained", model["version"])
    first_of_the_swarm = next(each for each in verdicts if each["user_agent"] == DISGUISE)
    assert first_of_the_swarm["actor"].startswith("campaign-")
    assert records(out, "predictions")


def test_a_model_file_judges_a_run(release, traffic, tmp_path):
    (log := tmp_path / "access.log").write_text("\n".join(traffic[:1500]))
    footfall("run", log, "--out", tmp_path, f"--set=robots.model={release.model}")
    verdicts = records(tmp_path, "verdicts")
    assert {each["model"] for each in verdicts} == {load_model(release.model).version}
    assert {"human", "robot"} <= {each["verdict"] for each in verdicts}


async def test_workers_finish_what_was_in_flight_on_the_topics(release, cluster):
    expected = release.read("worker")
    await topics.restore(cluster, expected["topics"])
    release.unpack("worker", cluster.folder)
    worker = cluster.start("worker")
    cluster.send("-", "--flush", lines=expected["unsent"])
    sessions = await cluster.records("sessions", len(expected["sessions"]))
    assert without_verdicts(sessions) == expected["sessions"]
    resolved = [each for each in await cluster.records("alerts", 2) if each["state"] == "resolved"]
    assert resolved[-1]["id"].replace("resolved", "firing") in expected["answers"]["firing"]

    def has_counted_every_request_once():
        *parties, whole = json.loads(worker.get("/v1/report") or '{"parties": [0]}')["parties"]
        requests = sum(each["requests"] for each in sessions)
        return whole and sum(each["requests"] for each in parties) == whole["requests"] == requests

    await until(has_counted_every_request_once, "the site's totals")
    assert "WARNING" not in worker.log.read_text()


def test_what_is_stored_changes_only_with_its_version(release, tmp_path):
    """If this fails, raise the version, and write a migration that the tests above pass with."""
    released, current = release.listing("layout"), set(layout.describe(release, tmp_path))
    versions = {each for each in released if each.startswith("version ")}
    assert current == released or not versions <= current, sorted(current ^ released)
