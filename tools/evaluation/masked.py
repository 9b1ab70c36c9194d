"""The masked test: are known robots still caught once they pose as browsers, and how soon?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.parsing.entries import Entries
from footfall.models.parsing.reader import Reader
from footfall.models.plurals import numbered
from footfall.models.request import Requests
from footfall.models.time import MINUTE
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.evaluation.reading import parse
from footfall.tools.evaluation.result_tables import Row, percent_of, percentile
from footfall.tools.evaluation.rule_labels import (
    LabelledLog,
    is_browser,
    is_declared_robot,
    loads_assets,
)
from footfall.tools.evaluation.runs import (
    MISSING,
    Figure,
    ScoredRun,
    SessionResult,
    ending_as,
    verdict_shares,
)
from footfall.tools.evaluation.terms import ScorerSession, ScorerVisitor, is_robots_txt


class Cohort(StrEnum):
    """The groups that the test reports on. The last two have no label."""

    DISGUISED = "disguised"
    HUMAN = "human"
    ONE_PAGE = "one page with its assets"
    NO_PAGE = "no page view"


HALVES = 0, 1
# The early test looks this many times, at the sessions whose first page view is of such an age.
MOMENTS = 20
YOUNGEST_SECONDS, OLDEST_SECONDS = 30, 10 * MINUTE


class MaskedTest:
    """Runs the log twice, each time with half of the declared robots disguised, and pools both."""

    def __init__(self, log: LabelledLog, settings: Settings, *, ablates: bool) -> None:
        self._path, self._name = log.path, str(log.path)
        self._sessions, self._humans = log.sessions, log.humans
        self._groups = [self._group_of(session) for session in self._sessions]
        self._sizes = Counter(self._groups)
        humans, robots = self._sizes[Cohort.HUMAN], self._sizes[Cohort.DISGUISED]
        if not (humans and robots):
            raise FootfallError(
                f"{log.path}: too little for the masked test: it needs page views by evident "
                f"humans and by declared robots, and finds {humans:,} and "
                f"{numbered(robots, 'such session')}; pass a longer log that "
                "has user agents, referers and assets, or name the logs to test with --mask"
            )
        self._moments = _moments(log.sessions)
        self._results: dict[Cohort | None, list[SessionResult]] = defaultdict(list)
        self._young: list[SessionResult] = []  # the `end` of each is a moment
        for half in HALVES:
            self._run_half(masks_for(log.declared, self._traits, half), settings, ablates)

    def figures(self) -> dict[str, Figure]:
        """Give the headline figures, by their names in the table of rules."""
        disguised, humans = self._results[Cohort.DISGUISED], self._results[Cohort.HUMAN]
        return {
            "caught": ending_as("robot", disguised),
            "false": ending_as("robot", humans),
            "recognised": ending_as("human", humans),
            "told": Figure(self._young, lambda each: each.verdict_at(each.end) == "robot"),
            "ever_robot": Figure(humans, attrgetter("was_ever_robot")),
        }

    def early(self) -> Row:
        """Tell how many young disguised sessions are already caught, and humans ever accused."""
        figures = self.figures()
        return {
            "log": self._name,
            "disguised": len(self._young),
            "told_percent": figures["told"].percent(),
            "human": self._sizes[Cohort.HUMAN],
            "ever_robot_percent": figures["ever_robot"].percent(),
        }

    def scores(self) -> list[Row]:
        """Score footfall beside its model alone and two baselines."""
        pooled = [(group, each) for group, results in self._results.items() for each in results]
        methods: dict[str, Iterable[tuple[Cohort | None, str]]] = {
            "no-asset rule": zip(self._groups, no_asset_rule(self._sessions), strict=True),
            "memory rule": zip(self._groups, memory_rule(self._sessions), strict=True),
            "fuzzy model alone": ((group, result.model_verdict) for group, result in pooled),
            "footfall": ((group, result.verdict) for group, result in pooled),
        }
        return [self._score(method, Counter(verdicts)) for method, verdicts in methods.items()]

    def verdicts(self) -> list[Row]:
        """Break each group down by its final verdicts."""
        return [self._split(group, self._results[group]) for group in Cohort]

    def delays(self) -> list[Row]:
        """Tell how long sessions wait for their first verdict."""
        return [
            self._delay(group, self._results[group], early_only)
            for group in (Cohort.DISGUISED, Cohort.HUMAN)
            for early_only in (False, True)
        ]

    @cached_property
    def _traits(self) -> dict[str, int]:
        """The union of the traits that evident humans' requests have, by user agent."""
        traits: dict[str, int] = defaultdict(int)
        for session in self._sessions:
            if session.visitor in self._humans:
                for entry in session.entries:
                    traits[session.visitor.user_agent] |= entry.traits
        return traits

    def _run_half(self, masks: Mapping[str, str], settings: Settings, ablates: bool) -> None:
        log = disguise(parse([self._path], settings), masks, self._traits, Intake(settings).reader)
        run = ScoredRun(log, settings, ablates=ablates)
        for group, session in zip(self._groups, self._sessions, strict=True):
            visitor = session.visitor
            if visitor.user_agent in masks:
                visitor = visitor._replace(user_agent=masks[visitor.user_agent])
            elif group is Cohort.DISGUISED:
                continue
            self._results[group].append(result := run.at(visitor, session.start))
            if group is Cohort.DISGUISED:
                viewed = session.views[0].time
                self._young += [
                    result._replace(end=moment)
                    for moment in self._moments
                    if YOUNGEST_SECONDS <= moment - viewed <= OLDEST_SECONDS
                ]

    def _group_of(self, session: ScorerSession) -> Cohort | None:
        pages = len({view.page for view in session.views})
        if is_declared_robot(session.visitor.user_agent):
            return Cohort.DISGUISED if pages else None
        if not pages:
            return Cohort.NO_PAGE
        if session.visitor in self._humans:
            return Cohort.HUMAN
        if pages == 1 and loads_assets(session) and is_browser(session.visitor.user_agent):
            return Cohort.ONE_PAGE
        return None

    def _score(self, method: str, tally: Counter[tuple[Cohort | None, str]]) -> Row:
        def share(group: Cohort, verdict: str) -> float | None:
            total = sum(count for (each, _), count in tally.items() if each is group)
            return percent_of(tally[group, verdict], total)

        return {
            "log": self._name,
            "method": method,
            "disguised": self._sizes[Cohort.DISGUISED],
            "human": self._sizes[Cohort.HUMAN],
            "caught_percent": share(Cohort.DISGUISED, "robot"),
            "false_percent": share(Cohort.HUMAN, "robot"),
            "recognised_percent": share(Cohort.HUMAN, "human"),
        }

    def _split(self, group: Cohort, results: list[SessionResult]) -> Row:
        row: Row = {"log": self._name, "group": group, "sessions": self._sizes[group]}
        row |= verdict_shares(results, MISSING.verdict)
        return row | {"changed_percent": Figure(results, attrgetter("changed")).percent()}

    def _delay(self, group: Cohort, results: list[SessionResult], early_only: bool) -> Row:
        firsts = [r.first for r in results if r.first and (r.first.early or not early_only)]
        decided = "while open" if early_only else "at any time"
        row: Row = {"log": self._name, "group": group, "decided": decided}
        row["sessions_percent"] = percent_of(len(firsts), len(results))
        for unit in ("requests", "seconds"):
            values = [getattr(first, unit) for first in firsts]
            row[f"median_{unit}"] = percentile(values, 50) if values else None
            row[f"p90_{unit}"] = percentile(values, 90) if values else None
        return row


