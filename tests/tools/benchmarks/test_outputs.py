import json
from pathlib import Path

import pytest

from footfall.tools.benchmarks.outputs import FinalVerdicts, View, predictions_in
from footfall.tools.benchmarks.terms import Visitor

VISITOR = Visitor("192.0.2.1", "")
FIRST, LAST = "1970-01-01T00:01:00Z", "1970-01-01T00:02:00Z"


@pytest.fixture
def out(tmp_path: Path) -> Path:
    guesses = [{"pages": ["/a", "/b"]}, {"pages": ["/c"]}]
    files = {
        "sessions": [
            {"id": "s", "client": "192.0.2.1", "user_agent": None, "start": FIRST, "end": LAST}
        ],
        "verdicts": [
            {"session": "s", "verdict": "human", "final": False},
            {"session": "s", "verdict": "robot", "final": True},
        ],
        "predictions": [{"session": "s", "time": FIRST, "page": "/", "next": guesses}],
    }
    for name, records in files.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    return tmp_path


def test_a_moment_has_the_final_verdict_of_the_session_around_it(out: Path) -> None:
    verdicts = [FinalVerdicts(out).at(VISITOR, time) for time in (59, 60, 120, 121)]
    assert verdicts == ["missing", "robot", "robot", "missing"]


def test_each_entry_of_a_prediction_is_one_guess(out: Path) -> None:
    assert predictions_in(out) == {View(VISITOR, 60, "/"): [["/a", "/c"]]}
