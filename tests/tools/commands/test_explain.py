import json
import shutil

import pytest

from footfall.models.robots.model import FuzzyRule, RobotModel
from footfall.streams.model_store import load_model, save_model
from tests.harness import footfall, line, records, write_log

CLIENT = "2001:db8::1"
KEY = ["--set", "privacy.key=sixteen-characters"]
HOUR = 3600


@pytest.fixture
def log(tmp_path):
    """Five crawls by one client, and a neighbour's line that comes before the last has closed."""
    crawls = [line(hour * HOUR + n, f"/{n}", CLIENT) for hour in range(5) for n in range(12)]
    return write_log(tmp_path / "a.log", [*crawls, line(4 * HOUR + 600, client="192.0.2.9")])


def sessions(*arguments):
    return json.loads(footfall("explain", *arguments, "--json").stdout)["sessions"]


def test_logs_give_every_session_as_a_run_judged_it(log, tmp_path):
    footfall("run", log, "--out", tmp_path)
    finals = [v for v in records(tmp_path, "verdicts") if v["final"] and v["client"] == CLIENT]
    told = sessions("2001:DB8:0::1", log)
    assert [s["features"]["pages"] for s in told] == [12] * 5
    for name in "session", "verdict", "score", "reasons", "time":
        assert [s[name] for s in told] == [v[name] for v in finals]
    text = footfall("explain", CLIENT, log).stdout
    assert f"{CLIENT}: 5 sessions" in text
    assert all(reason in text for reason in finals[0]["reasons"])


def test_a_state_gives_them_too_and_says_which_is_open(log, tmp_path):
    footfall("run", log, "--state", state := tmp_path / "state")
    told = sessions(CLIENT, "--state", state)
    assert told[:4] == sessions(CLIENT, log)[:4]
    assert [s["final"] for s in told] == [True] * 4 + [False]
    assert footfall("explain", CLIENT, "--state", state).stdout.count("still open") == 1


def test_an_open_session_needs_no_verdict_to_be_shown(tmp_path):
    log = write_log(tmp_path / "a.log", [line(0), line(600, client="192.0.2.9")])
    footfall("run", log, "--state", state := tmp_path / "state")
    assert "1 request, still open" in footfall("explain", "192.0.2.1", "--state", state).stdout


def test_a_worker_answers_from_its_archive(log, tmp_path):
    footfall("run", log, "--state", state := tmp_path / "state", "--flush")
    expected = sessions(CLIENT, "--state", state)
    shutil.copytree(state / "db", state / "visitors-0")
    shutil.move(state / "db", state / "archive-copy")
    assert sessions(CLIENT, "--state", state) == expected


def test_logs_give_sessions_from_before_the_retention(tmp_path):
    log = write_log(tmp_path / "a.log", [line(day * 24 * HOUR) for day in range(40)])
    assert len(sessions("192.0.2.1", log)) == 40


def test_with_a_privacy_key_the_address_or_its_hash_will_do(log, tmp_path):
    footfall("run", log, "--state", state := tmp_path / "state", "--out", tmp_path, *KEY)
    name = records(tmp_path, "sessions")[0]["client"]
    assert sessions(CLIENT, "--state", state, *KEY) == sessions(name, "--state", state, *KEY)
    assert len(sessions(CLIENT, log, *KEY)) == 5
    assert "privacy.key" in footfall("explain", CLIENT, "--state", state, status=1).stderr


def test_a_user_agent_cannot_steer_the_terminal(tmp_path):
    log = write_log(tmp_path / "a.log", [line(0, agent=r"evil\x1B[2J\x0Abot")])
    assert r"evil\x1b[2J\nbot" in footfall("explain", "192.0.2.1", log).stdout


def test_an_unknown_client_is_an_error(log, tmp_path):
    footfall("run", log, "--state", state := tmp_path / "state")
    for source in [log], ["--state", state]:
        assert "198.51.100.1" in footfall("explain", "198.51.100.1", *source, status=1).stderr


@pytest.mark.parametrize(
    "arguments", ["", CLIENT, f"{CLIENT} a.log --state s", f"{CLIENT} --model", "a/b a.log"]
)
def test_a_wrong_call(arguments):
    assert "CLIENT" in footfall("explain", *arguments.split(), status=2).stderr.splitlines()[-1]


def test_the_rules_of_a_model(tmp_path):
    rules = (
        FuzzyRule((1.0, 0.0), (0.1, 0.5), (0.4, -0.2), 0.5),
        FuzzyRule((0.0, 1.0), (0.5, 0.1), (0.0, -0.1), 0.2),
    )
    model = RobotModel(version="mine", features=("pages", "icon"), rules=rules)
    save_model(model, file := tmp_path / "model.json")
    text = " ".join(footfall("explain", "--model", "--set", f"robots.model={file}").stdout.split())
    assert text.endswith(
        "Rule 1 IF pages is high (about 50) and icon is low (about 0) THEN robot (proposes 0.90) "
        "towards robot: pages +0.40 towards human: icon -0.20 "
        "Rule 2 IF icon is high (about 1) and pages is low (about 0) THEN human (proposes 0.10) "
        "towards human: icon -0.10"
    )


def test_the_model_of_a_state(log, tmp_path):
    footfall("run", log, "--state", tmp_path / "state")
    told = footfall("explain", "--model", "--state", tmp_path / "state", "--json")
    assert json.loads(told.stdout)["version"] == load_model().version
