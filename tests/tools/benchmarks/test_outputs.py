import json
from pathlib import Path

import pytest

from footfall.tools.benchmarks.outputs import View, predictions_in
from footfall.tools.evaluation.terms import Visitor

VISITOR = Visitor("192.0.2.1", "")
FIRST, LAST = "1970-01-01T00:01:00Z", "1970-01-01T00:02:00Z"


@pytest.fixture
def out(tmp_path: Path) -> Path:
    guesses = [{"pages": ["/a", "/b"], "confidence": 0.5}, {"pages": ["/c"], "confidence": 0.2}]
    files = {
        "sessions": [
            {"id": "s", "client": "192.0.2.1", "user_agent": None, "start": FIRST, "end": LAST}
        ],
        "predictions": [{"session": "s", "time": FIRST, "page": "/", "next": guesses}],
    }
    for name, records in files.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))
    return tmp_path


def test_each_entry_of_a_prediction_is_one_guess(out: Path) -> None:
    assert predictions_in(out) == {View(VISITOR, 60, "/"): [[(("/a",), 0.5), (("/c",), 0.2)]]}
