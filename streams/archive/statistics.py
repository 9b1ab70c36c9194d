"""The report's queries on the selected traffic: its totals, times, sessions, pages and spikes."""

from collections.abc import Iterable
from typing import ClassVar, Self

from msgspec import Struct, convert, json
from msgspec.structs import replace

from footfall.models.records import Alert
from footfall.models.sessions.closed import Clicks, Prefetches
from footfall.models.time import DAY, HOUR, MINUTE
from footfall.streams.archive.engine import SUMS, Record, records, typed
from footfall.streams.archive.rows import AlertRow
from footfall.streams.archive.selection import (
    BROAD,
    ROBOTS,
    UNJUDGED,
    Selected,
    with_verdict_columns,
)
from footfall.streams.archive.tables import COSTS, columns_by_table

# Traffic is a stray if it is this far from any other, and this small beside the largest run.
STRAY_SECONDS, STRAY_SHARE = 90 * DAY, 0.05
# How many of the pages that people go on to are listed.
NEXT_PAGES = 3
# Reasons that differ only in their numbers are one reason.
REASON_PATTERN = "regexp_replace({}, '[0-9][0-9,.]*', '0', 'g')"

_SPIKES = """
SELECT start, "end", time, state = 'firing' AS is_firing, unit, value, baseline,
    coalesce(leader->>'name', top->>'$.agents[0].name') AS leader, leader->>'kind' AS leader_kind,
    top->>'$.agents[0].name' AS agent, top->>'$.networks[0].name' AS network,
    top->>'$.owners[0].name' AS owner, top->>'$.paths[0].name' AS path
FROM (SELECT * REPLACE (top::JSON AS top, leader::JSON AS leader) FROM {alerts})"""


class Cost(Struct, kw_only=True):
    """What some traffic cost: the columns of COSTS."""

    COUNTS: ClassVar[tuple[str, ...]] = ()  # a subclass's fields that add up too

    requests: int = 0
    size: int = 0
    errors: int = 0
    refused: int = 0
    upstream_seconds: float = 0
    request_seconds: float = 0

    def plus(self, other: Self) -> Self:
        """Add up the costs and the other counts of two parts of the traffic."""
        names = *COSTS, *self.COUNTS
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in names})


class ClassTotal(Cost):
    """The costs and sessions of one traffic class."""

    COUNTS = ("sessions",)

    sessions: int = 0


class PageUse(Struct):
    """How people used a page."""

    host: str
    name: str
    views: int
    entries: int  # sessions whose first page in the selection it is
    reading: float | None  # mean seconds until the next page
    next: list[tuple[str, float]]  # the likeliest, each with its share


class Spike(Struct):
    """A robot spike as of its last alert, with its largest agent, network, owner and path."""

    start: int
    end: int
    time: int  # of that alert
    is_firing: bool
    unit: str
    value: float
    baseline: float
    leader: str | None
    leader_kind: str | None
    agent: str | None = None
    network: str | None = None
    owner: str | None = None
    path: str | None = None


def span(selected: Selected) -> tuple[int, int] | None:
    """Find when the traffic begins and ends. Strays are left out, as their dates must be wrong."""
    query = f"""
        SELECT min(time), max(time) + 1, sum(requests) FROM {selected.rows("by_minute")}
        GROUP BY time // {DAY} ORDER BY 1"""
    runs: list[tuple[int, int, int]] = []
    for first, end, requests in selected.fetch(query):
        if runs and first - runs[-1][1] < STRAY_SECONDS:
            first, _, earlier = runs.pop()
            requests += earlier
        runs.append((first, end, requests))
    least = STRAY_SHARE * max((requests for *_, requests in runs), default=0)
    kept = [run for run in runs if run[2] >= least]
    return (kept[0][0], kept[-1][1]) if kept else None


def expired_until(selected: Selected, now: int) -> int | None:
    """Find the time before which the period's traffic is left only as hourly totals, if any."""
    query = f"SELECT max(time) + {HOUR} FROM stored_totals WHERE time <= {now:d}"
    [(until,)] = selected.fetch(query)
    return until if until and until > selected.selection.start else None


def sites(selected: Selected, most: int) -> list[str]:
    """Name the busiest sites."""
    query = f"""
        SELECT host FROM {selected.rows("by_minute")} WHERE host != ''
        GROUP BY 1 ORDER BY sum(requests) DESC, 1 LIMIT {most}"""
    return [host for (host,) in selected.fetch(query)]


