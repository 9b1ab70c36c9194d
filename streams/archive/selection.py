"""Selecting traffic from the archive, each request under its session's latest verdict.

To join a week's requests to their verdicts takes many seconds. So the writer does that once for
each batch, stores the sums in several groupings, and later adds up each day's. A selection reads
the widest of those *summaries* that lie wholly in its period, and the other batches' requests.
Either way, the sessions that were still open are looked up now, so the answer is the same.
"""

from copy import copy
from datetime import UTC, datetime
from typing import Any, Self

from msgspec import Struct, structs

from footfall.models.resources import PASS_PATH, Resource
from footfall.models.robots.behaviour import CHALLENGED, PASSED
from footfall.models.robots.verdict import TrafficClass
from footfall.models.sessions.settings import LONGEST_SECONDS
from footfall.models.time import END_OF_TIME, HOUR, MINUTE
from footfall.streams.archive.engine import ROBOT_NAMES, SUMS, Connection, fetch, of_table
from footfall.streams.archive.manifest import File
from footfall.streams.archive.tables import COSTS, SCHEMAS, SUMMARIES, VERDICT_COLUMNS

# The traffic class of an open session that has had no verdict.
UNJUDGED = len(TrafficClass)
ROBOTS = int(TrafficClass.DECLARED), int(TrafficClass.DISGUISED)
# What `Selection.who` may be.
WHO: dict[str, tuple[int, ...]] = {each.name.lower(): (int(each),) for each in TrafficClass}
WHO |= {"unjudged": (UNJUDGED,), "robots": ROBOTS}
# Every summary has the BROAD columns. A NARROW filter reads the requests, but matches few of them.
BROAD, NARROW = ("host", "kind", "actor"), ("owner", "network", "client", "agent", "path")
# The columns that are the same in all of a session's requests.
OF_SESSION = "host", "owner", "network", "client", "agent"
# The summaries that are small enough to be read once for all the queries.
SMALL = "by_minute", "by_reason"
# A period this short reads the requests, so that it can show single seconds and sessions.
SHORT_SECONDS = 3 * HOUR
# The time step of a longer period of an owner, agent or path, which may have millions of requests.
COARSE_SECONDS = 15 * MINUTE
# Far enough from the end of the year 9999 that any time zone can write it.
LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())

_ACTOR = "rtrim(robot_kind || ' ' || robot_name)"


def with_verdict_columns(verdicts: str) -> str:
    """Write the query that gives a table of verdicts the columns of VERDICT_COLUMNS.

    A reader is a person, or a browser that loaded a page's assets and may well be one.
    """
    return f"""
        SELECT * REPLACE (robot_kind AS kind, {_ACTOR} AS actor),
            verdict = 'human' OR verdict = 'undecided' AND loaded_assets AS is_reader
        FROM (SELECT *, {ROBOT_NAMES} FROM {verdicts})"""


