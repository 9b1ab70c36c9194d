"""What people did in the selected traffic: their pages, and how well those were foreseen."""

from msgspec import Struct, convert

from footfall.models.sessions.closed import Clicks, Prefetches
from footfall.models.time import MINUTE
from footfall.streams.archive.engine import records
from footfall.streams.archive.selection import Selected

NEXT_PAGES = 3


class PageUse(Struct):
    host: str
    name: str
    views: int
    entries: int  # sessions whose first page in the selection it is
    reading: float | None  # mean seconds until the next page
    next: list[tuple[str, float]]  # the likeliest, each with its share


def most_viewed(selected: Selected, most: int) -> list[PageUse]:
    """Give the pages that readers viewed most."""
    query = f"""
        WITH views AS MATERIALIZED (
            SELECT host, path, requests, row_number() OVER turn = 1 AS is_entry,
                lead(path) OVER turn AS next, lead(time) OVER turn - time AS reading
            FROM {selected.rows("page_views")} WHERE is_reader
            WINDOW turn AS (PARTITION BY visit ORDER BY time, path)),
        pages AS (
            SELECT host, path, sum(requests) AS views, count_if(is_entry) AS entries,
                avg(reading) FILTER (next != path) AS reading
            FROM views GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT {most}),
        clicks AS (
            SELECT host, path, next,
                count(*) / sum(count(*)) OVER (PARTITION BY host, path) AS share
            FROM views SEMI JOIN pages USING (host, path) WHERE next != path GROUP BY 1, 2, 3),
        exits AS (
            SELECT host, path, list((next, share) ORDER BY share DESC, next)[:{NEXT_PAGES}] AS next
            FROM clicks GROUP BY 1, 2)
        SELECT host, path AS name, views, entries, reading, coalesce(next, []) AS next
        FROM pages LEFT JOIN exits USING (host, path) ORDER BY views DESC, host, name"""
    return convert(records(selected.db, query), list[PageUse])


def outcomes(selected: Selected) -> tuple[Clicks, Prefetches]:
    """Count how the predictions and the prefetches fared in the period, on the selected site."""
    names = "clicks first listed prefetches prefetch_size hits hit_size"
    during = selected.during(last=f"time + {MINUTE - 1}")  # each row is of a minute
    query = f"""
        SELECT {", ".join(f'coalesce(sum("{name}"), 0)' for name in names.split())}
        FROM (FROM stored_outcomes UNION ALL FROM stored_old_outcomes)
        WHERE {during} AND {selected.matching("host")}"""
    [sums] = selected.db.execute(query).fetchall()
    return Clicks(*sums[:3]), Prefetches(*sums[3:])
