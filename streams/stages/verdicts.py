"""From what the rules make of a session to its verdict, which also rests on its earlier one."""

from itertools import starmap
from typing import Any

import numpy as np

from footfall.models.columns import Column, Texts, objects, rows_of
from footfall.models.robots.behaviour import Behaviour, pack_rows
from footfall.models.robots.classifier import Classification
from footfall.models.robots.context import SessionContext
from footfall.models.robots.features import features_of
from footfall.models.robots.labels import Example, examples_of, label
from footfall.models.robots.model import HUMAN_SCORE, RobotModel
from footfall.models.robots.rules import Cases
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, ClosedSession, Prefetches
from footfall.models.sessions.visitor import page_views
from footfall.models.traffic.campaigns import campaign_name
from footfall.streams.settings import Settings
from footfall.streams.stages.events import REVIEW, Events, Part

# What becomes of a case.
_NOTHING, _CONFIRMED, _PUBLISHED = range(3)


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
        cases = Cases(b, c)
        found = Classification(cases, model, settings.robots.false_budget)
        is_accused = cases.has_probed | (c.listed == "deny") | (c.identity == "impostor")
        is_tagged = c.crawler.astype(bool) & ~is_accused
        outcome, verdict, kind = self._decide(found, cases.has_probed, is_tagged)

        self.cases = at = np.flatnonzero(outcome)
        is_only_tagged = (kind == "scanner") & is_tagged
        is_sure = (found.score >= model.threshold(settings.export.false_budget)) & ~is_only_tagged
        campaigns = Texts.of(c.campaign.tolist()).map(
            lambda key: key and campaign_name(key), object
        )
        actor = np.where(c.crawler.astype(bool), c.crawler, campaigns)
        who = [each[events.session] for each in (part.id, part.host, part.client, part.user_agent)]
        conduct = b.earliest, b.latest, b.requests, b.sent, c.final
        actor[verdict != "robot"] = None
        finding = verdict, found.score, kind, actor
        details = is_sure, c.campaign, b.pages, b.distinct_pages, b.loaded_assets, b.browsed
        heads: list[Any] = [*who, *conduct, *finding, c.identity, c.listed]
        rows = rows_of(
            *[column[at] for column in heads],
            *(found.reasons(at), Texts.repeating(model.version, len(at))),
            *[column[at] for column in details],
            found.snapshots(at),
        )
        self.given = objects(starmap(Verdict, rows), len(at))
        self.published: list[Verdict] = self.given[outcome[at] == _PUBLISHED].tolist()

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
                opening = session.opening and self._opening(session.opening, case)
                examples = examples_of(verdict, labelling, part.given.histories[number], opening)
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
                )
            )
        return closed

    def _decide(
        self, found: Classification, has_probed: Column, is_tagged: Column
    ) -> tuple[Column, Column, Column]:
        """Move each session's verdict on. Gives each case's outcome, verdict and kind."""
        events, c, sessions = self._events, self._context, self._part.sessions
        outcomes, verdicts, kinds = [], [], []
        # Doubt alone never moves a verdict.
        moves = (found.verdict != "undecided") | (found.score <= HUMAN_SCORE)
        is_routine = (events.kind == REVIEW) | (events.value == 2)
        for number, verdict, kind, requests, final, confirms, *flags in rows_of(
            *(events.session, found.verdict, found.kind, self._behaviour.requests, c.final),
            *(is_routine, c.listed == "allow", has_probed, moves, is_tagged),
        ):
            session, outcome = sessions[number], _NOTHING
            is_allowed, probed, may_move, tagged = flags
            was = session.verdict
            is_change = verdict not in (was, "undecided") and (was != "robot" or is_allowed)
            is_change |= session.is_only_tagged and probed
            if final or (is_change and requests > session.judged_at):
                outcome, session.judged_at = _PUBLISHED, requests
            elif confirms and verdict == was != "undecided":
                outcome = _CONFIRMED
            if outcome:
                if may_move:
                    session.verdict, session.kind = verdict, kind
                session.is_only_tagged = tagged and session.kind == "scanner"
            outcomes.append(outcome)
            verdicts.append(session.verdict)
            kinds.append(session.kind)
        return np.array(outcomes, np.int64), objects(verdicts), objects(kinds)

    def _opening(self, row: bytes, case: int) -> bytes:
        return pack_rows(features_of(Behaviour.unpack([row]), self._context[case : case + 1]))[0]
