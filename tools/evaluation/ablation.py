"""The ablation of robot rules: what each verdict would have been without its rule."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from footfall.models.columns import Column, rows_of
from footfall.models.robots.cases import Cases
from footfall.models.robots.classifier import Classification
from footfall.models.robots.rules import MODEL, RULES
from footfall.streams.stages.verdicts import AuditedCases

# Not a rule, but the model's inputs from a browser's version and headers. If the masked test leaked
# through those, its score would fall without them.
BROWSER_SIGNALS = "browser signs"
ABLATED = [rule.name for rule in RULES] + [BROWSER_SIGNALS]

VerdictHistory = tuple[tuple[int, str], ...]  # each verdict, after the time of its decision
_Result = tuple[str, bool]  # a verdict, and whether it is premature


class _Case(NamedTuple):
    due: int
    rule: str
    result: _Result
    without: dict[str, _Result]


class Ablation:
    """Classifies each case of a run again, without the rule that decided it."""

    def __init__(self, false_budget: float) -> None:
        self._budget = false_budget
        self._cases: defaultdict[str, list[_Case]] = defaultdict(list)  # by session

    def add(self, judged: AuditedCases) -> None:
        """Record a batch of the pipeline's classifications, and their alternatives."""
        b, c = judged.cases.b, judged.cases.c
        found = Classification(judged.cases, judged.model, self._budget)
        without: list[dict[str, _Result]] = [{} for _ in range(len(b))]

        def judge(name: str, rows: Column, cases: Cases) -> None:
            other = Classification(cases, judged.model, self._budget, left_out=name)
            for row, verdict, is_premature in rows_of(rows, other.verdict, other.is_premature):
                without[row][name] = verdict, is_premature

        for number in np.unique(found.rule).tolist():
            if RULES[number] is not MODEL:
                rows = np.flatnonzero(found.rule == number)
                judge(ABLATED[number], rows, Cases(b[rows], c[rows]))
        rows = np.flatnonzero(c.version)
        judge(BROWSER_SIGNALS, rows, Cases(b[rows], replace(c[rows], version=np.zeros(len(rows)))))
        columns = judged.sessions, judged.due, found.rule, found.verdict, found.is_premature
        for (session, due, rule, *result), others in zip(rows_of(*columns), without, strict=True):
            self._cases[session].append(_Case(due, ABLATED[rule], (*result,), others))

    def close(self, session: str) -> tuple[str, dict[str, VerdictHistory]]:
        """Give the rule behind a session's final verdict, and its verdicts without each rule."""
        cases = self._cases.pop(session)
        names = {n for case in cases for n, other in case.without.items() if other != case.result}
        return cases[-1].rule, {name: _history(cases, name) for name in names}


def _history(cases: list[_Case], left_out: str) -> VerdictHistory:
    verdict, history = "undecided", []
    for case in cases:
        found, is_premature = case.without.get(left_out, case.result)
        verdict = verdict if is_premature else found
        history.append((case.due, verdict))
    return tuple(history)