def class_totals(selected: Selected) -> list[ClassTotal]:
    """Sum up each traffic class, and last the sessions that have no verdict yet."""
    is_narrow = selected.selection.is_narrow
    query = f"""
        SELECT traffic_class, {SUMS}, coalesce(sum(sessions), 0)
            + count(DISTINCT id) FILTER (id != '' AND ({is_narrow} OR NOT final)) AS sessions
        FROM {selected.rows("by_minute")} GROUP BY 1"""
    totals = [ClassTotal() for _ in range(UNJUDGED + 1)]
    for row in records(selected.db, query):
        totals[row["traffic_class"]] = convert(row, ClassTotal)
    # A summary does not tell its closed sessions apart, but each has one final verdict.
    closed = f"""
        SELECT traffic_class, count(*) FROM ({with_verdict_columns("stored_verdicts")})
        WHERE {not is_narrow} AND final AND requests > 0 AND {selected.during(first="start")}
            AND {selected.matching("who", *BROAD)} GROUP BY 1"""
    for traffic_class, sessions in selected.fetch(closed):
        totals[traffic_class].sessions += sessions
    return totals


def over_time(selected: Selected, origin: int, step: int) -> list[tuple[int, int, int, int]]:
    """Return rows of a step's number since `origin`, a traffic class, its requests and bytes."""
    query = f"""
        SELECT (time - {origin:d}) // {step:d}, traffic_class, sum(requests), sum(size)
        FROM {selected.rows("by_minute")} GROUP BY 1, 2"""
    return selected.fetch(query)


def reasons(selected: Selected, most: int) -> list[Record]:
    """List the reasons whose verdicts cover the most requests."""
    query = f"""
        SELECT arg_max(text, (requests, text)) AS text, traffic_class, sum(requests) AS requests
        FROM (
            SELECT unnest(from_json(reasons, '["TEXT"]')) AS text, traffic_class,
                sum(requests) AS requests
            FROM {selected.rows("by_reason")} GROUP BY reasons, traffic_class) AS given
        GROUP BY {REASON_PATTERN.format("given.text")}, 2 HAVING sum(requests) > 0
        ORDER BY 3 DESC, 1 LIMIT {most}"""
    return records(selected.db, query)


def latest_sessions(selected: Selected, most: int) -> list[Record]:
    """Sum up the selected part of the latest sessions. It needs `Selection.has_sessions`."""
    shared = "host", "client", "agent", "final", "traffic_class", "kind", "actor", "reasons"
    query = f"""
        SELECT id, min(start) AS start, max(time) AS time, {SUMS}, sum(views) AS views,
            {", ".join(f"any_value({name}) AS {name}" for name in shared)}
        FROM {selected.rows("by_client")} WHERE id != ''
        GROUP BY id ORDER BY 3 DESC, id LIMIT {most}"""
    return list(map(decoded, records(selected.db, query)))


def challenged_visitors(selected: Selected) -> tuple[int, int]:
    """Count the visitors who were challenged, and those who passed.

    A rate limit has the same status, so a sure robot counts only if it passed.
    """
    rows = selected.rows("by_client")
    query = f"""
        SELECT count(*), count(*) FILTER (has_passed) FROM (
            SELECT client, bool_or(challenge = 'passed') AS has_passed FROM {rows}
            WHERE challenge IS NOT NULL GROUP BY client, agent)
        WHERE has_passed OR client NOT IN (
            SELECT client FROM {rows} WHERE is_sure AND traffic_class IN {ROBOTS})"""
    [(challenged, passed)] = selected.fetch(query)
    return challenged, passed


def most_viewed(selected: Selected, most: int) -> list[PageUse]:
    """List the pages that readers viewed most."""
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
    [sums] = selected.fetch(query)
    return Clicks(*sums[:3]), Prefetches(*sums[3:])


def spikes(selected: Selected, recent: Iterable[Alert]) -> list[Spike]:
    """List the spikes in the period, oldest first. `recent` may be newer than the archive."""
    queries = ["SELECT *, state = 'firing' AS is_firing FROM stored_spikes"]
    queries.append(_SPIKES.format(alerts="stored_alerts"))
    if rows := [AlertRow(alert).without_queries() for alert in recent]:
        selected.db.register("recent", columns_by_table(rows, 0)["alerts"])
        queries.append(_SPIKES.format(alerts=f"(SELECT {typed('alerts')} FROM recent)"))
    found = [convert(row, Spike) for query in queries for row in records(selected.db, query)]
    found.sort(key=lambda each: (each.start, not each.is_firing, each.time))
    period = selected.selection
    return [
        each
        for each in {each.start: each for each in found}.values()
        if each.start < period.end and (each.end > period.start or each.is_firing)
    ]


def decoded(row: Record) -> Record:
    """Decode a row's JSON columns."""
    return row | {name: json.decode(row[name]) for name in ("reasons", "campaign") if row.get(name)}
