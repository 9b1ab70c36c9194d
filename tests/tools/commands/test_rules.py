import json

import pytest

from tests.harness import footfall, line, write_log


@pytest.fixture
def state(tmp_path):
    lines = [
        line(n, f"/{page}", f"192.0.2.{visitor}", None)
        for visitor, pages in enumerate(["abab", "ac", "ab", "c"])
        for n, page in enumerate(pages)
    ]
    footfall("run", write_log(tmp_path / "a.log", lines), "--state", tmp_path / "state", "--flush")
    return tmp_path / "state"


def test_the_rules_of_a_page(state):
    rows = footfall("rules", "--state", state, "/a").stdout.splitlines()[1:]
    assert [" ".join(row.split()) for row in rows] == [
        "3 50.0 % 66.7 % all /a -> /b",
        "1 25.0 % 33.3 % all /a -> /c",
    ]


def test_other_thresholds_need_no_log(state):
    listed = footfall("rules", "--state", state, "--json", "--set", "rules.min_confidence=0.6")
    assert [(r["after"], r["pages"]) for r in json.loads(listed.stdout)] == [(["/a"], ["/b"])]


def test_a_directory_without_state_is_an_error(tmp_path):
    assert "holds no state" in footfall("rules", "--state", tmp_path, status=1).stderr
