"""Judging sessions: the table of rules and the model, applied to all of a batch at once."""

import numpy as np

from footfall.models.columns import Column, Texts, objects, rows_of
from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import pack_rows
from footfall.models.robots.features import features_of, scaled
from footfall.models.robots.model import HUMAN_SCORE, RobotModel
from footfall.models.robots.reasons import reasons_for
from footfall.models.robots.rules import EARLY_PAGES, MODEL, RULES, Cases

# An open session may yet change the picture, so its score must be this near to 0 or 1.
EARLY_MARGIN = 0.1

_MODEL = RULES.index(MODEL)
_VERDICTS = objects(rule.verdict for rule in RULES)
_KINDS = objects(rule.kind for rule in RULES)
_SCORES = np.array([{"robot": 1.0, "human": 0.0}.get(rule.verdict, 0.5) for rule in RULES])


class Classification:
    """What the rules make of each case taken alone, whatever its session's earlier verdict."""

    def __init__(self, cases: Cases, model: RobotModel, false_budget: float) -> None:
        self._cases, self._model = cases, model
        b, c = cases.b, cases.c
        applies = np.array([rule.applies(cases) for rule in RULES])
        rule = applies.argmax(axis=0)
        verdict, score, is_modelled = _VERDICTS[rule], _SCORES[rule], rule == _MODEL
        self.features = features_of(b, c)
        score[is_modelled] = model.scores(scaled(self.features[is_modelled]))
        verdict[is_modelled] = self._by_score(score, model.threshold(false_budget))[is_modelled]

        is_certain = c.crawler.astype(bool) | c.listed.astype(bool) | (b.robots_txt > 0)
        is_certain |= _KINDS[rule].astype(bool)
        exemptions = applies[_MODEL + 1 :]
        is_exempt = (verdict == "robot") & ~is_certain & exemptions.any(axis=0)
        self.rule = np.where(is_exempt, _MODEL + 1 + exemptions.argmax(axis=0), rule)
        self.verdict = np.where(is_exempt, "undecided", verdict)
        self.score = np.where(is_exempt, HUMAN_SCORE, score)
        kind = _KINDS[self.rule]
        is_unnamed = (self.verdict == "robot") & ~kind.astype(bool)
        self.kind = np.where(is_unnamed, self._robot_kinds(), kind)
        self._has_snapshot = is_modelled | (c.final & (b.pages > 0))

    def snapshots(self, rows: Column) -> Column:
        """Give the features of each row, if the model judged it or it closed with a page view."""
        snapshots, is_kept = np.full(len(rows), b"", object), self._has_snapshot[rows]
        snapshots[is_kept] = objects(pack_rows(self.features[rows[is_kept]]))
        return snapshots

    def reasons(self, rows: Column) -> Column:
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
            elif "{" in RULES[number].reason:
                reasons[places] = self._quoting(RULES[number].reason, rows[places])
        is_robot = self.verdict[rows] == "robot"
        in_campaign = "it is one of some {:,} addresses that act alike, and show no pages"
        remarks = {
            "its address is not that of the crawler it names": c.identity == "impostor",
            "its address probed for secret files": c.is_beside_scanner & (b.hostile == 0),
            in_campaign: c.campaign_addresses > 0,
        }
        for remark, holds in remarks.items():
            places = np.flatnonzero(is_robot & holds[rows])
            addresses = c.campaign_addresses[rows[places]].tolist()
            reasons[places] += objects((remark.format(count),) for count in addresses)
        return reasons

    def _quoting(self, reason: str, rows: Column) -> Column:
        figures = {
            name: each for name, each in self._cases.figures.items() if f"{{{name}}}" in reason
        }
        values = Texts.of(list(rows_of(*[each[rows] for each in figures.values()])))
        return values.map(
            lambda row: (reason.format_map(dict(zip(figures, row, strict=True))),), object
        )

    def _by_score(self, score: Column, threshold: float) -> Column:
        b, final = self._cases.b, self._cases.c.final
        # With a referer on every request, a few paths may be the polling of a tab that woke up.
        pages = np.where(b.referred < b.hits, b.pages, b.distinct_pages // 2)
        is_plain = (pages >= EARLY_PAGES) & ~b.loaded_assets & (score >= 1 - EARLY_MARGIN)
        verdicts = np.full(len(b), "undecided", object)
        verdicts[score <= np.where(final, HUMAN_SCORE, EARLY_MARGIN)] = "human"
        verdicts[(score >= threshold) & (final | is_plain)] = "robot"
        return verdicts

    def _robot_kinds(self) -> Column:
        b, c = self._cases.b, self._cases.c
        kinds = c.crawler_kind.copy()
        is_plain = (kinds == "other") | (kinds == "http_library")
        kinds[c.claim == Claim.BROWSER] = "disguised"
        kinds[is_plain & (b.pages == 0) & (b.images > 4 * (b.hits - b.images))] = "image_harvester"
        kinds[c.is_beside_scanner] = "scanner"
        return kinds
