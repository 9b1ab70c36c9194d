"""Turning each case's classification into a verdict, all the session's earlier one."""

from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from footfall.models.columns import Column, Texts, objects, rows_of, together
from footfall.models.robots.agents import Claim, program_name
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.cases import EARLY_REQUESTS, Cases
from footfall.models.robots.classifier import Classification
from footfall.models.robots.context import SessionContext
from footfall.models.robots.features import snapshot_of
from footfall.models.robots.labels import Example, Labelling, examples_of, label, stripped_copy
from footfall.models.robots.model import RobotModel
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.models.sessions.visitor import Session, page_views
from footfall.models.traffic.campaigns import campaign_name
from footfall.streams.settings import Settings
from footfall.streams.stages.events import CHECK, ROUTINE, Events, Part

# A case's outcome. A repeat is a final verdict that says the same as the last early one.
_NOTHING, _CONFIRMED, _PUBLISHED, _REPEATED = range(4)


class AuditedCases(NamedTuple):
    """A part's cases, kept so that an evaluation can classify them again by other rules."""

    sessions: Texts
    due: Column
    cases: Cases
    model: RobotModel


class Verdicts:
    """The verdicts of one part. Its cases are classified at once, and then taken in turn.

    `all` has one for each case that closes its session, or changes or confirms its verdict, and
    `cases` has their places. Confirmations are not `published`.
    """

    def __init__(
        self, part: Part, events: Events, c: SessionContext, model: RobotModel, settings: Settings
    ) -> None:
        self._part, self._events, self._context = part, events, c
        b = self._behaviour = part.running[part.rows(events)]
        self.audited = AuditedCases(part.id[events.session], events.due, Cases(b, c), model)
        found = Classification(self.audited.cases, model, settings.robots.false_budget)
        is_sure = found.is_sure(settings.export.false_budget)
        outcome, verdict, kind, is_sure = self._decide(found, is_sure)

        self.cases = at = np.flatnonzero(outcome)
        b, c, events, is_robot = b[at], c[at], events[at], verdict[at] == "robot"
        agent, owner = part.user_agent[events.session], part.owner[events.session]
        actor, identity = _actors(c, agent, owner), c.identity
        actor[~is_robot] = identity[~is_robot & (c.claim == Claim.DOUBTFUL)] = None
        columns: dict[str, Column | Texts] = {
            "session": part.id[events.session],
            "host": part.host[events.session],
            "client": part.client[events.session],
            "user_agent": agent,
            "start": b.earliest,
            "time": b.latest,
            "requests": b.requests,
            "size": b.sent,
            "final": c.final,
            "verdict": verdict[at],
            "score": found.score[at],
            "kind": kind[at],
            "actor": actor,
            "identity": identity,
            "listed": c.listed,
            "reasons": found.reasons(at),
            "model": Texts.repeating(model.version, len(at)),
            "is_sure": is_sure[at],
            "campaign": c.campaign,
            "pages": b.pages,
            "distinct_pages": b.distinct_pages,
            "loaded_assets": b.loaded_assets,
            "browsed": b.browsed,
            "features": found.snapshots(at),
            "owner": owner,
            "decided": events.due,
            "has_passed": b.passes > 0,
            "is_repeat": outcome[at] == _REPEATED,
        }
        rows = rows_of(*[columns[name] for name in Verdict.__struct_fields__])
        self.all = objects(starmap(Verdict, rows), len(at))
        self.published: list[Verdict] = self.all[outcome[at] >= _PUBLISHED].tolist()

    def closed(self) -> list[ClosedSession]:
        """Give the sessions that close, in order."""
        part, at = self._part, np.flatnonzero(self._context.final)
        b, closed = self._behaviour[at], []
        verdicts = self.all[self._context.final[self.cases]]
        prefetches = b.prefetches, b.prefetch_size, b.used_prefetches, b.used_prefetch_size
        for case, number, verdict, labelling, robots_txt, has_referers, prefetched in rows_of(
            *(at, self._events.session[at], verdicts, label(b, self._context[at])),
            *(b.robots_txt > 0, b.referred > 0, objects(starmap(Prefetches, rows_of(*prefetches)))),
        ):
            session, examples = part.sessions[number], list[Example]()
            if labelling:
                extra = self._extra_snapshots(session, case, labelling)
                examples = examples_of(verdict, labelling, part.assigned.histories[number], *extra)
            views, is_cut = session.views_in_order()
            session.clicks = session.clicks or Clicks()  # its last predictions are yet to be made
            record = ClosedSession(
                session.id,
                session.visitor,
                session.host,
                session.client,
                session.user_agent,
                session.start,
                session.end,
                verdict.requests,
                verdict.size,
                [view.page for view in views],
                is_cut,
                session.clicks,
                verdict.verdict,
                verdict.kind,
                verdict.actor,
                examples,
                verdict.features,
                robots_txt,
                page_views(views) if views and verdict.verdict != "robot" else [],
                has_referers,
                prefetched,
                session.owner,
                session.redirected,
            )
            closed.append(record)
        return closed

    def _decide(self, found: Classification, sure: Column) -> tuple[Column, Column, Column, Column]:
        """Update the sessions' verdicts. Gives each case's outcome, verdict, kind and sureness."""
        events, sessions, decided = self._events, self._part.sessions, list[Any]()
        b, c = self._behaviour, self._context
        routine = (events.kind == CHECK) & (events.value == ROUTINE)
        # While a page loads, its score may dip to undecided. A person then stays a person.
        dips = ~c.has_waited & (b.requests <= EARLY_REQUESTS) & (found.verdict == "undecided")
        results = found.verdict, found.kind, sure, found.is_premature, dips
        for number, requests, final, is_routine, verdict, kind, is_sure, premature, dip in rows_of(
            events.session, b.requests, c.final, routine, *results
        ):
            session, outcome = sessions[number], _NOTHING
            old = session.verdict, session.kind, session.is_sure
            keeps_old = premature or (dip and session.verdict == "human")
            new = old if keeps_old else (verdict, kind, is_sure)
            has_changed = new != old and not verdict == session.verdict == "undecided"
            # An early verdict's id has the number of requests, so a change waits for a new number.
            if final or (has_changed and requests > session.verdict_requests):
                is_repeat = new == old and requests == session.verdict_requests and not is_sure
                outcome, session.verdict_requests = _REPEATED if is_repeat else _PUBLISHED, requests
                session.verdict, session.kind, session.is_sure = new
            elif is_routine and new == old and verdict != "undecided":
                outcome = _CONFIRMED
            decided += outcome, *new
        outcomes, verdicts, kinds, are_sure = objects(decided).reshape(-1, 4).T
        return outcomes.astype(np.int64), verdicts, kinds, are_sure.astype(bool)

    def _extra_snapshots(self, session: Session, case: int, labelling: int) -> tuple[bytes, bytes]:
        """Give the features of a session before its first click, and without its assets."""
        opening = session.opening
        stripped = session.stripped if labelling == Labelling.PERSON else b""
        if not (opening or stripped):
            return b"", b""
        context = self._context[case : case + 1]
        return (
            opening and snapshot_of(Behaviour.unpack([opening]), context),
            stripped and stripped_copy(Behaviour.unpack([stripped]), context),
        )


def _actors(c: SessionContext, agents: Texts, owners: Texts) -> Column:
    """Name who is behind each case: its crawler, its program or its campaign, if it has one."""
    campaigns = together(Texts.of(c.campaign.tolist()), owners)
    actors = campaigns.map(lambda member: member[0] and campaign_name(*member), object)
    is_program = c.claim == Claim.PROGRAM
    actors[is_program] = agents[is_program].map(program_name, object)
    return np.where(c.crawler.astype(bool), c.crawler, actors)
