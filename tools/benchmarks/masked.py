"""The masked test: are known robots still caught once they pose as browsers?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path

from footfall.models.errors import FootfallError
from footfall.tools.benchmarks.disguises import HALVES, disguise, masks_for
from footfall.tools.benchmarks.labels import evident_humans, is_browser, is_declared, shows_a_page
from footfall.tools.benchmarks.logs import TRAINING, files_of, lines_of, write_lines
from footfall.tools.benchmarks.outputs import MISSING, FinalVerdicts
from footfall.tools.benchmarks.programs import execute, run_footfall
from footfall.tools.benchmarks.simple_rules import memory_rule, no_asset_rule
from footfall.tools.benchmarks.tables import Row, percent
from footfall.tools.benchmarks.terms import Session, entries_of, sessions_of


class Group(StrEnum):
    DISGUISED = "disguised"
    HUMAN = "human"
    ONE_PAGE = "one page with its assets"
    NO_PAGE = "no page view"


Tally = dict[Group | None, Counter[str]]


class MaskedTest:
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._files = files_of(folder, name)
        self._entries = list(entries_of(lines_of(self._files)))
        # Sessions as they are once masked: losing a robots.txt request can split one in two.
        self._sessions = sessions_of(
            entry
            for entry in self._entries
            if not (entry.robots_txt and is_declared(entry.visitor.user_agent))
        )
        self._humans = evident_humans(self._sessions)
        if not self._humans:
            raise FootfallError(f"{name} has no evident human to take a disguise from")
        self._groups = [self._group_of(session) for session in self._sessions]
        self._sizes = Counter(self._groups)

    def baselines(self) -> list[Row]:
        rules = {"no-asset rule": no_asset_rule, "memory rule": memory_rule}
        return [
            self._score(method, _tally(zip(self._groups, rule(self._sessions), strict=True)))
            for method, rule in rules.items()
        ]

    def product(self, scratch: Path, settings: Sequence[str]) -> list[Row]:
        tally = _tally(pair for half in HALVES for pair in self._run(half, scratch, settings))
        return [self._score("footfall", tally), *(self._split(g, tally[g]) for g in Group)]

    def _run(
        self, half: int, scratch: Path, settings: Sequence[str]
    ) -> Iterable[tuple[Group | None, str]]:
        declared = filter(is_declared, {entry.visitor.user_agent for entry in self._entries})
        masks = masks_for(declared, (human.user_agent for human in self._humans), half)
        log, out = scratch / "masked.log", scratch / f"half-{half}"
        write_lines(log, disguise(lines_of(self._files), self._entries, masks))
        run_footfall([log], out, settings)
        verdicts = FinalVerdicts(out)
        for group, session in zip(self._groups, self._sessions, strict=True):
            visitor = session.visitor
            if visitor.user_agent in masks:
                visitor = visitor._replace(user_agent=masks[visitor.user_agent])
            elif group is Group.DISGUISED:
                continue
            yield group, verdicts.at(visitor, session.start)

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

    def _score(self, method: str, tally: Tally) -> Row:
        robots, humans = tally[Group.DISGUISED], tally[Group.HUMAN]
        return {
            "log": self._name,
            "method": method,
            "disguised": self._sizes[Group.DISGUISED],
            "human": self._sizes[Group.HUMAN],
            "caught_percent": percent(robots["robot"], robots.total()),
            "false_percent": percent(humans["robot"], humans.total()),
            "recognised_percent": percent(humans["human"], humans.total()),
        }

    def _split(self, group: Group, verdicts: Counter[str]) -> Row:
        shares = {
            f"{verdict}_percent": percent(verdicts[verdict], verdicts.total())
            for verdict in ("robot", "human", "undecided", MISSING)
        }
        return {"log": self._name, "group": group, "sessions": self._sizes[group], **shares}


def train_without(folder: Path, name: str, model: Path) -> Path:
    others = [file for other in TRAINING if other != name for file in files_of(folder, other)]
    execute("footfall", "train", *others, "--out", model)
    return model


def _tally(verdicts: Iterable[tuple[Group | None, str]]) -> Tally:
    tally: Tally = defaultdict(Counter)
    for group, verdict in verdicts:
        tally[group][verdict] += 1
    return tally
