"""Sessions waiting for a verdict. Each is examined when it is due, and all are scored together."""

from msgspec import Struct

from footfall.models.census.notices import Opinion
from footfall.models.records import Verdict, utc
from footfall.models.requests import Request
from footfall.models.resources import Resource
from footfall.models.robots.labels import Example, conclude
from footfall.models.robots.lists import Lists
from footfall.models.robots.model import RobotModel
from footfall.models.robots.neighbours import Judged
from footfall.models.robots.reasons import appraise
from footfall.models.robots.rulings import FRAMED_PAGES, Facts
from footfall.models.robots.verdicts import HUMAN_SCORE, Case, Decision, decide, examine, stands
from footfall.models.sessions.open import Session
from footfall.models.sessions.visitors import Visitor
from footfall.streams.settings import Settings
from footfall.streams.stages.settled import Settled
from footfall.streams.stages.witnesses import Witnesses

# An open session is judged at these numbers of requests and then at each doubling, so cost grows
# as the log of its length.
LOOKS = frozenset([4, 7, 10, *(1 << power for power in range(4, 40))])

_ROBOTS_TXT, _OTHER = Resource.ROBOTS_TXT, Resource.OTHER


class _Hearing(Struct, gc=False):
    visitor: Visitor
    session: Session
    time: int
    requests: int
    facts: Facts
    case: Case
    features: bytes
    examples: list[Example] | None  # None while the session is open


class Docket:
    def __init__(self, witnesses: Witnesses, settings: Settings) -> None:
        self._witnesses = witnesses
        self._lists = Lists(settings.lists)
        self._step = settings.sessions.step
        self._budget = settings.robots.false_budget
        self._strict_budget = settings.export.false_budget
        self._hearings: list[_Hearing] = []

    def __len__(self) -> int:
        return len(self._hearings)

    def consider(self, visitor: Visitor, session: Session, request: Request) -> None:
        """Examine an open session, if its newest request makes that worthwhile."""
        due = session.requests in LOOKS or request.resource is _ROBOTS_TXT
        if session.requests == 1:
            session.listed = self._lists.of_visitor(session.client, session.user_agent)
            due |= self._witnesses.meet(session) or session.listed is not None
        if self._lists.has_paths:
            listed = self._lists.with_path(session.listed, request.path)
            if listed != session.listed:
                session.listed = listed
                self._hear(visitor, session, final=False)
                return
        if request.status >= 300 or request.resource is _OTHER:
            due |= self._witnesses.notice_probe(session, request)
        if due and (session.verdict != "robot" or _is_only_tagged(session)):
            self._hear(visitor, session, final=False)

    def conclude(self, visitor: Visitor, session: Session) -> None:
        """Examine a session that closes."""
        self._witnesses.remember(session, self._hear(visitor, session, final=True))

    def decide(self, model: RobotModel, settled: Settled) -> None:
        if not self._hearings:
            return
        threshold, sure_score = model.threshold(self._budget), model.threshold(self._strict_budget)
        hearings, self._hearings = self._hearings, []
        appraisals = appraise(model, [each.features for each in hearings if not each.case.ruling])
        for hearing in hearings:
            session, case = hearing.session, hearing.case
            appraisal = None if case.ruling else next(appraisals)
            decision = decide(case, appraisal.score if appraisal else 0, threshold)
            if not (case.final or self._is_news(hearing, decision)):
                continue
            reasons = decision.reasons
            if appraisal and decision.is_modelled:
                reasons = appraisal.reasons(as_robot=decision.score > HUMAN_SCORE) + reasons
            if not stands(session.verdict, decision):
                session.verdict, session.kind = decision.verdict, decision.kind
            elif decision.verdict == session.verdict:
                session.kind = decision.kind
            if (trail := hearing.visitor.trail) and trail.session == session.id:
                trail.robot = session.verdict == "robot"
            judged = _judged(hearing, decision.score, reasons, model)
            hearing.facts.address.note(judged)
            session.opinion = _told(hearing, judged, sure_score)
            settled.verdicts.append(_record(session, judged))
            settled.notices.append(
                session.notice(hearing.time, final=judged.final, billed=judged.final)
            )
            if session.held_clicks:
                settled.clicks.extend(session.release_clicks(closing=judged.final))
            if hearing.examples is not None:
                settled.closed.append(session.closed(judged, hearing.examples))

    def _hear(self, visitor: Visitor, session: Session, *, final: bool) -> Facts:
        facts = self._witnesses.on(session, visitor.history, final=final)
        case = examine(facts)
        is_telling = case.ruling is None or (final and session.behaviour.pages)
        features = facts.snapshot(session.behaviour) if is_telling else b""
        examples = conclude(session.id, session.client, facts, features) if final else None
        self._hearings.append(
            _Hearing(
                visitor, session, session.end, session.requests, facts, case, features, examples
            )
        )
        return facts

    def _is_news(self, hearing: _Hearing, decision: Decision) -> bool:
        session = hearing.session
        if _is_only_tagged(session) and hearing.facts.has_probed:
            return True
        if decision.verdict in (session.verdict, "undecided"):
            return False
        if session.verdict == "robot":
            return session.listed == "allow"
        if decision.verdict == "human" or hearing.case.is_certain:
            return True
        # A page's frames and calls are counted before the assets that vouch for it, and those
        # may even fall in the next step of the clock.
        b = session.behaviour
        if session.end % self._step == self._step - 1 and b.start >= session.end - 1:
            return b.pages >= FRAMED_PAGES and not b.calls
        now = examine(self._witnesses.on(session, hearing.visitor.history, final=False))
        is_borne_out = now.ruling.verdict == "robot" if now.ruling else not b.rendered
        return is_borne_out and not now.excuse


def _is_only_tagged(session: Session) -> bool:
    return session.opinion is not None and session.opinion.is_only_tagged


def _judged(hearing: _Hearing, score: float, reasons: tuple[str, ...], model: RobotModel) -> Judged:
    session, facts = hearing.session, hearing.facts
    return Judged(
        session.id,
        session.host,
        session.user_agent or None,
        session.start,
        hearing.time,
        hearing.requests,
        session.behaviour.pages,
        hearing.examples is not None,
        session.verdict,
        score,
        session.kind,
        facts.actor if session.verdict == "robot" else None,
        facts.identity,
        reasons,
        model.version,
        hearing.features,
    )


def _told(hearing: _Hearing, judged: Judged, sure_score: float) -> Opinion:
    facts = hearing.facts
    is_accused = facts.has_probed or facts.listed == "deny" or facts.identity == "impostor"
    is_only_tagged = judged.kind == "scanner" and facts.crawler is not None and not is_accused
    return Opinion(
        judged.verdict,
        judged.score,
        judged.kind,
        judged.actor,
        facts.signature,
        judged.identity,
        judged.reasons,
        judged.score >= sure_score and not is_only_tagged,
    )


def _record(session: Session, judged: Judged) -> Verdict:
    return Verdict(
        f"{session.id}-v{'final' if judged.final else judged.requests}",
        session.id,
        session.client,
        judged.user_agent,
        utc(judged.start),
        utc(judged.time),
        judged.requests,
        judged.verdict,
        judged.score,
        judged.final,
        judged.kind,
        judged.reasons,
        judged.model,
        session.host or None,
        judged.actor,
        judged.identity,
        session.listed,
    )
