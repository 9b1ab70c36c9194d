"""From the facts of a session to a verdict: rulings for the plain cases, the model for the rest."""

from msgspec import Struct

from footfall.models.resources import Resource
from footfall.models.robots.agents import Claim
from footfall.models.robots.rulings import EARLY_PAGES, Facts, Ruling, Verdict, excuse, rule

# Blocking a person costs more than missing a robot, so doubt counts for the person.
HUMAN_SCORE = 0.5
# An open session may yet change the picture, so its score must be this near to 0 or 1.
EARLY_MARGIN = 0.1

_SCORES = {"robot": 1.0, "undecided": 0.5, "human": 0.0}


class Decision(Struct, frozen=True, gc=False):
    verdict: Verdict
    score: float  # from 0, a person, to 1, a robot
    kind: str | None
    reasons: tuple[str, ...]
    is_modelled: bool


class Case(Struct, frozen=True, gc=False):
    """What there is to judge at one moment. Later requests do not change it."""

    ruling: Ruling | None
    kind: str | None  # if it is a robot
    remarks: tuple[str, ...]  # likewise
    final: bool
    may_be_robot: bool  # whether it has gone far enough for the model to say so
    is_certain: bool  # whether it rests on more than conduct
    excuse: str | None


def examine(facts: Facts) -> Case:
    ruling = rule(facts)
    by_conduct = facts.crawler is None and facts.listed is None and not facts.behaviour.robots_txt
    is_certain = not by_conduct or bool(ruling and ruling.kind)
    pardon = None if is_certain else excuse(facts)
    b = facts.behaviour
    # With a referer on every request, a few paths may be the polling of a tab that woke up.
    pages = b.pages if b.referred < b.hits else b.distinct_pages // 2
    enough = facts.final or pages >= EARLY_PAGES
    return Case(ruling, _kind(facts), _remarks(facts), facts.final, enough, is_certain, pardon)


def decide(case: Case, score: float, threshold: float) -> Decision:
    """The score counts where there is no ruling, and the model's reasons are then still to add."""
    why: tuple[str, ...] = ()
    kind = None
    if ruling := case.ruling:
        verdict, score, kind = ruling.verdict, _SCORES[ruling.verdict], ruling.kind
        why = (ruling.reason,)
    else:
        verdict = _weigh(case, score, threshold)
    if verdict != "robot":
        return Decision(verdict, score, kind, why, not ruling)
    if case.excuse:
        return Decision("undecided", HUMAN_SCORE, None, (case.excuse,), False)
    return Decision(verdict, score, kind or case.kind, why + case.remarks, not ruling)


def stands(earlier: str, decision: Decision) -> bool:
    """Whether an earlier verdict outlasts this decision. Doubt alone never moves one."""
    return earlier == decision.verdict or (
        decision.verdict == "undecided" and decision.score > HUMAN_SCORE
    )


def _weigh(case: Case, score: float, threshold: float) -> Verdict:
    if case.may_be_robot and score >= max(threshold, 0 if case.final else 1 - EARLY_MARGIN):
        return "robot"
    return "human" if score <= (HUMAN_SCORE if case.final else EARLY_MARGIN) else "undecided"


def _kind(facts: Facts) -> str:
    b, named = facts.behaviour, facts.crawler.kind if facts.crawler else "other"
    if facts.is_beside_scanner:
        return "scanner"
    if not b.pages and named in ("other", "http_library"):
        images = b.resources[Resource.IMAGE]
        if images > 4 * (b.hits - images):
            return "image_harvester"
    return "disguised" if facts.claim is Claim.BROWSER else named


def _remarks(facts: Facts) -> tuple[str, ...]:
    remarks = []
    if facts.identity == "impostor":
        remarks.append("its address is not that of the crawler it names")
    if facts.is_beside_scanner and not facts.behaviour.hostile:
        remarks.append("its address probed for secret files")
    if facts.campaign:
        count = facts.campaign.addresses
        remarks.append(f"it is one of some {count:,} addresses that act alike, and show no pages")
    return tuple(remarks)
