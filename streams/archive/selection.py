"""Selecting traffic from the archive, each request under its session's latest verdict.

To join a week's requests to their verdicts takes many seconds. So the writer does that once for
each batch, stores the sums in several groupings, and later adds up each day's. A selection reads
the widest of those *summaries* that lie wholly in its period, and the other batches' requests.
Either way, the sessions that were still open are looked up now, so the answer is the same.
"""

from copy import copy

from msgspec import Struct, structs

from footfall.models.resources import PASS_PATH, Resource
from footfall.models.robots.behaviour import CHALLENGED, PASSED
from footfall.models.robots.verdict import TrafficClass
from footfall.models.sessions.settings import LONGEST_SECONDS
from footfall.models.time import END_OF_TIME, HOUR, MINUTE
from footfall.streams.archive.engine import ROBOT_NAMES, SUMS, Connection, of_table
from footfall.streams.archive.manifest import File
from footfall.streams.archive.tables import COSTS, JUDGEMENT, SCHEMAS, SUMMARIES

# The traffic class of an open session that has had no verdict.
UNJUDGED = len(TrafficClass)
ROBOTS = int(TrafficClass.DECLARED), int(TrafficClass.DISGUISED)
# What `Selection.who` may be.
WHO: dict[str, tuple[int, ...]] = {each.name.lower(): (int(each),) for each in TrafficClass}
WHO |= {"unjudged": (UNJUDGED,), "robots": ROBOTS}
# Every summary has these columns. A filter on another reads the requests, but finds few of them.
BROAD, NARROW = ("host", "kind", "actor"), ("owner", "network", "client", "agent", "path")
# All of a session's requests have the same.
OF_SESSION = "host", "owner", "network", "client", "agent"
# These two are small, and are read once for all the queries.
SMALL = "by_minute", "by_reason"
# A period this short reads the requests too, which tell its seconds and its sessions.
SHORT_SECONDS = 3 * HOUR
# A longer one of an owner, a user agent or a path may have millions, and tells no shorter time.
COARSE_SECONDS = 15 * MINUTE

_ACTOR = "rtrim(robot_kind || ' ' || robot_name)"


def judgements(verdicts: str) -> str:
    """Write the query that gives a table of verdicts the columns of JUDGEMENT.

    A reader is a person, or a browser that loaded a page's assets and may well be one.
    """
    return f"""
        SELECT * REPLACE (robot_kind AS kind, {_ACTOR} AS actor),
            verdict = 'human' OR verdict = 'undecided' AND loaded_assets AS is_reader
        FROM (SELECT *, {ROBOT_NAMES} FROM {verdicts})"""


_FRESH = f"""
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
FROM fresh GROUP BY session, challenge, time // {{grain}}, if(session = '', hash(host, agent), 0)"""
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
    SELECT session AS id, final, {", ".join(JUDGEMENT)} FROM ({judgements("found")})
    SEMI JOIN (SELECT session, max(rank) AS rank FROM found GROUP BY 1) USING (session, rank))
    USING (id)"""
_UNSUMMARISED = {"by_path": "fresh", "page_views": "(FROM fresh WHERE is_view)"}
_TOTALS = f"""
SELECT * EXCLUDE (robot_kind, robot_name), robot_kind AS kind, {_ACTOR} AS actor
FROM stored_totals"""


class Selection(Struct, frozen=True, omit_defaults=True):
    """Some of the traffic. Each field that is set narrows it."""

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
        """Whether it is small enough to tell its sessions and its seconds."""
        return bool(self.client or self.network) or self.end - self.start <= SHORT_SECONDS

    @property
    def grain(self) -> int:
        """The shortest step in which it can be counted over time, in seconds."""
        return 1 if self.has_sessions else COARSE_SECONDS if self.is_narrow else MINUTE

    def files(self, files: list[File]) -> list[File]:
        """Choose the files that have it, with no request both by itself and in a summary."""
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


class Selected:
    """A selection, ready to be queried. `db` must have its files."""

    def __init__(self, db: Connection, selection: Selection) -> None:
        self.db, self.selection, self._made = db, selection, set[str]()
        for name, value in selection.filters.items():
            db.execute(f"SET VARIABLE {name} = ?", [value])
        fresh = _FRESH.format(condition=f"{self.during()} AND {self.matching('host', *NARROW)}")
        # An address's few requests take a scan of all to find, and are worth keeping.
        is_kept = selection.client or selection.network
        db.execute(f"CREATE TEMP {'TABLE' if is_kept else 'VIEW'} fresh AS {fresh}")
        self._table("visits", _VISITS.format(grain=selection.grain))
        # A session's owner may differ from its requests', if the database has changed meanwhile.
        of_session = self.matching("host", "network", "client", "agent")
        self._table("latest", _LATEST.format(condition=of_session))

    def of_robots(self) -> "Selected":
        return self._with(who="robots")

    def of_everybody(self) -> "Selected":
        """Drop the filters on verdicts."""
        return self._with(who="", kind="", actor="")

    def rows(self, summary: str) -> str:
        """Write the subquery that has the selected traffic, with at least a summary's columns."""
        keys, fresh = SUMMARIES[summary].keys, _UNSUMMARISED.get(summary, "visits")
        looked_up = {name: name for name in JUDGEMENT} | {"visit": "id"}
        stored = ", ".join(
            f"coalesce(latest.{looked_up[name]}, s.{name}) AS {name}"
            if name in looked_up
            else f"s.{name}"
            for name in SCHEMAS[summary]
        )
        hour = self.during(last=f"time + {HOUR - 1}")
        has_totals = self.selection.filters.keys().isdisjoint(NARROW)
        rows = f"""(
            SELECT *, id AS visit FROM {fresh} JOIN latest USING (session)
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

    def _with(self, **filters: str) -> "Selected":
        """Share the tables, which no filter on verdicts has gone into."""
        other = copy(self)
        other.selection = structs.replace(self.selection, **filters)
        return other

    def _table(self, name: str, query: str) -> str:
        if name not in self._made:
            self.db.execute(f"CREATE TEMP TABLE {name} AS {query}")
            self._made.add(name)
        return name
