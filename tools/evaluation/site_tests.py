"""The tests of one log's robot verdicts: masked, warm cache, networks and rules."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from functools import cached_property
from zlib import crc32

from msgspec.structs import replace

from footfall.models.columns import together
from footfall.models.request import Requests
from footfall.streams.network_database import NetworkSettings, owner_finder
from footfall.streams.settings import Settings
from footfall.tools.evaluation.ablation import ABLATED
from footfall.tools.evaluation.masked import MaskedTest
from footfall.tools.evaluation.origins import Origins
from footfall.tools.evaluation.reading import batches_in
from footfall.tools.evaluation.result_tables import Row, Tables
from footfall.tools.evaluation.rule_labels import LabelledLog, browses
from footfall.tools.evaluation.runs import (
    Figure,
    ScoredRun,
    SessionResult,
    ending_as,
    verdict_shares,
)
from footfall.tools.evaluation.terms import ScorerVisitor, is_asset

# The warm-cache test strips one of this many groups at a time. Were all assets gone, the site would
# seem to have them on a CDN.
WARM_GROUPS = 3


class SiteTests:
    """Runs the tests named in `parts`, into `tables`. The part "rules" needs all the others."""

    def __init__(
        self, log: LabelledLog, settings: Settings, parts: Collection[str], clouds: Set[str] | None
    ) -> None:
        self._log, self._settings = log, settings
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
        """Test whether people who browse are taken for robots once they fetch no assets."""
        log, results = self._log, list[SessionResult]()
        for group in range(WARM_GROUPS):
            chosen = {h for h in log.humans if crc32(" ".join(h).encode()) % WARM_GROUPS == group}
            requests = _without_assets(batches_in([log.path], self._settings), chosen)
            run = ScoredRun(requests, self._settings, ablates=self._ablates)
            browsing = (s for s in log.sessions if s.visitor in chosen and browses(s))
            # Assets may have bridged a pause, so each may be several sessions now.
            results += (run.at(s.visitor, s.views[1].time) for s in browsing)
        self.tables["warm"].append(self._row(results))
        self._figures["warm_robot"] = ending_as("robot", results)

    def _networks(self, clouds: Set[str] | None) -> None:
        if (owner_of := owner_finder(self._settings.networks)) is None:
            return
        origins = Origins(self._log, owner_of, clouds)
        no_database = replace(self._settings, networks=NetworkSettings())
        runs = {"yes": self._untouched, "no": self._run(no_database, ablates=False)}
        for name, group, sessions in [
            ("cloud", "cloud browsers", origins.cloud_browsers()),
            ("home", "home readers", origins.home_readers()),
        ]:
            found = {k: [run.at(s.visitor, s.start) for s in sessions] for k, run in runs.items()}
            for database, results in found.items():
                self.tables["networks"].append(self._row(results, group=group, database=database))
            self._figures[f"{name}_human"] = ending_as("human", found["yes"])
        self._figures["home_robot"] = ending_as("robot", found["yes"])

    def _rules(self) -> None:
        results = list(self._untouched)
        decided = Counter(result.rule for result in results)
        usual = {name: figure.percent() for name, figure in self._figures.items()}
        for rule in ABLATED:
            changed = sum(each.without(rule).verdict != each.verdict for each in results)
            row: Row = {"log": str(self._log.path), "without": rule}
            row |= {"decided": decided[rule], "changed": changed}
            for name, figure in self._figures.items():
                before, after = usual[name], figure.percent(without=rule)
                row[name] = None if before is None or after is None else round(after - before, 1)
            self.tables["rules"].append(row)

    @cached_property
    def _untouched(self) -> ScoredRun:
        return self._run(self._settings, ablates=self._ablates)

    def _run(self, settings: Settings, *, ablates: bool) -> ScoredRun:
        return ScoredRun(batches_in([self._log.path], settings), settings, ablates=ablates)

    def _row(self, results: list[SessionResult], **head: str) -> Row:
        row: Row = {"log": str(self._log.path), **head, "sessions": len(results)}
        return row | verdict_shares(results)


def _without_assets(log: Iterable[Requests], visitors: Set[ScorerVisitor]) -> Iterator[Requests]:
    for batch in log:
        is_chosen = together(batch.client, batch.user_agent).map(visitors.__contains__, bool)
        yield batch[~(is_chosen & batch.path.map(is_asset, bool))]
