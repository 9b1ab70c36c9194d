"""From a session's behaviour to a verdict: rules for the plain cases, the model for the rest."""

from typing import Literal

from msgspec import Struct

from footfall.models.robots.agents import Claim, claim_of
from footfall.models.robots.features import Behaviour, History, snapshot
from footfall.models.robots.model import RobotModel

Verdict = Literal["robot", "human", "undecided"]

# Blocking a person costs more than missing a robot, so doubt counts for the person.
ROBOT_SCORE = 0.7
HUMAN_SCORE = 0.5
NO_OPINION = 0.5
# An open session may yet change the picture, so its score must be this near to 0 or 1,
EARLY_MARGIN = 0.1
# and a robot must have viewed this many pages: the assets of the first few may be on their way.
EARLY_PAGES = 4
# A person follows a dead link or two. This many, and little else, is a search for a way in.
HOSTILE_PROBES = 5


class Opinion(Struct, frozen=True, gc=False):
    verdict: Verdict
    score: float  # from 0, a person, to 1, a robot
    kind: str | None
    reasons: tuple[str, ...]
    model: str  # the model's version


class Ruling(Struct, frozen=True, gc=False):
    """A case that needs no model."""

    verdict: Verdict
    kind: str | None
    reason: str


class Evidence(Struct, frozen=True, gc=False):
    """A case for the model, with the counts that its reasons quote."""

    features: bytes
    final: bool
    poses_as_browser: bool
    pages: int
    assets: int
    clicks: int
    referred: bool
    rendered_before: bool


Case = Ruling | Evidence

_DECLARED = Ruling("robot", "declared", "its user agent is a known robot's")
_ROBOTS_TXT = Ruling("robot", "declared", "it fetched robots.txt")
_SCANNER = Ruling("robot", "scanner", "it asked mostly for paths that do not exist")
_MAIL_PROXY = Ruling("undecided", "mail_proxy", "a mail proxy fetches images for people")
_NO_AGENTS = Ruling("undecided", None, "the log has no user agents or referers to judge by")
_NO_PAGE = Ruling("undecided", None, "it viewed no page")
_TOO_EARLY = Ruling("undecided", None, "too little has been seen yet")


def examine(behaviour: Behaviour, history: History, user_agent: str | None, *, final: bool) -> Case:
    """What there is to judge now. Later requests do not change the case."""
    if user_agent is None:
        return _ROBOTS_TXT if behaviour.robots_txt else _NO_AGENTS
    claim = claim_of(user_agent)
    if claim is Claim.ROBOT:
        return _DECLARED
    if claim is Claim.MAIL_PROXY:
        return _MAIL_PROXY
    if behaviour.robots_txt:
        return _ROBOTS_TXT
    if _is_probing(behaviour):
        return _SCANNER
    if not behaviour.pages:
        return _NO_PAGE
    if not (final or behaviour.browsed or behaviour.pages >= EARLY_PAGES):
        return _TOO_EARLY
    return Evidence(
        snapshot(behaviour, history),
        final,
        claim is Claim.BROWSER,
        behaviour.pages,
        behaviour.referred_assets,
        behaviour.clicks,
        behaviour.referred > 0,
        history.rendered > 0,
    )


def decide(model: RobotModel, cases: list[Case]) -> list[Opinion]:
    """One opinion for each case, in order."""
    snapshots = [case.features for case in cases if isinstance(case, Evidence)]
    scores = iter(model.scores(snapshots) if snapshots else ())
    return [
        _weigh(case, next(scores), model.version)
        if isinstance(case, Evidence)
        else _rule(case, model.version)
        for case in cases
    ]


def _is_probing(behaviour: Behaviour) -> bool:
    probes = behaviour.probes
    return probes >= HOSTILE_PROBES and 2 * probes > behaviour.requests and not behaviour.rendered


def _rule(case: Ruling, version: str) -> Opinion:
    score = 1.0 if case.verdict == "robot" else NO_OPINION
    return Opinion(case.verdict, score, case.kind, (case.reason,), version)


def _weigh(case: Evidence, score: float, version: str) -> Opinion:
    if case.final:
        is_robot, is_human = score >= ROBOT_SCORE, score <= HUMAN_SCORE
    else:
        is_robot = score >= 1 - EARLY_MARGIN and case.pages >= EARLY_PAGES
        is_human = score <= EARLY_MARGIN
    if is_robot:
        kind = "disguised" if case.poses_as_browser else None
        return Opinion("robot", score, kind, _robot_reasons(case), version)
    if is_human:
        return Opinion("human", score, None, _human_reasons(case), version)
    return Opinion("undecided", score, None, (_fetched(case), "the signs are mixed"), version)


def _robot_reasons(case: Evidence) -> tuple[str, ...]:
    reasons = [_fetched(case)]
    if not case.referred:
        reasons.append("no request had a referer")
    if case.assets or case.rendered_before:
        reasons.append("its pace and mix of requests are like those of known robots")
    return tuple(reasons)


def _human_reasons(case: Evidence) -> tuple[str, ...]:
    reasons = [_fetched(case)]
    if case.clicks:
        reasons.append(f"it followed {_count(case.clicks, 'link')} after time to read")
    if case.rendered_before:
        reasons.append("it loaded assets in an earlier session, and may have them cached")
    return tuple(reasons)


def _fetched(case: Evidence) -> str:
    assets = _count(case.assets, "embedded file") if case.assets else "no embedded files"
    return f"{_count(case.pages, 'page')} with {assets} (images, styles, scripts)"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
