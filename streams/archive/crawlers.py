"""The crawler ledger: what each crawler cost on each day, and what its company gave back."""

from collections import Counter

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
    """A crawler's costs on one day, in UTC. What others did in its name is no part of them."""

    COUNTS = "verified", "impostors", "disallowed"

    day: int
    name: str
    kind: str
    verified: int  # requests
    impostors: int  # requests that others made in its name
    disallowed: int = 0  # requests


def crawler_days(selected: Selected, robots_txt: RobotsTxt | None) -> list[CrawlerDay]:
    query = f"""
        WITH sums AS (
            SELECT {_DAY}, {_NAME} AS name, kind, identity, {_DECLARED} AS is_own, {SUMS}
            FROM {selected.rows("by_minute")} WHERE is_own OR kind = 'impostor' GROUP BY ALL),
        own AS (
            SELECT day, name, arg_max(kind, (requests, kind)) AS kind, {SUMS},
                sum(if(identity = 'verified', requests, 0)) AS verified
            FROM sums WHERE is_own GROUP BY 1, 2),
        others AS (
            SELECT day, name, sum(requests) AS impostors FROM sums WHERE NOT is_own GROUP BY 1, 2)
        FROM own FULL JOIN others USING (day, name) ORDER BY day, name"""
    nothing = {"kind": "impostor", "verified": 0, "impostors": 0}
    rows = ({k: v for k, v in row.items() if v is not None} for row in records(selected.db, query))
    days = convert([nothing | row for row in rows], list[CrawlerDay])
    disallowed = _disallowed(selected, robots_txt) if robots_txt else Counter()
    for each in days:
        each.disallowed = disallowed[each.day, each.name]
    return days


def referrals(selected: Selected) -> Counter[tuple[int, str]]:
    """Count the readers' sessions that each company referred, by the day that it first did."""
    db = selected.db
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE referred AS
        SELECT regexp_extract(referer, '://([^/:]+)', 1) AS site, visit, min(time) AS time
        FROM {selected.rows("page_views")} WHERE is_reader GROUP BY 1, 2""")
    sites = (site for (site,) in db.execute("SELECT DISTINCT site FROM referred").fetchall())
    companies = {site: name for site in sites if site and (name := company_of_referer(site))}
    query = f"""
        SELECT {_DAY}, company, count(*) FROM (
            SELECT company, min(time) AS time FROM referred
            JOIN (SELECT unnest(?::TEXT[]) AS site, unnest(?::TEXT[]) AS company) USING (site)
            GROUP BY company, visit)
        GROUP BY 1, 2"""
    rows = db.execute(query, [list(companies), list(companies.values())]).fetchall()
    return Counter({(day, company): count for day, company, count in rows})


def _disallowed(selected: Selected, robots_txt: RobotsTxt) -> Counter[tuple[int, str]]:
    query = f"""
        SELECT name, any_value(path), list((day, requests)) FROM (
            SELECT {_NAME} AS name, {_DAY}, any_value(path) AS path, sum(requests) AS requests,
                if(regexp_matches(r.path, ?), '!' || r.path, regexp_extract(r.path, ?)) AS sort
            FROM {selected.rows("by_path")} r WHERE {_DECLARED} AND r.path != '' GROUP BY ALL)
        GROUP BY name, sort"""
    found = Counter[tuple[int, str]]()
    patterns = robots_txt.irregular, robots_txt.prefixes
    for name, path, days in selected.db.execute(query, patterns).fetchall():
        if not robots_txt.allows(name, path):
            found.update({(day, name): requests for day, requests in days})
    return found
