import json

import pytest

from tests.harness import footfall, line, write_log

HOUR = 3600
REGULAR, STRANGER = "198.18.0.1", "203.0.113.1"


def log_of(path, visits, start=0):
    lines = [
        line((start + hour) * HOUR + n, f"/{page}", client, None)
        for hour, (client, pages) in enumerate(visits)
        for n, page in enumerate(pages)
    ]
    return write_log(path, lines)


@pytest.fixture
def files(tmp_path):
    train = [(REGULAR, "acd")] * 3 + [(f"198.19.0.{n}", "abd") for n in range(6)]
    test = [(REGULAR, "acd"), (STRANGER, "aabd"), (STRANGER, "xy"), (STRANGER, "xy")]
    return "--train", log_of(tmp_path / "a", train), "--test", log_of(tmp_path / "b", test, 20)


def evaluate(*arguments):
    options = "--json", "--set=rules.min_visitors=1"
    return json.loads(footfall("evaluate", "predictions", *arguments, *options).stdout)


def top_1(tables):
    return {
        row["method"]: (row["clicks"], round(row["clicks"] * row["top_1_percent"] / 100))
        for row in tables["methods"]
        if row["clicks"]
    }


def test_the_papers_protocol_keeps_reloads_stops_learning_and_has_no_fallback(files):
    assert top_1(evaluate(*files, "--paper")) == {
        "most popular": (7, 2),
        "Markov chain": (7, 3),
        "global": (7, 3),
        "clustered": (7, 2),
        "personal": (7, 4),
        "personal, frequent visitors": (2, 2),
    }


def test_otherwise_it_learns_on_as_the_pipeline_does(files):
    found = top_1(evaluate(*files))
    assert found["clustered"] == (6, 5)
    assert found["global"] == found["Markov chain"] == (6, 4)


def test_a_split_a_sweep_and_distances(tmp_path):
    log = log_of(
        tmp_path / "log", [(f"198.19.0.{n}", "abc" if n % 10 else "ade") for n in range(40)]
    )
    tables = evaluate(log, "--split=0.5", "--sweep", "--set=rules.shapes=[[1,0,1],[1,1,1]]")
    assert top_1(tables)["blended"] == (40, 38)
    ahead = [row for row in tables["distances"] if row["method"] == "global" and row["gap"]]
    assert [(row["clicks"], row["top_1_percent"]) for row in ahead] == [(20, 90)]
    sweep = {row["min_confidence"]: row for row in tables["sweep"] if not row["min_support"]}
    assert [(sweep[c]["rules"], sweep[c]["top_2_percent"]) for c in (0, 0.2)] == [(6, 100), (4, 95)]
    assert "| blended |" in footfall("evaluate", "predictions", log).stdout


def test_wrong_calls_and_a_log_without_clicks(files, tmp_path):
    for arguments in (), files[:2], (files[1], *files):
        assert (
            "--train and --test" in footfall("evaluate", "predictions", *arguments, status=2).stderr
        )
    lonely = log_of(tmp_path / "log", [(REGULAR, "a")] * 9)
    assert "longer log" in footfall("evaluate", "predictions", lonely, status=1).stderr
