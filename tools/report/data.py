"""The data of the report and the dashboard, in named parts.

To add a panel:

1. Query: write a function of a `Selected` in streams/archive/statistics.py, like `span`.
2. Data: call it in a method of `Report`, and list that in `PARTS`. All parts merge into one object,
   so give it keys of its own. Text from a log must go through `displayed`.
3. Script: write a function from the data to a `section` in any report-*.js. Add the part and the
   section to `PAGES` in report.js.

For the saved file too, add them to `FILE_PARTS` in page.py and `fileSections` in report-file.js.
The file may be passed on: name no person, and no path that `Privacy` hides.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial, reduce
from heapq import nlargest

from msgspec.structs import asdict, replace

from footfall.models.defence.blocklist import Blocklist, listed_by
from footfall.models.errors import FootfallError
from footfall.models.links.suggestions import Survey
from footfall.models.robots.crawlers import Crawler, purpose_of
from footfall.models.robots.ledger import RobotsTxt, company_of_crawler
from footfall.models.time import DAY, END_OF_TIME, HOUR, MINUTE
from footfall.models.tokens import masked
from footfall.streams.archive import statistics
from footfall.streams.archive.crawlers import CrawlerDay, crawler_days, referrals
from footfall.streams.archive.groups import DIMENSIONS, costliest
from footfall.streams.archive.selection import BROAD, UNJUDGED, Selected, Selection
from footfall.streams.archive.statistics import NEXT_PAGES, ClassTotal, PageUse
from footfall.streams.migrations.format1 import SLOT
from footfall.streams.network_database import needs_db_ip_credit
from footfall.streams.view import StateView
from footfall.tools.report.display import Data, GroupRows, Privacy, displayed, keyed
from footfall.tools.scopes import scopes_of
from footfall.tools.terminal import printable

# The most rows of a table, reasons for a subject, and sites in the title.
ROWS, REASONS, SITES = 150, 8, 4
# The ledger keeps this many days for each crawler, on average. The earliest are dropped.
DAYS_A_CRAWLER = 15
# A selection is about the first of these that it filters by.
SUBJECTS = "client", "network", "agent", "owner", "actor", "kind", "path", "host"
# A chart takes the shortest of these steps that gives it no more than MOST_STEPS.
STEPS = 1, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY
MOST_STEPS = 180


def report_parts(
    view: StateView,
    selection: Selection,
    parts: Iterable[str],
    warnings: Sequence[str],
    blocklist: Blocklist,
) -> Generator[Data, None, None]:
    """Yield the overview and then each part, as soon as it is made."""
    with view.select(selection) as selected:
        report = Report(view, selected, blocklist)
        yield report.overview(warnings)
        yield from (PARTS[name](report) for name in parts)


class Report:
    """Makes the parts of one selection's data. Every list but the spikes' has a bounded length.

    With `privacy`, it leaves out the pages that few people have opened.
    """

    def __init__(
        self,
        view: StateView,
        selected: Selected,
        blocklist: Blocklist,
        most: int = ROWS,
        privacy: Privacy | None = None,
    ) -> None:
        self._privacy = privacy
        self._view, self._selected, self._blocklist, self._most = view, selected, blocklist, most
        self._selection, self._rows = selected.selection, GroupRows(blocklist)
        self._census, self._totals = view.census(self._selection), view.totals()
        self._expired_until = statistics.expired_until(selected, view.clock(self._totals))

    def overview(self, warnings: Sequence[str]) -> Data:
        """Make what every page shows: the totals, the chart, the spikes and the caveats."""
        classes = self._census.added_to(statistics.class_totals(self._selected))
        return {
            "sites": displayed(sorted(statistics.sites(self._selected, SITES))),
            "sources": displayed(self._totals.sources),
            # Each traffic class but `unjudged`, and then all traffic, under the released key.
            "parties": displayed([*classes[:-1], reduce(ClassTotal.plus, classes)]),
            "unjudged": displayed(classes[-1]),
            **self._over_time(),
            "expired_until": self._expired_until,
            "has_census": bool(self._census.slots or any(self._census.groups.values())),
            "credits_db_ip": needs_db_ip_credit(self._view.settings.networks),
            "spikes": displayed(statistics.spikes(self._selected, self._view.alerts())),
            **self._input(warnings),
        }

    def table(self, dimension: str) -> Data:
        """List the costliest groups of a dimension."""
        old = self._census.groups.get(dimension, {})
        largest = nlargest(self._most, old, lambda name: old[name].requests)
        found = costliest(self._selected, dimension, self._most, largest)
        groups = {name: old[name] for name in largest} | {
            each.name: each.joined(old[each.name]) if each.name in old else each for each in found
        }
        ordered = sorted(groups.values(), key=lambda each: -each.requests)
        if self._privacy and dimension == "path":
            ordered = self._privacy.without_private(ordered)
        return {f"{dimension}s": [self._rows.row(dimension, each) for each in ordered]}

    def subject(self) -> Data:
        """Describe what the selection is about, and the reasons for its verdicts."""
        filters = self._selection.filters
        if not (filters or self._selection.who):
            return {"subject": None}
        dimension = next((name for name in SUBJECTS if name in filters), "")
        rows = [] if dimension in ("", "path", "host") else self.table(dimension)[f"{dimension}s"]
        reasons = displayed(statistics.reasons(self._selected, REASONS))
        return {"subject": {"row": rows[0] if rows else None, "reasons": reasons}}

    def sessions(self) -> Data:
        """List the latest sessions, if the selection is small enough."""
        if not self._selection.has_sessions:
            return {"sessions": []}
        sessions = statistics.latest_sessions(self._selected, self._most)
        return {"sessions": [keyed(each, "actor") for each in sessions]}

    def _over_time(self) -> Data:
        """Find the period, and chart each traffic class's requests and bytes in each step of it."""
        selection, old = self._selection, self._census.slots
        times = [*(statistics.span(self._selected) or ())]
        times += [min(old)[0], max(old)[0] + SLOT] if old else []
        first = selection.start or min(times, default=0)
        end = selection.end if selection.end < END_OF_TIME else max(times, default=0)
        if first >= end or not (times or selection.start):
            return {"period": None, "chart": None}
        step = _step_for(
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
            "rejected": [  # a line may have a token anywhere, not only in a path
                displayed(replace(each, text=masked(each.text))) | {"reason": why}
                for why, each in totals.rejected.items()
            ],
            "lacks": totals.lacks,
            "warnings": list(dict.fromkeys(map(printable, warnings))),
        }

    def defence(self) -> Data:
        """Count who was challenged in the period, and list what is blocked or limited now."""
        blocklist = self._blocklist
        is_on = self._view.as_last_run().settings.challenge.secret
        challenged, passed = statistics.challenged_visitors(self._selected) if is_on else (0, 0)
        entries = [listed_by(each) for each in blocklist.decisions if each.blocks] + [
            each
            for each in blocklist.entries
            if each.action != "allow" and not blocklist.decided.find(each.value.split("/")[0], "")
        ]
        latest = nlargest(self._most, entries, lambda each: each.until)
        return {
            "challenges": {"visitors": challenged, "passed": passed} if is_on else None,
            "scopes": [
                displayed(each) | {"conditions": None} for each in scopes_of(self._view, blocklist)
            ],
            "decisions": displayed(self._view.decisions.current()),
            "listed_counts": Counter(each.action for each in entries),
            "listed": [keyed(each._asdict(), "value") for each in latest],
        }

    def ledger(self) -> Data:
        """List the busiest crawlers, for the whole period and for their last days."""
        try:
            text = self._view.settings.report.read_robots_txt()
        except ValueError as error:
            raise FootfallError(f"report.robots_txt: {error}") from None
        robots_txt = None if text is None else RobotsTxt(text)
        return {"ledger": _ledger(self._selected, robots_txt, self._most)}

    def people(self) -> Data:
        """List people's pages, how well those were predicted, and the links to add."""
        surveys = self._view.surveys()
        clicks, prefetches = self._totals.clicks, self._totals.prefetches
        if not (is_all := self._selection == Selection()):
            clicks, prefetches = statistics.outcomes(self._selected)
        if is_all and (self._expired_until or self._census.slots):
            pages = _surveyed_pages(surveys, self._most)  # which outlast the requests
        else:
            pages = statistics.most_viewed(self._selected, self._most)
        may_name = self._privacy.is_public if self._privacy else lambda host, page: True
        surveys = [each for each in surveys if self._selection.host in ("", each.host)]
        findings = [
            (survey, each)
            for survey in surveys
            for each in survey.missing_links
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
            "links": displayed(links),
            "searches": sum(each.searches for each in surveys),
        }


