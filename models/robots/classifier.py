"""Judging sessions: the table of rules and the model, applied to all of a batch at once."""

import numpy as np

from footfall.models.columns import Column, Mask, Texts, objects
from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import pack_rows
from footfall.models.robots.cases import EARLY_PAGES, EARLY_REQUESTS, Cases
from footfall.models.robots.features import OF_OWNER, columns_of, features_of, scaled, without
from footfall.models.robots.model import HUMAN_SCORE, RobotModel
from footfall.models.robots.reasons import reasons_for
from footfall.models.robots.rules import MODEL, RULES

# Whatever the threshold, a robot needs these scores: while its session may yet change the picture,
# and once its visitor has loaded assets, as nearly every person does.
OPEN_SCORE, LOADED_SCORE = 0.85, 0.9

_MODEL = RULES.index(MODEL)
_OF_OWNER = columns_of(OF_OWNER)
_NO_PAGE = [rule.name for rule in RULES].index("no_page")
_VERDICTS = objects(rule.verdict for rule in RULES)
_KINDS = objects(rule.kind for rule in RULES)
_SCORES = np.array([{"robot": 1.0, "human": 0.0}.get(rule.verdict, 0.5) for rule in RULES])


class Classification:
    """What the rules make of each case taken alone, whatever its session's earlier verdict.

    `rule` has the place in RULES of the one that decided. A case `is_premature` if it looks like a
    robot's only because its assets are not due yet, and then its session keeps the verdict it had.
    """

    def __init__(
        self, cases: Cases, model: RobotModel, false_budget: float, left_out: str = ""
    ) -> None:
        """`left_out` names a rule to do without, to see what it is worth."""
        self._cases, self._model = cases, model
        b, c = cases.b, cases.c
        applies = np.array([rule.applies(cases) & (rule.name != left_out) for rule in RULES])
        rule = applies.argmax(axis=0)
        verdict, score, is_modelled = _VERDICTS[rule], _SCORES[rule], rule == _MODEL
        self.features = features_of(cases)
        verdict[is_modelled], score[is_modelled] = self._by_model(is_modelled, false_budget)

        exemptions = applies[_MODEL + 1 :] & is_modelled
        for side in "robot", "human":
            exemptions[_VERDICTS[_MODEL + 1 :] == side] &= verdict == side
        is_exempt = exemptions.any(axis=0)
        self.rule = np.where(is_exempt, _MODEL + 1 + exemptions.argmax(axis=0), rule)
        self.score = np.where(is_exempt, HUMAN_SCORE, score)
        self.is_premature = (self.rule == _MODEL) & (verdict == "robot") & ~self._is_due()
        self.verdict = np.where(is_exempt | self.is_premature, "undecided", verdict)
        kind = _KINDS[self.rule]
        kind = np.where((self.verdict == "robot") & ~kind.astype(bool), _robot_kinds(cases), kind)
        self.kind = np.where(rule == _NO_PAGE, _pageless_kinds(cases), kind)
        self._has_snapshot = is_modelled | (c.final & (b.pages > 0))

    def is_sure(self, false_budget: float) -> Mask:
        """Tell which verdicts are enough to act on. Missing assets alone never are."""
        s, b, c = self._cases, self._cases.b, self._cases.c
        # Phones borrow the names of link previews, and the list calls some services scanners.
        is_impostor = (c.identity == "impostor") & (
            (c.crawler_kind != "link_preview") | s.has_volume
        )
        is_named = s.claims(Claim.ROBOT) & (c.identity != "impostor") & (self.kind != "scanner")
        is_heavy = s.has_volume & (self.score >= self._model.threshold(false_budget))
        is_heavy &= ~s.claims(Claim.ROBOT)
        is_plain = is_impostor | is_named | s.has_probed | (self.kind == "image_harvester")
        is_person = (self.verdict == "human") & (b.browsed | (b.followed_links > 1))
        return (self.verdict == "robot") & (is_plain | is_heavy) | is_person | c.listed.astype(bool)

    def snapshots(self, rows: Column) -> Column:
        """Give the features of each row, if the model judged it or it closed with a page view."""
        snapshots, is_kept = np.full(len(rows), b"", object), self._has_snapshot[rows]
        snapshots[is_kept] = objects(pack_rows(self.features[rows[is_kept]]))
        return snapshots

    def reasons(self, rows: Column) -> Column:
        """Word the reasons for each row's verdict."""
        b, c, rules = self._cases.b, self._cases.c, self.rule[rows]
        reasons: Column = objects([(rule.reason,) for rule in RULES])[rules]
        for number in np.unique(rules).tolist():
            places = np.flatnonzero(rules == number)
            if number == _MODEL:
                chosen = rows[places]
                alike = Texts.of(pack_rows(self.features[chosen])).codes  # as a swarm's are
                chosen = chosen[np.unique(alike, return_index=True)[1]]
                worded = reasons_for(self._model, self.features[chosen], self.score[chosen])
                reasons[places] = objects(worded)[alike]
            elif quotes := RULES[number].quotes:
                quoted = Texts.of(quotes(self._cases)[rows[places]].tolist())
                worded = [(RULES[number].reason.format(each),) for each in quoted.values]
                reasons[places] = objects(worded)[quoted.codes]
        is_robot = self.verdict[rows] == "robot"
        in_campaign = "it is one of some {:,} addresses that act alike, and load no assets"
        remarks = {
            "its address is not that of the crawler it names": c.identity == "impostor",
            "its address probed for secret files": c.is_beside_scanner & (b.hostile == 0),
            in_campaign: c.campaign_addresses > 0,
        }
        for remark, holds in remarks.items():
            places = np.flatnonzero(is_robot & holds[rows])
            counts, codes = np.unique(c.campaign_addresses[rows[places]], return_inverse=True)
            reasons[places] += objects((remark.format(count),) for count in counts.tolist())[codes]
        return reasons

    def _by_model(self, rows: Mask, false_budget: float) -> tuple[Column, Column]:
        """Give the rows' verdicts and scores.

        The network's owner alone makes no robot. It may tip a score that is undecided without it,
        if a new visitor has left without following a link.
        """
        s, model, inputs = self._cases, self._model, scaled(self.features[rows])
        scores = model.scores(inputs)
        least = np.maximum(OPEN_SCORE * ~s.c.final, LOADED_SCORE * s.has_loaded_assets)[rows]
        least = least.clip(model.threshold(false_budget))
        may_tip = (s.c.final & (s.c.earlier_loaded == 0) & (s.b.clicks == 0))[rows]
        own = scores
        if inputs[:, _OF_OWNER].any():
            own = model.scores(without(inputs, OF_OWNER))
        is_robot = (scores >= least) & np.where(may_tip, own > HUMAN_SCORE, own >= least)
        verdicts = objects(["undecided", "robot", "human"])[is_robot + 2 * (scores <= HUMAN_SCORE)]
        return verdicts, scores

    def _is_due(self) -> Mask:
        """Tell where missing assets can no longer be on their way."""
        b, c = self._cases.b, self._cases.c
        pages = np.where(b.requests >= EARLY_REQUESTS, b.pages, b.pages - b.referred_pages)
        is_member = self._cases.is_member & (b.requests == 1)
        return c.has_waited | is_member | (pages >= EARLY_PAGES)


