"""The masked test: are known robots still caught once they pose as browsers?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from pathlib import Path

from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.parsing.pages import PageSettings
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.evaluation.disguises import HALVES, disguise, masks_for
from footfall.tools.evaluation.labels import evident_humans, is_browser, is_declared, shows_a_page
from footfall.tools.evaluation.outcomes import MISSING, Outcome, Outcomes
from footfall.tools.evaluation.reading import parse, requests_in, requests_of
from footfall.tools.evaluation.simple_rules import memory_rule, no_asset_rule
from footfall.tools.evaluation.tables import Row, percent, percentile
from footfall.tools.evaluation.terms import Session, entries_from, sessions_of


class Group(StrEnum):
    DISGUISED = "disguised"
    HUMAN = "human"
    ONE_PAGE = "one page with its assets"
    NO_PAGE = "no page view"


Results = Mapping[Group | None, list[Outcome]]


class MaskedTest:
    def __init__(self, log: Path, settings: Settings) -> None:
        self._log = log
        self._settings = settings
        entries = list(entries_from(requests_in([log], replace(settings, pages=PageSettings()))))
        self._declared = set(filter(is_declared, {entry.visitor.user_agent for entry in entries}))
        # Sessions as they are once masked: losing a robots.txt request can split one in two.
        self._sessions = sessions_of(
            entry
            for entry in entries
            if not (entry.robots_txt and entry.visitor.user_agent in self._declared)
        )
        self._humans = evident_humans(self._sessions)
        self._groups = [self._group_of(session) for session in self._sessions]
        self._sizes = Counter(self._groups)
        if not (self._sizes[Group.HUMAN] and self._sizes[Group.DISGUISED]):
            raise FootfallError(
                f"{log}: too little for the masked test: it needs page views by evident humans and "
                f"by declared robots, and finds {self._sizes[Group.HUMAN]:,} and "
                f"{self._sizes[Group.DISGUISED]:,} such sessions; pass a longer log that has user "
                "agents, referers and assets, or name the logs to test with --mask"
            )

    def run(self, model: str) -> Results:
        """Both halves, pooled. `model` is a value for `robots.model`."""
        settings = replace(self._settings, robots=replace(self._settings.robots, model=model))
        results = defaultdict(list)
        for half in HALVES:
            for group, outcome in self._run_half(half, settings):
                results[group].append(outcome)
        return results

    def scores(self, results: Results) -> list[Row]:
        pooled = [(group, outcome) for group in results for outcome in results[group]]
        methods: dict[str, Iterable[tuple[Group | None, str]]] = {
            "no-asset rule": zip(self._groups, no_asset_rule(self._sessions), strict=True),
            "memory rule": zip(self._groups, memory_rule(self._sessions), strict=True),
            "fuzzy model alone": ((group, outcome.model_verdict) for group, outcome in pooled),
            "footfall": ((group, outcome.verdict) for group, outcome in pooled),
        }
        return [self._score(method, Counter(verdicts)) for method, verdicts in methods.items()]

    def verdicts(self, results: Results) -> list[Row]:
        return [self._split(group, results[group]) for group in Group]

    def delays(self, results: Results) -> list[Row]:
        return [
            self._delay(group, results[group], early_only)
            for group in (Group.DISGUISED, Group.HUMAN)
            for early_only in (False, True)
        ]

    def _run_half(self, half: int, settings: Settings) -> Iterator[tuple[Group | None, Outcome]]:
        masks = masks_for(self._declared, (human.user_agent for human in self._humans), half)
        masked = disguise(parse([self._log], settings), masks, Intake(settings).reader)
        outcomes = Outcomes(requests_of(masked, settings), settings)
        for group, session in zip(self._groups, self._sessions, strict=True):
            visitor = session.visitor
            if visitor.user_agent in masks:
                visitor = visitor._replace(user_agent=masks[visitor.user_agent])
            elif group is Group.DISGUISED:
                continue
            yield group, outcomes.at(visitor, session.start)

    def _group_of(self, session: Session) -> Group | None:
        pages = len({view.page for view in session.views})
        if is_declared(session.visitor.user_agent):
            return Group.DISGUISED if pages else None
        if not pages:
            return Group.NO_PAGE
        if session.visitor in self._humans:
            return Group.HUMAN
        if pages == 1 and shows_a_page(session) and is_browser(session.visitor.user_agent):
            return Group.ONE_PAGE
        return None

    def _score(self, method: str, tally: Counter[tuple[Group | None, str]]) -> Row:
        def share(group: Group, verdict: str) -> float | None:
            total = sum(count for (each, _), count in tally.items() if each is group)
            return percent(tally[group, verdict], total)

        return {
            "log": str(self._log),
            "method": method,
            "disguised": self._sizes[Group.DISGUISED],
            "human": self._sizes[Group.HUMAN],
            "caught_percent": share(Group.DISGUISED, "robot"),
            "false_percent": share(Group.HUMAN, "robot"),
            "recognised_percent": share(Group.HUMAN, "human"),
        }

    def _split(self, group: Group, outcomes: list[Outcome]) -> Row:
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        row: Row = {"log": str(self._log), "group": group, "sessions": self._sizes[group]}
        for verdict in ("robot", "human", "undecided", MISSING.verdict):
            row[f"{verdict}_percent"] = percent(verdicts[verdict], len(outcomes))
        row["changed_percent"] = percent(sum(each.changed for each in outcomes), len(outcomes))
        return row

    def _delay(self, group: Group, outcomes: list[Outcome], early_only: bool) -> Row:
        firsts = [o.first for o in outcomes if o.first and (o.first.early or not early_only)]
        row: Row = {
            "log": str(self._log),
            "group": group,
            "decided": "while open" if early_only else "at any time",
            "sessions_percent": percent(len(firsts), len(outcomes)),
        }
        for unit in ("requests", "seconds"):
            values = [getattr(first, unit) for first in firsts]
            row[f"median_{unit}"] = percentile(values, 50) if values else None
            row[f"p90_{unit}"] = percentile(values, 90) if values else None
        return row
