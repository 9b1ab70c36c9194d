"""What the page shows of a selection of the traffic, as data."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from functools import reduce
from heapq import nlargest

from msgspec.structs import asdict, replace

from footfall.models.defence.blocklist import Blocklist, listed_by
from footfall.models.errors import FootfallError
from footfall.models.links.advice import Survey
from footfall.models.time import END_OF_TIME, HOUR
from footfall.models.tokens import masked
from footfall.streams.archive import people, statistics
from footfall.streams.archive.people import NEXT_PAGES, PageUse
from footfall.streams.archive.selection import UNJUDGED, Selected, Selection
from footfall.streams.archive.spikes import spikes
from footfall.streams.archive.statistics import DIMENSIONS, ClassTotal
from footfall.streams.migrations.format1 import SLOT
from footfall.streams.network_database import is_db_ips
from footfall.streams.view import View
from footfall.tools.report.ledger import ledger
from footfall.tools.report.periods import step_for
from footfall.tools.report.privacy import Privacy
from footfall.tools.report.rows import Data, GroupRows, keyed, shown
from footfall.tools.scopes import scopes_of
from footfall.tools.terminal import printable

# What can be asked for besides the overview: a table by each dimension, and these.
OTHER_PARTS = "subject", "sessions", "defence", "ledger", "people"
PARTS = *DIMENSIONS, *OTHER_PARTS
ROWS = 150
REASONS = 8
SITES = 4
# A selection is about the first of these that it filters by.
SUBJECTS = "client", "network", "agent", "owner", "actor", "kind", "path", "host"


def report_parts(
    view: View,
    selection: Selection,
    parts: Sequence[str],
    warnings: Sequence[str],
    blocklist: Blocklist,
) -> Generator[Data, None, None]:
    """Give the overview and then each part, as soon as it is made."""
    with view.select(selection) as selected:
        made = Report(view, selected, blocklist)
        yield made.overview(warnings)
        yield from map(made.part, parts)


class Report:
    """The parts of one selection's data. Every list but that of the spikes has a bounded length."""

    def __init__(
        self,
        view: View,
        selected: Selected,
        blocklist: Blocklist,
        most: int = ROWS,
        *,
        privacy: Privacy | None = None,
    ) -> None:
        """With `privacy`, it leaves out the pages that few people have opened."""
        self._privacy = privacy
        self._view, self._selected, self._blocklist, self._most = view, selected, blocklist, most
        self._selection, self._rows = selected.selection, GroupRows(blocklist)
        self._census, self._totals = view.census(self._selection), view.totals()
        self._expired_until = statistics.expired_until(selected, view.clock())
        self._is_all = self._selection == Selection()

    def overview(self, warnings: Sequence[str]) -> Data:
        classes = self._census.added_to(statistics.class_totals(self._selected))
        found = spikes(self._selected, self._view.alerts())
        return {
            "sites": shown(sorted(statistics.sites(self._selected, SITES))),
            "sources": shown(self._totals.sources),
            # Each traffic class, and then all traffic. What the classes lack of it is `unjudged`.
            "parties": shown([*classes[:-1], reduce(ClassTotal.plus, classes)]),
            "unjudged": shown(classes[-1]),
            **self._over_time(),
            "expired_until": self._expired_until,
            "has_census": bool(self._census.slots or any(self._census.groups.values())),
            "credits_db_ip": is_db_ips(self._view.settings.networks),
            "spikes": shown(found),
            **self._input(warnings),
        }

    def part(self, name: str) -> Data:
        if name in DIMENSIONS:
            return {f"{name}s": self._table(name)}
        makers = self._subject, self._sessions, self._defence, self._ledger, self._people
        return dict(zip(OTHER_PARTS, makers, strict=True))[name]()

    def _table(self, dimension: str) -> list[Data]:
        old = self._census.groups.get(dimension, {})
        largest = nlargest(self._most, old, lambda name: old[name].requests)
        found = statistics.costliest(self._selected, dimension, self._most, largest)
        groups = {name: old[name] for name in largest} | {
            each.name: each.joined(old[each.name]) if each.name in old else each for each in found
        }
        ordered = sorted(groups.values(), key=lambda each: -each.requests)
        if self._privacy and dimension == "path":
            ordered = self._privacy.without_private(ordered)
        return [self._rows.row(dimension, each) for each in ordered]

    def _subject(self) -> Data:
        """Describe what the selection is about, and why its traffic was judged as it was."""
        filters = self._selection.filters
        if not (filters or self._selection.who):
            return {"subject": None}
        dimension = next((name for name in SUBJECTS if name in filters), None)
        rows = self._table(dimension) if dimension and dimension not in ("path", "host") else []
        reasons = shown(statistics.reasons(self._selected, REASONS))
        return {"subject": {"row": rows[0] if rows else None, "reasons": reasons}}

    def _sessions(self) -> Data:
        if not self._selection.has_sessions:
            return {"sessions": []}
        sessions = statistics.latest_sessions(self._selected, self._most)
        return {"sessions": [keyed(each, "actor") for each in sessions]}

    def _over_time(self) -> Data:
        """Give the period, and for each step of it each traffic class's requests and bytes."""
        selection, old = self._selection, self._census.slots
        times = [*(statistics.span(self._selected) or ())]
        times += [min(old)[0], max(old)[0] + SLOT] if old else []
        first = selection.start or min(times, default=0)
        end = selection.end if selection.end < END_OF_TIME else max(times, default=0)
        if first >= end or not (times or selection.start):
            return {"period": None, "chart": None}
        step = step_for(
            end - first, max(HOUR * bool(self._expired_until), SLOT * bool(old), selection.grain)
        )
        origin = first - first % step
        points = [[0] * 2 * (UNJUDGED + 1) for _ in range(origin, end, step)]
        counts = statistics.over_time(self._selected, origin, step)
        counts += [((time - origin) // step, n, requests, size) for time, n, requests, size in old]
        for number, traffic_class, requests, size in counts:
            if 0 <= number < len(points):  # or else it is a stray
                points[number][2 * traffic_class] += requests
                points[number][2 * traffic_class + 1] += size
        return {"period": [first, end], "chart": {"start": origin, "step": step, "points": points}}

    def _input(self, warnings: Sequence[str]) -> Data:
        totals, archive = self._totals, self._view.archive
        warnings = [*totals.advice, *warnings]
        if archive and archive.has_gap:
            warnings.append("this worker's archive lacks traffic that had expired from Kafka")
        return {
            "rejected": [
                shown(replace(each, text=masked(each.text))) | {"reason": why}
                for why, each in totals.rejected.items()
            ],
            "lacks": totals.lacks,
            "warnings": list(dict.fromkeys(map(printable, warnings))),
        }

    def _defence(self) -> Data:
        """Tell who met a challenge in the period, and what is listed now."""
        blocklist = self._blocklist
        is_on = self._view.as_run().settings.challenge.secret
        challenged, passed = statistics.challenges(self._selected) if is_on else (0, 0)
        entries = [listed_by(each) for each in blocklist.decisions if each.blocks] + [
            each
            for each in blocklist.entries
            if each.action != "allow" and not blocklist.decided.find(each.value.split("/")[0], "")
        ]
        latest = nlargest(self._most, entries, lambda each: each.until)
        return {
            "challenges": {"visitors": challenged, "passed": passed} if is_on else None,
            "scopes": [
                shown(each) | {"conditions": None} for each in scopes_of(self._view, blocklist)
            ],
            "decisions": shown(self._view.decisions.current()),
            "listed_counts": Counter(each.action for each in entries),
            "listed": [keyed(each._asdict(), "value") for each in latest],
        }

    def _ledger(self) -> Data:
        try:
            robots_txt = self._view.settings.report.read_robots_txt()
        except ValueError as error:
            raise FootfallError(f"report.robots_txt: {error}") from None
        return {"ledger": ledger(self._selected, robots_txt, self._most)}

    def _people(self) -> Data:
        totals, surveys = self._totals, self._view.surveys()
        clicks, prefetches = totals.clicks, totals.prefetches
        if not self._is_all:
            clicks, prefetches = people.outcomes(self._selected)
        if self._is_all and (self._expired_until or self._census.slots):
            pages = _surveyed_pages(surveys, self._most)  # which outlast the requests
        else:
            pages = people.most_viewed(self._selected, self._most)
        may_name = self._privacy.is_public if self._privacy else lambda host, page: True
        surveys = [each for each in surveys if self._selection.host in ("", each.host)]
        findings = [
            (survey, each)
            for survey in surveys
            for each in survey.findings
            if all(
                may_name(survey.host, page) for page in (each.target, each.expected, each.actual)
            )
        ]
        links = [
            finding._asdict() | {"host": survey.host if len(surveys) > 1 else ""}
            for survey, finding in nlargest(self._most, findings, lambda each: each[1].score)
        ]
        return {
            "clicks": asdict(clicks),
            "prefetches": asdict(prefetches),
            "pages": _page_rows(pages, may_name),
            "least_visitors": self._view.settings.rules.min_visitors if self._privacy else 1,
            "links": shown(links),
            "searches": sum(each.searches for each in surveys),
        }


def _page_rows(pages: list[PageUse], may_name: Callable[[str, str], bool]) -> list[Data]:
    """With several sites, a name begins with its own."""
    has_sites = len({each.host for each in pages}) > 1
    return [
        shown(each)
        | {
            "name": shown(each.host * has_sites + masked(each.name)),
            "next": shown([pair for pair in each.next if may_name(each.host, pair[0])]),
        }
        for each in pages
        if may_name(each.host, each.name)
    ]


def _surveyed_pages(surveys: list[Survey], most: int) -> list[PageUse]:
    usages = [(survey.host, *entry) for survey in surveys for entry in survey.usages.items()]
    pages = []
    for host, page, usage in nlargest(most, usages, lambda each: each[2].views):
        exits = Counter({to: exit.passages for to, exit in usage.exits.items() if exit.is_link})
        shares = [(to, count / exits.total()) for to, count in exits.most_common(NEXT_PAGES)]
        pages.append(PageUse(host, page, usage.views, usage.entries, usage.mean_reading, shares))
    return pages
