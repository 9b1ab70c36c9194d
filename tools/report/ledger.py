"""The crawler ledger's rows: for the whole period, and for each day."""

from collections import Counter, defaultdict
from functools import reduce
from heapq import nlargest

from msgspec.structs import replace

from footfall.models.robots.crawlers import Crawler, purpose_of
from footfall.models.robots.ledger import RobotsTxt, company_of_crawler
from footfall.streams.archive.crawlers import CrawlerDay, crawler_days, referrals
from footfall.streams.archive.selection import BROAD, Selected
from footfall.tools.report.rows import Data, shown

# On average. The earliest days go first.
DAYS_A_CRAWLER = 15


def ledger(selected: Selected, robots_txt: str | None, most: int) -> Data:
    """List the `most` busiest crawlers, and their last days."""
    rules = None if robots_txt is None else RobotsTxt(robots_txt)
    referred, companies = referrals(selected), Counter[str]()
    for (_, company), count in referred.items():
        companies[company] += count
    by_name: defaultdict[str, list[CrawlerDay]] = defaultdict(list)
    for day in crawler_days(selected, rules):
        by_name[day.name].append(day)
    totals = (_total(days) for days in by_name.values())
    crawlers = nlargest(most, totals, lambda each: (each.kind == "ai_crawler", each.requests))
    crawlers = [each for each in crawlers if each.requests]

    # The people that a company sends do not come from its crawlers' addresses or user agents.
    has_people = selected.selection.filters.keys() <= {*BROAD, "path"}

    def row(each: CrawlerDay, kind: str, *, is_total: bool) -> Data:
        company, people = company_of_crawler(each.name), None
        if company and has_people:
            people = companies[company] if is_total else referred[each.day, company]
        purpose = purpose_of(Crawler(each.name, kind))
        more = {"kind": kind, "company": company, "referred": people, "purpose": purpose}
        return dict(shown(each)) | more

    days = [(day, each.kind) for each in crawlers for day in by_name[each.name]]
    latest = nlargest(most * DAYS_A_CRAWLER, days, lambda each: (each[0].day, each[0].requests))
    return {
        "crawlers": [row(each, each.kind, is_total=True) for each in crawlers],
        "days": [row(day, kind, is_total=False) for day, kind in latest],
        "lacks_days": len(latest) < len(days),
        "has_robots_txt": rules is not None,
    }


def _total(days: list[CrawlerDay]) -> CrawlerDay:
    """Add up a crawler's days. Its busiest gives the kind."""
    total = reduce(CrawlerDay.plus, sorted(days, key=lambda day: -day.requests))
    return replace(total, disallowed_path=max(days, key=lambda d: d.disallowed).disallowed_path)
