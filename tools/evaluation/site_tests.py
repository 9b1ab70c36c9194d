"""All the tests of one log's verdicts, as tables."""

from collections import Counter, defaultdict
from collections.abc import Collection, Set
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from footfall.streams.network_database import NetworkSettings, owner_finder
from footfall.streams.settings import Settings
from footfall.tools.evaluation.ablation import NAMES
from footfall.tools.evaluation.labels import LabelledLog
from footfall.tools.evaluation.masked import MaskedTest
from footfall.tools.evaluation.origins import Origins
from footfall.tools.evaluation.outcomes import Figure, Outcome, Outcomes, ending_as
from footfall.tools.evaluation.reading import batches_of, parse
from footfall.tools.evaluation.tables import Row, Tables, percent
from footfall.tools.evaluation.warm_cache import warm_outcomes

VERDICTS = "robot", "human", "undecided"


class SiteTests:
    """Making one runs the `parts`. The part "rules" goes by the figures of all the others."""

    def __init__(
        self, path: Path, settings: Settings, parts: Collection[str], clouds: Set[str] | None
    ) -> None:
        self._log, self._settings = LabelledLog(path, settings), settings
        self._ablates = "rules" in parts
        self._figures: dict[str, Figure] = {}
        self.tables: Tables = defaultdict(list)
        if self._ablates or "masked" in parts:
            self._masked()
        if self._ablates or "warm" in parts:
            self._warm()
        if self._ablates or "networks" in parts:
            self._networks(clouds)
        if self._ablates:
            self._rules()

    def _masked(self) -> None:
        test = MaskedTest(self._log, self._settings, ablates=self._ablates)
        self.tables.update(masked=test.scores(), verdicts=test.verdicts(), delays=test.delays())
        self.tables["early"].append(test.early())
        self._figures |= test.figures()

    def _warm(self) -> None:
        outcomes = warm_outcomes(self._log, self._settings, ablates=self._ablates)
        self.tables["warm"].append(self._row({}, outcomes))
        self._figures["warm_robot"] = ending_as("robot", outcomes)

    def _networks(self, clouds: Set[str] | None) -> None:
        if (owner_of := owner_finder(self._settings.networks)) is None:
            return
        origins = Origins(self._log, owner_of, clouds)
        runs = {
            "yes": self._untouched,
            "no": self._run(replace(self._settings, networks=NetworkSettings()), ablates=False),
        }
        for name, group, sessions in [
            ("cloud", "cloud browsers", origins.cloud_browsers()),
            ("home", "home readers", origins.home_readers()),
        ]:
            found = {
                key: [run.at(s.visitor, s.start) for s in sessions] for key, run in runs.items()
            }
            for database, outcomes in found.items():
                head: Row = {"group": group, "database": database}
                self.tables["networks"].append(self._row(head, outcomes))
            self._figures[f"{name}_human"] = ending_as("human", found["yes"])
        self._figures["home_robot"] = ending_as("robot", found["yes"])

    def _rules(self) -> None:
        outcomes = list(self._untouched)
        decided = Counter(outcome.rule for outcome in outcomes)
        usual = {name: figure.percent() for name, figure in self._figures.items()}
        for rule in NAMES:
            changed = sum(each.without(rule).verdict != each.verdict for each in outcomes)
            row: Row = {"log": str(self._log.path), "without": rule}
            row |= {"decided": decided[rule], "changed": changed}
            for name, figure in self._figures.items():
                before, after = usual[name], figure.percent(without=rule)
                row[name] = None if before is None or after is None else round(after - before, 1)
            self.tables["rules"].append(row)

    @cached_property
    def _untouched(self) -> Outcomes:
        return self._run(self._settings, ablates=self._ablates)

    def _run(self, settings: Settings, *, ablates: bool) -> Outcomes:
        log = batches_of(parse([self._log.path], settings), settings)
        return Outcomes(log, settings, ablates=ablates)

    def _row(self, head: Row, outcomes: list[Outcome]) -> Row:
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        shares = {f"{each}_percent": percent(verdicts[each], len(outcomes)) for each in VERDICTS}
        return {"log": str(self._log.path), **head, "sessions": len(outcomes), **shares}