def _robot_kinds(s: Cases) -> Column:
    b, c = s.b, s.c
    kinds = c.crawler_kind.copy()
    is_plain = (kinds == "other") | (kinds == "http_library")
    kinds[s.claims(Claim.BROWSER)] = "disguised"
    kinds[is_plain & (b.pages == 0) & (b.images > 4 * (b.hits - b.images))] = "image_harvester"
    kinds[c.is_beside_scanner] = "scanner"
    return kinds


def _pageless_kinds(s: Cases) -> Column:
    """Name what each session would be doing if it has no page view. The first that fits counts."""
    b = s.b
    is_browser = s.claims(Claim.BROWSER, Claim.DOUBTFUL)
    is_tab = is_browser & (b.referred > 0)
    table: dict[str, Mask] = {
        "refused": b.hits == 0,
        "feed_reader": 2 * b.feeds >= b.hits,
        "download": 2 * (b.documents + b.media + b.archives) >= b.hits,
        "open_tab": is_tab & ((s.c.earlier_loaded > 0) | (b.referred > b.referred_assets)),
        "embed": is_tab & (b.assets > 0),
        "app": s.claims(Claim.PROGRAM, Claim.APP) & (b.images <= b.icons) | (b.writes > 0),
        "mail_client": (b.images > b.icons) & ~s.claims(Claim.PROGRAM),
        "dead_end": b.page_requests + b.client_errors > 0,
        "asset_fetcher": b.assets > 0,
        "other": np.ones(len(b), bool),
    }
    kinds: Column = objects(table)[np.array(list(table.values())).argmax(axis=0)]
    return kinds
