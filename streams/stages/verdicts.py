"""From what the rules make of a session to its verdict, which also rests on its earlier one."""

from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from footfall.models.columns import Column, Texts, objects, rows_of, together
from footfall.models.robots.agents import Claim, program_name
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.classifier import Classification
from footfall.models.robots.context import SessionContext
from footfall.models.robots.features import snapshot_of
from footfall.models.robots.labels import Example, Labelling, examples_of, label, stripped_copy
from footfall.models.robots.model import RobotModel
from footfall.models.robots.rules import EARLY_REQUESTS, Cases
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.models.sessions.visitor import Session, page_views
from footfall.models.traffic.campaigns import campaign_name
from footfall.streams.settings import Settings
from footfall.streams.stages.events import LOOK, ROUTINE, Events, Part

# What becomes of a case.
_NOTHING, _CONFIRMED, _PUBLISHED, _REPEATED = range(4)


class Judged(NamedTuple):
    """All of a part's cases, so that an evaluation can judge them again by other rules."""

    sessions: Texts
    due: Column
    cases: Cases
    model: RobotModel


class Verdicts:
    """The verdicts of one part. All its cases are classified at once, and then taken in turn.

    `given` has a verdict for each of the `cases` that closes its session, or that changes or
    confirms its verdict. A confirmation is not `published`.
    """

    def __init__(
        self, part: Part, events: Events, c: SessionContext, model: RobotModel, settings: Settings
    ) -> None:
        self._part, self._events, self._context = part, events, c
        b = self._behaviour = part.running[part.rows(events)]
        self.judged = Judged(part.id[events.session], events.due, Cases(b, c), model)
        found = Classification(self.judged.cases, model, settings.robots.false_budget)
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
        self.given = objects(starmap(Verdict, rows), len(at))
        self.published: list[Verdict] = self.given[outcome[at] >= _PUBLISHED].tolist()

    def closed(self) -> list[ClosedSession]:
        """Give the sessions that close, in order."""
        part, at = self._part, np.flatnonzero(self._context.final)
        b, closed = self._behaviour[at], []
        verdicts = self.given[self._context.final[self.cases]]
        prefetches = b.prefetches, b.prefetch_size, b.used_prefetches, b.used_prefetch_size
        for case, number, verdict, labelling, robots_txt, has_referers, prefetched in rows_of(
            *(at, self._events.session[at], verdicts, label(b, self._context[at])),
            *(b.robots_txt > 0, b.referred > 0, objects(starmap(Prefetches, rows_of(*prefetches)))),
        ):
            session, examples = part.sessions[number], list[Example]()
            if labelling:
                copies = self._copies(session, case, labelling)
                examples = examples_of(verdict, labelling, part.given.histories[number], *copies)
            views, is_cut = session.views_in_order()
            session.clicks = session.clicks or Clicks()  # its last predictions are yet to be made
            closed.append(
                ClosedSession(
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
            )
        return closed

    def _decide(self, found: Classification, sure: Column) -> tuple[Column, Column, Column, Column]:
        """Move each session's verdict on. Gives each case's outcome, verdict, kind and sureness."""
        events, sessions, decided = self._events, self._part.sessions, list[Any]()
        b, c = self._behaviour, self._context
        is_routine = (events.kind == LOOK) & (events.value == ROUTINE)
        # While a page is loading its score wavers, which must not make a person's verdict flap.
        is_loading = ~c.has_waited & (b.requests <= EARLY_REQUESTS) & (found.verdict == "undecided")
        for number, finding, kind, is_sure, is_premature, wavers, requests, *flags in rows_of(
            *(events.session, found.verdict, found.kind, sure, found.is_premature, is_loading),
            *(b.requests, c.final, is_routine),
        ):
            session, outcome, (final, confirms) = sessions[number], _NOTHING, flags
            was = session.verdict, session.kind, session.is_sure
            stays = is_premature or (wavers and session.verdict == "human")
            now = was if stays else (finding, kind, is_sure)
            is_change = now != was and not finding == session.verdict == "undecided"
            # An id is made of the number of requests, so each number has one verdict at most.
            if final or (is_change and requests > session.judged_at):
                is_repeat = now == was and requests == session.judged_at and not is_sure
                outcome, session.judged_at = _REPEATED if is_repeat else _PUBLISHED, requests
                session.verdict, session.kind, session.is_sure = now
            elif confirms and now == was and finding != "undecided":
                outcome = _CONFIRMED
            decided += outcome, *now
        outcomes, verdicts, kinds, are_sure = objects(decided).reshape(-1, 4).T
        return outcomes.astype(np.int64), verdicts, kinds, are_sure.astype(bool)

    def _copies(self, session: Session, case: int, labelling: int) -> tuple[bytes, bytes]:
        """Give the snapshots of its opening, and of a person's session without its assets."""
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