# The selected requests that are in no summary.
_UNSUMMARISED = f"""
SELECT * EXCLUDE (method, resource, status),
    method = 'GET' AND resource = {Resource.PAGE} AND status IN (200, 304) AS is_view,
    CASE WHEN status = {CHALLENGED} AND method = 'GET' AND resource = {Resource.PAGE} THEN 'met'
        WHEN status = {PASSED} AND path = '{PASS_PATH}' THEN 'passed' END AS challenge
FROM costs WHERE {{condition}}"""
# The requests, summed up by session before their verdicts are looked up. Lines with no client have
# no session, and so nothing that must be the same throughout it.
_VISITS = f"""
SELECT session, challenge, min(time) AS start, max(time) AS time, {SUMS},
    count_if(is_view) AS views,
    {", ".join(f"any_value({name}) AS {name}" for name in OF_SESSION)}
FROM raw GROUP BY session, challenge, time // {{grain}}, if(session = '', hash(host, agent), 0)"""
# A row for each session that is read, under its stored id. `id` is that after any merge.
_LATEST = f"""
WITH wanted AS MATERIALIZED (
    SELECT session, coalesce(target, session) AS id FROM (
        SELECT session FROM visits
        UNION SELECT session FROM stored_by_reason WHERE session IS NOT NULL)
    LEFT JOIN merged USING (session)),
found AS MATERIALIZED (
    SELECT session, rank, final, traffic_class, verdict, kind, actor, identity, reasons, campaign,
        is_sure, loaded_assets
    FROM (SELECT *, user_agent AS agent FROM stored_verdicts) v
    SEMI JOIN wanted ON v.session = wanted.id WHERE {{condition}})
SELECT * REPLACE (coalesce(final, id = '') AS final,
    coalesce(traffic_class, if(id = '', {TrafficClass.UNATTRIBUTABLE:d}, {UNJUDGED}))::SMALLINT
        AS traffic_class)
FROM wanted LEFT JOIN (
    SELECT session AS id, final, {", ".join(VERDICT_COLUMNS)} FROM ({with_verdict_columns("found")})
    SEMI JOIN (SELECT session, max(rank) AS rank FROM found GROUP BY 1) USING (session, rank))
    USING (id)"""
# What stands in for a summary that is not made yet, if not `visits`.
_STAND_INS = {"by_path": "raw", "page_views": "(FROM raw WHERE is_view)"}
_TOTALS = f"""
SELECT * EXCLUDE (robot_kind, robot_name), robot_kind AS kind, {_ACTOR} AS actor
FROM stored_totals"""


class Selection(Struct, frozen=True):
    """A period and some filters. Each field that is set narrows the traffic."""

    start: int = 0
    end: int = END_OF_TIME  # the first second that is left out
    who: str = ""
    host: str = ""
    kind: str = ""
    actor: str = ""  # its kind, a space and its name, if it has one
    owner: str = ""
    network: str = ""
    client: str = ""
    agent: str = ""
    path: str = ""

    @property
    def filters(self) -> dict[str, str]:
        return {name: value for name in BROAD + NARROW if (value := getattr(self, name))}

    @property
    def is_narrow(self) -> bool:
        """Whether it reads requests alone, and no summary."""
        return self.has_sessions or not self.filters.keys().isdisjoint(NARROW)

    @property
    def has_sessions(self) -> bool:
        """Whether it is small enough to list its sessions and to chart single seconds."""
        return bool(self.client or self.network) or self.end - self.start <= SHORT_SECONDS

    @property
    def grain(self) -> int:
        """The shortest step in which it can be counted over time, in seconds."""
        return 1 if self.has_sessions else COARSE_SECONDS if self.is_narrow else MINUTE

    def files(self, files: list[File]) -> list[File]:
        """Choose the files to read, so that no request counts both by itself and in a summary."""
        within = {
            file.batch
            for file in of_table("requests", files)
            if self.start <= file.first and file.last < self.end and not self.is_narrow
        }
        chosen, summarised = set[tuple[int, ...]](), set[int]()
        for covers in sorted({file.covers for file in files}, key=len, reverse=True):
            if covers and within.issuperset(covers) and summarised.isdisjoint(covers):
                chosen.add(covers)
                summarised.update(covers)

        def is_needed(file: File) -> bool:
            if file.covers:
                return file.covers in chosen
            if file.table == "requests":
                return file.batch not in summarised and overlaps(file, 0)
            return overlaps(file, 2 * LONGEST_SECONDS) if file.table == "verdicts" else True

        def overlaps(file: File, margin: int) -> bool:
            return self.start - margin <= file.last and file.first < self.end + margin

        return list(filter(is_needed, files))


def period_of(start: str, end: str) -> tuple[int, int]:
    """Read two times in ISO 8601. One with no offset is UTC, and a blank one is no bound.

    >>> period_of("1970-01-02", "1970-01-02 03:00+02:00")
    (86400, 90000)
    """
    period = _seconds(start) if start else 0, _seconds(end) if end else END_OF_TIME
    if period[0] >= period[1]:
        raise ValueError(
            f"the period must end after it begins, and {end} is not after {start or 1970}"
        )
    return period