def _moments(sessions: Sequence[ScorerSession]) -> list[int]:
    """Give the times of lines at even steps through the log, where a run might have stopped."""
    times = sorted(entry.time for session in sessions for entry in session.entries)
    return [times[len(times) * step // (MOMENTS + 1)] for step in range(1, MOMENTS + 1)]


def masks_for(declared: Iterable[str], browsers: Iterable[str], half: int) -> dict[str, str]:
    """Choose a browser's user agent for each declared one whose CRC-32 has the parity `half`."""
    choices = sorted(set(browsers))
    checksums = {user_agent: crc32(user_agent.encode()) for user_agent in declared}
    return {
        user_agent: choices[checksum // 2 % len(choices)]
        for user_agent, checksum in checksums.items()
        if checksum % 2 == half
    }


def disguise(
    log: Iterable[Entries], masks: Mapping[str, str], traits: Mapping[str, int], reader: Reader
) -> Iterator[Requests]:
    """Give masked robots their masks as user agents, and drop their requests for robots.txt.

    `traits` has the HTTP version and the headers that go with each mask. An honest robot's own
    would give it away, where one in disguise forges them.
    """
    for entries in log:
        requests, _ = reader.requests(entries)
        mask = requests.user_agent.recode(lambda agent: masks.get(agent, ""))
        logged = mask.recode(lambda agent: agent.replace("\\", r"\x5C")).where(
            entries.escaped, mask
        )
        masked = replace(entries, user_agent=logged.where(mask.filled, entries.user_agent))
        requests, is_usable = reader.requests(masked)
        forged = mask.map(lambda agent: traits.get(agent, 0), np.int64)
        requests = replace(requests, traits=np.where(mask.filled, forged, requests.traits))
        yield requests[is_usable & ~(mask.filled & requests.path.map(is_robots_txt, bool))]


def no_asset_rule(sessions: Iterable[ScorerSession]) -> Iterator[str]:
    """Baseline: call a session a robot unless it loads an asset with a referer."""
    return ("human" if session.referred_assets else "robot" for session in sessions)


def memory_rule(sessions: Iterable[ScorerSession]) -> Iterator[str]:
    """Baseline: call a session human if it has a referer, and its visitor has loaded assets."""
    remembered: set[ScorerVisitor] = set()
    for session in sessions:
        if loads_assets(session):
            remembered.add(session.visitor)
        human = session.visitor in remembered and any(entry.referred for entry in session.entries)
        yield "human" if human else "robot"
