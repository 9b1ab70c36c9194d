"""The crawler ledger's queries: what each crawler cost by day, and what its company gave back."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from msgspec import convert

from footfall.models.robots.ledger import RobotsTxt, company_of_referer
from footfall.models.robots.verdict import TrafficClass
from footfall.models.time import DAY
from footfall.streams.archive.engine import SUMS, records
from footfall.streams.archive.selection import Selected
from footfall.streams.archive.statistics import Cost

_DAY = f"time - time % {DAY} AS day"
_NAME = "actor[length(kind) + 2:]"
_DECLARED = f"traffic_class = {TrafficClass.DECLARED:d}"


class CrawlerDay(Cost):
    """A crawler's costs on one day, in UTC. Its impostors' costs are left out."""

    COUNTS = "verified", "impostors", "disallowed"

    day: int
    name: str
    kind: str
    verified: int  # requests
    impostors: int  # requests that others made in its name
    disallowed: int = 0  # requests
    disallowed_path: str | None = None  # one of theirs


def crawler_days(selected: Selected, robots_txt: RobotsTxt | None) -> list[CrawlerDay]:
    """Sum up each declared crawler's requests by day."""
    everybody = selected.with_verdicts()  # a crawler's impostors are not selected with it
    query = f"""
        WITH parts AS (
            SELECT {_DAY}, {_NAME} AS name, kind, identity, {SUMS}
            FROM {selected.rows("by_minute")} WHERE {_DECLARED} GROUP BY ALL),
        own AS (
            SELECT day, name, arg_max(kind, (requests, kind)) AS kind, {SUMS},
                sum(if(identity = 'verified', requests, 0)) AS verified
            FROM parts GROUP BY 1, 2),
        others AS (
            SELECT {_DAY}, {_NAME} AS name, sum(requests) AS impostors
            FROM {everybody.rows("by_minute")} WHERE kind = 'impostor' GROUP BY 1, 2)
        FROM own FULL JOIN others USING (day, name) ORDER BY day, name"""
    defaults = {"kind": "impostor", "verified": 0, "impostors": 0}
    rows = ({k: v for k, v in row.items() if v is not None} for row in records(selected.db, query))
    days = convert([defaults | row for row in rows], list[CrawlerDay])
    by_key = {(each.day, each.name): each for each in days}
    for day, name, path, requests in _disallowed(selected, robots_txt) if robots_txt else ():
        each = by_key[day, name]
        each.disallowed += requests
        each.disallowed_path = each.disallowed_path or path
    return days


def referrals(selected: Selected) -> Counter[tuple[int, str]]:
    """Count the readers' sessions that each company referred, by the day that it first did."""
    selected = selected.with_verdicts()  # whichever crawlers are selected
    selected.fetch(f"""
        CREATE OR REPLACE TEMP TABLE referred AS
        SELECT regexp_extract(referer, '://([^/:]+)', 1) AS site, visit, min(time) AS time
        FROM {selected.rows("page_views")} WHERE is_reader GROUP BY 1, 2""")
    sites = (site for (site,) in selected.fetch("SELECT DISTINCT site FROM referred"))
    companies = {site: name for site in sites if site and (name := company_of_referer(site))}
    query = f"""
        SELECT {_DAY}, company, count(*) FROM (
            SELECT company, min(time) AS time FROM referred
            JOIN (SELECT unnest(?::TEXT[]) AS site, unnest(?::TEXT[]) AS company) USING (site)
            GROUP BY company, visit)
        GROUP BY 1, 2"""
    rows = selected.fetch(query, list(companies), list(companies.values()))
    return Counter({(day, company): count for day, company, count in rows})


def _disallowed(selected: Selected, robots_txt: RobotsTxt) -> Iterator[tuple[int, str, str, int]]:
    """Yield day, crawler, example path and requests of each forbidden group, largest first."""
    query = f"""
        SELECT {_DAY}, {_NAME} AS name, min(path), sum(requests) FROM {selected.rows("by_path")}
        WHERE {_DECLARED} AND path != ''
        GROUP BY 1, 2, if(regexp_matches(path, ?), '!' || path, regexp_extract(path, ?))
        ORDER BY 4 DESC, 3"""
    rows = selected.fetch(query, robots_txt.irregular, robots_txt.prefixes)
    allows = cache(robots_txt.allows)
    return (row for row in rows if not allows(row[1], row[2]))
