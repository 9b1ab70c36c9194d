"""The masked test: are known robots still caught once they pose as browsers, and how soon?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

from footfall.models.errors import FootfallError
from footfall.models.robots.wordings import numbered
from footfall.models.time import MINUTE
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.evaluation.disguises import HALVES, disguise, masks_for
from footfall.tools.evaluation.labels import LabelledLog, is_browser, is_declared, shows_a_page
from footfall.tools.evaluation.outcomes import MISSING, Figure, Outcome, Outcomes, ending_as
from footfall.tools.evaluation.reading import parse
from footfall.tools.evaluation.simple_rules import memory_rule, no_asset_rule
from footfall.tools.evaluation.tables import Row, percent, percentile
from footfall.tools.evaluation.terms import Session


class Group(StrEnum):
    DISGUISED = "disguised"
    HUMAN = "human"
    ONE_PAGE = "one page with its assets"
    NO_PAGE = "no page view"


# The early test looks this many times, at the sessions whose first page view is of such an age.
MOMENTS = 20
YOUNGEST_SECONDS, OLDEST_SECONDS = 30, 10 * MINUTE


class MaskedTest:
    """Making one runs it: both halves, pooled."""

    def __init__(self, log: LabelledLog, settings: Settings, *, ablates: bool) -> None:
        self._log, self._sessions, self._humans = log.path, log.sessions, log.humans
        self._groups = [self._group_of(session) for session in self._sessions]
        self._sizes = Counter(self._groups)
        if not (self._sizes[Group.HUMAN] and self._sizes[Group.DISGUISED]):
            raise FootfallError(
                f"{log.path}: too little for the masked test: it needs page views by evident "
                f"humans and by declared robots, and finds {self._sizes[Group.HUMAN]:,} and "
                f"{numbered(self._sizes[Group.DISGUISED], 'such session')}; pass a longer log that "
                "has user agents, referers and assets, or name the logs to test with --mask"
            )
        self._moments = _moments(log.sessions)
        self._results: dict[Group | None, list[Outcome]] = defaultdict(list)
        self._young: list[Outcome] = []  # the `end` of each is a moment
        for half in HALVES:
            self._run_half(masks_for(log.declared, self._traits, half), settings, ablates)

    def figures(self) -> dict[str, Figure]:
        disguised, humans = self._results[Group.DISGUISED], self._results[Group.HUMAN]
        return {
            "caught": ending_as("robot", disguised),
            "false": ending_as("robot", humans),
            "recognised": ending_as("human", humans),
            "told": Figure(self._young, lambda each: each.verdict_at(each.end) == "robot"),
            "ever_robot": Figure(humans, attrgetter("was_ever_robot")),
        }

    def early(self) -> Row:
        figures = self.figures()
        return {
            "log": str(self._log),
            "disguised": len(self._young),
            "told_percent": figures["told"].percent(),
            "human": self._sizes[Group.HUMAN],
            "ever_robot_percent": figures["ever_robot"].percent(),
        }

    def scores(self) -> list[Row]:
        pooled = [(group, each) for group, outcomes in self._results.items() for each in outcomes]
        methods: dict[str, Iterable[tuple[Group | None, str]]] = {
            "no-asset rule": zip(self._groups, no_asset_rule(self._sessions), strict=True),
            "memory rule": zip(self._groups, memory_rule(self._sessions), strict=True),
            "fuzzy model alone": ((group, outcome.model_verdict) for group, outcome in pooled),
            "footfall": ((group, outcome.verdict) for group, outcome in pooled),
        }
        return [self._score(method, Counter(verdicts)) for method, verdicts in methods.items()]

    def verdicts(self) -> list[Row]:
        return [self._split(group, self._results[group]) for group in Group]

    def delays(self) -> list[Row]:
        return [
            self._delay(group, self._results[group], early_only)
            for group in (Group.DISGUISED, Group.HUMAN)
            for early_only in (False, True)
        ]

    @cached_property
    def _traits(self) -> dict[str, int]:
        """Of each user agent that evident humans have: all that any of their requests showed."""
        traits: dict[str, int] = defaultdict(int)
        for session in self._sessions:
            if session.visitor in self._humans:
                for entry in session.entries:
                    traits[session.visitor.user_agent] |= entry.traits
        return traits

    def _run_half(self, masks: Mapping[str, str], settings: Settings, ablates: bool) -> None:
        log = disguise(parse([self._log], settings), masks, self._traits, Intake(settings).reader)
        outcomes = Outcomes(log, settings, ablates=ablates)
        for group, session in zip(self._groups, self._sessions, strict=True):
            visitor = session.visitor
            if visitor.user_agent in masks:
                visitor = visitor._replace(user_agent=masks[visitor.user_agent])
            elif group is Group.DISGUISED:
                continue
            self._results[group].append(outcome := outcomes.at(visitor, session.start))
            if group is Group.DISGUISED:
                viewed = session.views[0].time
                self._young += [
                    outcome._replace(end=moment)
                    for moment in self._moments
                    if YOUNGEST_SECONDS <= moment - viewed <= OLDEST_SECONDS
                ]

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


def _moments(sessions: Sequence[Session]) -> list[int]:
    """Give the times of lines at even steps through the log, where a run might have stopped."""
    times = sorted(entry.time for session in sessions for entry in session.entries)
    return [times[len(times) * step // (MOMENTS + 1)] for step in range(1, MOMENTS + 1)]