def _seconds(text: str) -> int:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(
            f"{text!r} is no time, such as 2026-03-01, '2026-03-01 14:30' (UTC) "
            "or 2026-03-01T14:30+01:00"
        ) from None
    return min(max(0, int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())), LAST_SECOND)


class Selected:
    """A selection that is open for queries. `db` must cover `selection.files`."""

    def __init__(self, db: Connection, selection: Selection) -> None:
        self.db, self.selection, self._made = db, selection, set[str]()
        # Our joins have their small side on the right. DuckDB misjudges that, and hashes a swarm.
        db.execute("SET disabled_optimizers = 'build_side_probe_side'")
        for name, value in selection.filters.items():
            db.execute(f"SET VARIABLE {name} = ?", [value])
        raw = _UNSUMMARISED.format(
            condition=f"{self.during()} AND {self.matching('host', *NARROW)}"
        )
        # An address's few requests take a scan of all to find, and are worth keeping.
        is_kept = selection.client or selection.network
        self.fetch(f"CREATE TEMP {'TABLE' if is_kept else 'VIEW'} raw AS {raw}")
        self._table("visits", _VISITS.format(grain=selection.grain))
        # A session's owner may differ from its requests', if the database has changed meanwhile.
        of_session = self.matching("host", "network", "client", "agent")
        self._table("latest", _LATEST.format(condition=of_session))

    def fetch(self, query: str, *parameters: object) -> list[Any]:
        """Run a statement, and return its rows as tuples."""
        return fetch(self.db, query, *parameters)

    def with_verdicts(self, who: str = "", kind: str = "", actor: str = "") -> Self:
        """Replace the filters on verdicts. The temporary tables do not depend on those."""
        other = copy(self)
        other.selection = structs.replace(self.selection, who=who, kind=kind, actor=actor)
        return other

    def rows(self, summary: str) -> str:
        """Write the subquery that has the selected traffic, with at least a summary's columns."""
        keys, raw = SUMMARIES[summary].keys, _STAND_INS.get(summary, "visits")
        looked_up = {name: name for name in VERDICT_COLUMNS} | {"visit": "id"}
        stored = ", ".join(
            f"coalesce(latest.{looked_up[name]}, s.{name}) AS {name}"
            if name in looked_up
            else f"s.{name}"
            for name in SCHEMAS[summary]
        )
        hour = self.during(last=f"time + {HOUR - 1}")
        has_totals = self.selection.filters.keys().isdisjoint(NARROW)
        rows = f"""(
            SELECT *, id AS visit FROM {raw} JOIN latest USING (session)
            UNION ALL BY NAME SELECT {stored}, id, coalesce(final, true) AS final
                FROM stored_{summary} s LEFT JOIN latest USING (session)
            UNION ALL BY NAME {_TOTALS} WHERE {has_totals} AND {hour})"""
        if summary in SMALL:
            columns = ", ".join([*keys, *COSTS, "time, session, id, final, sessions"])
            rows = self._table(f"rows_{summary}", f"SELECT {columns} FROM {rows}")
        return f"(FROM {rows} WHERE {self.matching('who', *BROAD)})"

    def during(self, first: str = "time", last: str = "time") -> str:
        """Write the condition that a row with these first and last times overlaps the period."""
        return f"{last} >= {self.selection.start:d} AND {first} < {self.selection.end:d}"

    def matching(self, *names: str) -> str:
        """Write the condition that a row passes the filters of these names."""
        terms = [f"{n} = getvariable('{n}')" for n in names if n in self.selection.filters]
        if "who" in names and self.selection.who:
            terms.append(f"traffic_class IN {WHO[self.selection.who]}")
        return " AND ".join(terms) or "true"

    def _table(self, name: str, query: str) -> str:
        if name not in self._made:
            self.fetch(f"CREATE TEMP TABLE {name} AS {query}")
            self._made.add(name)
        return name
