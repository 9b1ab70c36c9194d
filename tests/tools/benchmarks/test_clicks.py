import json
from pathlib import Path

import pytest

from footfall.tools.benchmarks.clicks import (
    PageVisit,
    ScoredClick,
    clicks_of,
    guesses_for,
    markov_guesses,
    predictions_in,
)
from footfall.tools.evaluation.terms import ScorerEntry, ScorerSession, ScorerVisitor

VISITOR = ScorerVisitor("192.0.2.1", "Agent")


def clicks_through(pages: str) -> list[ScoredClick]:
    """One page a letter, all in the same second."""
    entries = [ScorerEntry(n, 0, VISITOR, page, False, False, True) for n, page in enumerate(pages)]
    return clicks_of([ScorerSession(VISITOR, 0, entries)])


def test_a_reload_is_no_click() -> None:
    assert [c.source.page + c.target for c in clicks_through("aabba")] == ["ab", "ba"]


def test_the_markov_chain_knows_only_earlier_clicks() -> None:
    from_a = list(markov_guesses(clicks_through("abacacad")))[::2]
    assert ["".join(guess.pages[0] for guess in each) for each in from_a] == ["", "b", "bc", "cb"]


def test_a_click_never_gets_a_prediction_made_after_it() -> None:
    clicks = clicks_through("abac")
    both = {PageVisit(VISITOR, 0, "a"): [["x"], ["y"]]}
    one = {PageVisit(VISITOR, 0, "a"): [["y"]]}
    assert [guesses_for(click, both) for click in clicks] == [["x"], [], ["y"]]
    assert [guesses_for(click, one) for click in clicks] == [[], [], ["y"]]


VISITOR = ScorerVisitor("192.0.2.1", "")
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
    assert predictions_in(out) == {PageVisit(VISITOR, 60, "/"): [[(("/a",), 0.5), (("/c",), 0.2)]]}
