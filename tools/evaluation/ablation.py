"""Judging a run's cases again, each without the rule that decided it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from footfall.models.columns import Column, rows_of
from footfall.models.robots.classifier import Classification
from footfall.models.robots.rules import MODEL, RULES, Cases
from footfall.streams.stages.verdicts import Judged

# No rule, but what the model makes of a browser's version and headers. If the masked test leaked
# through those, it would lose much without them.
BROWSER_SIGNS = "browser signs"
NAMES = [rule.name for rule in RULES] + [BROWSER_SIGNS]

Course = tuple[tuple[int, str], ...]  # a session's verdicts, each with the time of its decision
_Finding = tuple[str, bool]  # a verdict, and whether it is premature


class _Case(NamedTuple):
    due: int
    rule: str
    finding: _Finding
    without: dict[str, _Finding]


class Ablation:
    def __init__(self, false_budget: float) -> None:
        self._budget = false_budget
        self._cases: defaultdict[str, list[_Case]] = defaultdict(list)  # by session

    def add(self, judged: Judged) -> None:
        b, c = judged.cases.b, judged.cases.c
        found = Classification(judged.cases, judged.model, self._budget)
        without: list[dict[str, _Finding]] = [{} for _ in range(len(b))]

        def judge(name: str, rows: Column, cases: Cases) -> None:
            other = Classification(cases, judged.model, self._budget, left_out=name)
            for row, verdict, is_premature in rows_of(rows, other.verdict, other.is_premature):
                without[row][name] = verdict, is_premature

        for number in np.unique(found.rule).tolist():
            if RULES[number] is not MODEL:
                rows = np.flatnonzero(found.rule == number)
                judge(NAMES[number], rows, Cases(b[rows], c[rows]))
        rows = np.flatnonzero(c.version)
        judge(BROWSER_SIGNS, rows, Cases(b[rows], replace(c[rows], version=np.zeros(len(rows)))))
        columns = judged.sessions, judged.due, found.rule, found.verdict, found.is_premature
        for (session, due, rule, *finding), others in zip(rows_of(*columns), without, strict=True):
            self._cases[session].append(_Case(due, NAMES[rule], (*finding,), others))

    def close(self, session: str) -> tuple[str, dict[str, Course]]:
        """Give the rule behind its final verdict, and its course without each rule that matters."""
        cases = self._cases.pop(session)
        names = {n for case in cases for n, other in case.without.items() if other != case.finding}
        return cases[-1].rule, {name: _course(cases, name) for name in names}


def _course(cases: list[_Case], left_out: str) -> Course:
    verdict, course = "undecided", []
    for case in cases:
        found, is_premature = case.without.get(left_out, case.finding)
        verdict = verdict if is_premature else found
        course.append((case.due, verdict))
    return tuple(course)
