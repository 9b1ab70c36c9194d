"""Selecting traffic from the archive, each request under its session's latest verdict.

To join a week's requests to their verdicts takes many seconds. So the writer does that once for
each batch, and stores the sums in several groupings. A selection reads those *summaries* for the
batches that lie wholly in its period, and the requests of the others. Either way, the few sessions
that are left to look up are looked up now, so the answer is the same.
"""

from typing import NamedTuple

from msgspec import Struct, structs

from footfall.models.resources import PASS_PATH, Resource
from footfall.models.robots.behaviour import CHALLENGED, PASSED
from footfall.models.robots.verdict import TrafficClass
from footfall.models.sessions.settings import LONGEST_SECONDS
from footfall.models.time import END_OF_TIME, HOUR
from footfall.streams.archive.engine import SUMS, Connection, of_table
from footfall.streams.archive.manifest import File
from footfall.streams.archive.tables import JUDGEMENT, SCHEMAS, SUMMARIES

# The traffic class of an open session that has had no verdict.
UNJUDGED = len(TrafficClass)
ROBOTS = int(TrafficClass.DECLARED), int(TrafficClass.DISGUISED)
# What `Selection.who` may be.
WHO: dict[str, tuple[int, ...]] = {each.name.lower(): (int(each),) for each in TrafficClass}
WHO |= {"unjudged": (UNJUDGED,), "robots": ROBOTS}
# Every summary has these columns. A filter on another reads the requests, but finds few of them.
BROAD, NARROW = ("host", "kind", "actor"), ("owner", "network", "client", "agent", "path")
# A period this short reads the requests too, which tell its seconds and its sessions.
SHORT_SECONDS = 3 * HOUR

_ACTOR = "rtrim(robot_kind || ' ' || robot_name)"
# Verdicts in the columns of JUDGEMENT. A reader is a person, or a browser that may well be one.
JUDGEMENTS = f"""
SELECT * REPLACE (robot_kind AS kind, {_ACTOR} AS actor),
    verdict = 'human' OR verdict = 'undecided' AND loaded_assets AS is_reader
FROM named_verdicts"""
_FRESH = f"""
CREATE TEMP TABLE fresh AS
SELECT * EXCLUDE (method, resource, status, referer),
    method = 'GET' AND resource = {Resource.PAGE} AND status IN (200, 304) AS is_view,
    if(is_view, referer, NULL) AS referer,
    CASE WHEN status = {CHALLENGED} AND method = 'GET' AND resource = {Resource.PAGE} THEN 'met'
        WHEN status = {PASSED} AND path = '{PASS_PATH}' THEN 'passed' END AS challenge
FROM costs WHERE {{condition}}"""
# A row for each session that is read, under its stored id. `id` is that after any merge.
_LATEST = f"""
CREATE TEMP TABLE latest AS
WITH wanted AS MATERIALIZED (
    SELECT session, coalesce(target, session) AS id
    FROM (SELECT session FROM fresh UNION
        SELECT session FROM stored_by_reason WHERE session IS NOT NULL)
    LEFT JOIN merged USING (session)),
found AS (
    SELECT session AS id, final, {", ".join(JUDGEMENT)} FROM ({JUDGEMENTS}) v
    SEMI JOIN wanted ON v.session = wanted.id
    QUALIFY row_number() OVER (PARTITION BY session ORDER BY rank DESC) = 1)
SELECT * REPLACE (coalesce(final, id = '') AS final,
    coalesce(traffic_class, if(id = '', {TrafficClass.UNATTRIBUTABLE:d}, {UNJUDGED}))::SMALLINT
        AS traffic_class)
FROM wanted LEFT JOIN found USING (id)"""
_DETAILS = "SELECT *, id AS visit FROM fresh JOIN latest USING (session)"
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
        return self.end - self.start <= SHORT_SECONDS or not self.filters.keys().isdisjoint(NARROW)

    @property
    def period(self) -> "Selection":
        """Everybody's traffic in the same time."""
        return Selection(self.start, self.end)

    def files(self, files: list[File]) -> list[File]:
        """Choose the files that have it, with no request both by itself and in a summary."""
        summarised = set() if self.is_narrow else {f.batch for f in of_table("by_minute", files)}
        summarised &= {
            file.batch
            for file in of_table("requests", files)
            if self.start <= file.first and file.last < self.end
        }

        def is_needed(file: File) -> bool:
            if file.table in SUMMARIES:
                return file.batch in summarised
            if file.table == "requests":
                return file.batch not in summarised and overlaps(file, 0)
            return overlaps(file, 2 * LONGEST_SECONDS) if file.table == "verdicts" else True

        def overlaps(file: File, margin: int) -> bool:
            return self.start - margin <= file.last and file.first < self.end + margin

        return list(filter(is_needed, files))


class Selected(NamedTuple):
    """A selection, ready to be queried."""

    db: Connection
    selection: Selection

    @classmethod
    def of(cls, db: Connection, selection: Selection) -> "Selected":
        """`db` must have the selection's files."""
        for name, value in selection.filters.items():
            db.execute(f"SET VARIABLE {name} = ?", [value])
        selected = cls(db, selection)
        _look_up(db, f"{selected.during()} AND {selected.matching('host', *NARROW)}")
        return selected

    def of_class(self, who: str) -> "Selected":
        return self._replace(selection=structs.replace(self.selection, who=who))

    def rows(self, summary: str) -> str:
        """Write the subquery that has the selected traffic, with at least a summary's columns."""
        own = ", ".join(name for name in SCHEMAS[summary] if name not in JUDGEMENT)
        has_totals = self.selection.filters.keys().isdisjoint(NARROW)
        return f"""(FROM (
            {_DETAILS}
            UNION ALL BY NAME FROM stored_{summary} WHERE session IS NULL
            UNION ALL BY NAME FROM (SELECT {own} FROM stored_{summary} WHERE session IS NOT NULL)
                JOIN latest USING (session)
            UNION ALL BY NAME {_TOTALS} WHERE {has_totals} AND {self.during()})
        WHERE {self.matching("who", *BROAD)})"""

    def during(self, first: str = "time", last: str = "time") -> str:
        """Write the condition that a row with these first and last times overlaps the period."""
        return f"{last} >= {self.selection.start:d} AND {first} < {self.selection.end:d}"

    def matching(self, *names: str) -> str:
        """Write the condition that a row passes the filters of these names."""
        terms = [f"{n} = getvariable('{n}')" for n in names if n in self.selection.filters]
        if "who" in names and self.selection.who:
            terms.append(f"traffic_class IN {WHO[self.selection.who]}")
        return " AND ".join(terms) or "true"


def summarise(db: Connection) -> dict[str, str]:
    """Write the query of each summary of the requests in `db`."""
    _look_up(db, "true")
    queries = {}
    for name, summary in SUMMARIES.items():
        keys = [f"if(final, {k}, NULL) AS {k}" if k in JUDGEMENT else k for k in summary.keys]
        keys += [f"time // {summary.seconds}"] if summary.seconds else []
        queries[name] = (
            f"SELECT if(final, NULL, session) AS session, {', '.join(keys)}, max(time) AS time, "
            f"{SUMS} FROM ({_DETAILS}) WHERE {summary.condition} GROUP BY ALL"
        )
    return queries


def _look_up(db: Connection, condition: str) -> None:
    db.execute(_FRESH.format(condition=condition))
    db.execute(_LATEST)