PARTS: dict[str, Callable[[Report], Data]] = {
    **{name: partial(Report.table, dimension=name) for name in DIMENSIONS},
    "subject": Report.subject,
    "sessions": Report.sessions,
    "defence": Report.defence,
    "ledger": Report.ledger,
    "people": Report.people,
}


def _step_for(seconds: int, least: int) -> int:
    """Choose a chart's step.

    >>> _step_for(900, 1), _step_for(900, 60), _step_for(400 * DAY, 1) // DAY
    (5, 60, 3)
    """
    fitting = (step for step in STEPS if step >= least and seconds <= MOST_STEPS * step)
    return next(fitting, -(-seconds // (MOST_STEPS * DAY)) * DAY)


def _ledger(selected: Selected, robots_txt: RobotsTxt | None, most: int) -> Data:
    referred, companies = referrals(selected), Counter[str]()
    for (_, company), count in referred.items():
        companies[company] += count
    by_name: defaultdict[str, list[CrawlerDay]] = defaultdict(list)
    for day in crawler_days(selected, robots_txt):
        by_name[day.name].append(day)
    totals = map(_crawler_total, by_name.values())
    crawlers = nlargest(most, totals, lambda each: (each.kind == "ai_crawler", each.requests))
    crawlers = [each for each in crawlers if each.requests]

    # The people that a company sends do not come from its crawlers' addresses or user agents.
    has_people = selected.selection.filters.keys() <= {*BROAD, "path"}

    def row(each: CrawlerDay, *, is_total: bool) -> Data:
        company, people = company_of_crawler(each.name), None
        if company and has_people:
            people = companies[company] if is_total else referred[each.day, company]
        purpose = purpose_of(Crawler(each.name, each.kind))
        return {**displayed(each), "company": company, "referred": people, "purpose": purpose}

    days = [replace(day, kind=each.kind) for each in crawlers for day in by_name[each.name]]
    latest = nlargest(most * DAYS_A_CRAWLER, days, lambda each: (each.day, each.requests))
    return {
        "crawlers": [row(each, is_total=True) for each in crawlers],
        "days": [row(each, is_total=False) for each in latest],
        "lacks_days": len(latest) < len(days),
        "has_robots_txt": robots_txt is not None,
    }


def _crawler_total(days: list[CrawlerDay]) -> CrawlerDay:
    """Add up a crawler's days. Its busiest gives the kind."""
    total = reduce(CrawlerDay.plus, sorted(days, key=lambda day: -day.requests))
    return replace(total, disallowed_path=max(days, key=lambda d: d.disallowed).disallowed_path)


def _page_rows(pages: list[PageUse], may_name: Callable[[str, str], bool]) -> list[Data]:
    rows = [
        displayed(replace(each, next=[pair for pair in each.next if may_name(each.host, pair[0])]))
        for each in pages
        if may_name(each.host, each.name)
    ]
    has_sites = len({each.host for each in pages}) > 1
    return [row | {"name": row["host"] * has_sites + row["name"]} for row in rows]


def _surveyed_pages(surveys: list[Survey], most: int) -> list[PageUse]:
    usages = [(survey.host, *entry) for survey in surveys for entry in survey.usages.items()]
    pages = []
    for host, page, usage in nlargest(most, usages, lambda each: each[2].views):
        exits = Counter({to: exit.passages for to, exit in usage.exits.items() if exit.is_link})
        shares = [(to, count / exits.total()) for to, count in exits.most_common(NEXT_PAGES)]
        pages.append(PageUse(host, page, usage.views, usage.entries, usage.mean_reading, shares))
    return pages
