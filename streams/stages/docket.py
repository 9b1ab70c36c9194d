"""Sessions waiting for a verdict. Each is examined when it is due, and all are scored together."""

from msgspec import Struct

from footfall.models.records import Verdict, utc
from footfall.models.requests import Request
from footfall.models.resources import Resource
from footfall.models.robots.agents import is_declared
from footfall.models.robots.labels import Example, conclude
from footfall.models.robots.model import RobotModel
from footfall.models.robots.verdicts import Case, Opinion, decide, examine
from footfall.models.sessions import ClosedSession, Session
from footfall.models.visitors import Visitor
from footfall.streams.store import Store

# An open session is judged at this many requests and at each doubling, so cost grows as the log
# of its length.
FIRST_LOOK = 4

_ROBOTS_TXT = Resource.ROBOTS_TXT


class _Log(Struct):
    has_agents: bool = False  # until then, a blank user agent says nothing about a visitor


class _Hearing(Struct, gc=False):
    visitor: Visitor
    session: Session
    time: int
    requests: int
    case: Case
    examples: list[Example] | None  # None while the session is open


class Docket:
    def __init__(self, store: Store) -> None:
        self._log = store.cell("docket", _Log)
        self._hearings: list[_Hearing] = []

    def consider(self, visitor: Visitor, session: Session, request: Request) -> None:
        """Examine an open session, if its newest request makes that worthwhile."""
        count = session.requests
        if count == 1 and session.user_agent:
            self._log.has_agents = True
            due = is_declared(session.user_agent)
        else:
            due = count >= FIRST_LOOK and not count & (count - 1)
        if due or (request.resource is _ROBOTS_TXT and session.verdict != "robot"):
            case = examine(session.behaviour, visitor.history, self._agent(session), final=False)
            self._hearings.append(_Hearing(visitor, session, session.end, count, case, None))

    def conclude(self, visitor: Visitor, session: Session) -> None:
        """Examine a session that closes."""
        evidence = session.behaviour, visitor.history, self._agent(session)
        case = examine(*evidence, final=True)
        examples = conclude(session.id, session.client, *evidence)
        self._hearings.append(
            _Hearing(visitor, session, session.end, session.requests, case, examples)
        )

    def decide(self, model: RobotModel) -> tuple[list[Verdict], list[ClosedSession]]:
        verdicts: list[Verdict] = []
        closed: list[ClosedSession] = []
        if not self._hearings:
            return verdicts, closed
        hearings, self._hearings = self._hearings, []
        opinions = decide(model, [hearing.case for hearing in hearings])
        for hearing, opinion in zip(hearings, opinions, strict=True):
            session = hearing.session
            if hearing.examples is not None:
                closed.append(session.closed(opinion, hearing.examples))
            elif opinion.verdict in (session.verdict, "undecided"):
                continue
            session.verdict = opinion.verdict
            if (trail := hearing.visitor.trail) and trail.session == session.id:
                trail.robot = opinion.verdict == "robot"
            verdicts.append(_record(hearing, opinion))
        return verdicts, closed

    def _agent(self, session: Session) -> str | None:
        return session.user_agent if self._log.has_agents else None


def _record(hearing: _Hearing, opinion: Opinion) -> Verdict:
    session, final = hearing.session, hearing.examples is not None
    return Verdict(
        f"{session.id}-v{'final' if final else hearing.requests}",
        session.id,
        session.client,
        session.user_agent or None,
        utc(session.start),
        utc(hearing.time),
        hearing.requests,
        opinion.verdict,
        opinion.score,
        final,
        opinion.kind,
        opinion.reasons,
        opinion.model,
        session.host or None,
    )
