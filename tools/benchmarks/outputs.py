"""Reading the records that `footfall run --out` wrote, by their documented fields alone."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from footfall.tools.evaluation.scoreboard import Guess
from footfall.tools.evaluation.terms import Visitor


class View(NamedTuple):
    visitor: Visitor
    time: int
    page: str


def predictions_in(out: Path) -> dict[View, list[list[Guess]]]:
    """The guesses of each prediction, best first. A page seen twice in a second has two lists."""
    visitors = {record["id"]: _visitor(record) for record in _records(out, "sessions")}
    predictions: dict[View, list[list[Guess]]] = defaultdict(list)
    for record in _records(out, "predictions"):
        if visitor := visitors.get(record["session"]):
            view = View(visitor, _seconds(record["time"]), record["page"])
            # An entry is one guess: taking all its pages would reward long ones.
            guesses = [Guess((each["pages"][0],), each["confidence"]) for each in record["next"]]
            predictions[view].append(guesses)
    return predictions


def _records(out: Path, name: str) -> Iterator[dict[str, Any]]:
    path = out / f"{name}.jsonl"
    if path.exists():
        with path.open("rb") as file:
            yield from map(json.loads, file)


def _visitor(record: dict[str, Any]) -> Visitor:
    return Visitor(record["client"], record["user_agent"] or "")


def _seconds(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())
