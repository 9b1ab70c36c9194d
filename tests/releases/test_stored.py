"""What a release stored opens whole, and the work goes on from it."""

import json
import lzma
from contextlib import closing, suppress
from unittest.mock import patch

import pytest

from footfall.streams.embedded.runner import Runner
from footfall.streams.model_store import load_model
from footfall.streams.stages.base import StoredBook
from footfall.streams.state.directory import open_state, read_state
from footfall.streams.state.store import Store
from footfall.streams.view import StateView
from tests.bursts import DISGUISE
from tests.cluster import Broker, Cluster, until
from tests.harness import configured, files, footfall, records
from tests.releases import layout, topics
from tests.releases.make import SCANNER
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
    footfall("run", log, "--state", state, "--out", out, "--flush", *options, page=True)
    assert without_verdicts(records(out, "sessions")) == expected["sessions"]

    [firing], model = expected["answers"]["firing"], expected["answers"]["models"][0]
    assert [each["id"] for each in records(out, "alerts")] == [firing.replace("firing", "resolved")]
    verdicts = records(out, "verdicts")
    assert (model["source"], verdicts[0]["model"]) == ("retrained", model["version"])
    first_of_the_swarm = next(each for each in verdicts if each["user_agent"] == DISGUISE)
    assert first_of_the_swarm["actor"].startswith("campaign-")
    assert records(out, "predictions")

    *classes, whole = answers(state, *STATES[name])["totals"]
    assert whole["requests"] == sum(each["requests"] for each in classes)
    for now, then in zip(classes, expected["answers"]["totals"], strict=False):
        assert now["requests"] >= then["requests"]


def test_the_pages_that_were_public_are_still_predicted(release, tmp_path):
    def predicted():
        return StateView.of_directory(state, configured()).predict("", "/")

    state = release.unpack("state", tmp_path)
    before = predicted()
    with open_state(state) as database:
        runner = Runner(database, configured(), tmp_path / "out", append=True)
        runner._checkpoint()
        runner.close()
    assert StoredBook(Store(read_state(state, "")).table).has_audiences
    assert [each.pages for each in predicted()] == [each.pages for each in before] != []


@pytest.mark.parametrize("name", STATES)
def test_commands_that_only_read_change_nothing(release, name, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}

    state = release.unpack(name, tmp_path)
    before = contents()
    answers(state, *STATES[name])
    assert explained(state, *STATES[name])["sessions"][0]["kind"] == "scanner"
    assert contents() == before


def test_a_start_that_is_refused_leaves_the_state_to_its_release(release, tmp_path):
    state = release.unpack("private", tmp_path)
    version = (state / "FORMAT").read_text()
    assert "privacy.key" in footfall("run", release.log, "--state", state, status=1).stderr
    assert (state / "FORMAT").read_text() == version


def explained(state, *settings):
    options = [f"--set={each}" for each in settings]
    return json.loads(footfall("explain", SCANNER, "--state", state, "--json", *options).stdout)


def test_a_migration_that_is_killed_at_every_step_ends_as_an_unbroken_one(release, tmp_path):
    def ending(state):
        footfall("run", log, "--state", state, "--out", state / "out", "--flush")
        return files(state / "out"), answers(state), explained(state)

    def crash(runner):
        runner._checkpoint()
        raise InterruptedError

    log, state = tmp_path / "access.log", release.unpack("state", tmp_path / "broken")
    log.write_bytes(lzma.decompress(release.log.read_bytes()))
    before, crashes = explained(state), 0
    with (
        patch("footfall.streams.migrations.state.STEP_ENTRIES", 300),
        patch.object(Runner, "_checkpoint_if_due", crash),
    ):
        while True:
            with suppress(InterruptedError), open_state(state) as database:
                Runner(database, configured(), state / "out", append=True).close()
                break
            crashes += 1
    assert crashes > 5
    assert explained(state) == before
    assert ending(state) == ending(release.unpack("state", tmp_path))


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
        counts = [
            whole and sum(each[name] for each in parties) for name in ("requests", "sessions")
        ]
        return counts == [requests, len(sessions)] and whole["requests"] == requests

    await until(has_counted_every_request_once, "the site's totals")
    warnings = [each for each in worker.log.read_text().splitlines() if "WARNING" in each]
    assert all("addresses are private" in each for each in warnings), warnings  # as they are


def test_what_is_stored_changes_only_with_its_version(release, tmp_path):
    """If this fails, raise the version, and write a migration that the tests above pass with."""
    released, current = release.listing("layout"), set(layout.describe(release, tmp_path))
    versions = {each for each in released if each.startswith("version ")}
    assert current == released or not versions <= current, sorted(current ^ released)
