"""Traffic statistics: whose the selected traffic is, when it came, and who cost the most."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from msgspec import Struct, convert, json
from msgspec.structs import replace

from footfall.models.time import DAY, HOUR
from footfall.streams.archive.engine import SUMS, Connection, records
from footfall.streams.archive.selection import BROAD, ROBOTS, UNJUDGED, Selected, judgements
from footfall.streams.archive.tables import COSTS, SUMMARIES

# What traffic can be grouped by, and the smallest summary that has it.
DIMENSIONS = dict.fromkeys(BROAD, "by_reason") | {"path": "by_path"}
DIMENSIONS |= dict.fromkeys(("owner", "network", "client", "agent"), "by_client")
# Beside the groups with the most requests, a fifth as many are chosen by each of these.
OTHER_COSTS = "size", "errors", "upstream_seconds", "request_seconds"

# Traffic is a stray if it is this far from any other, and this small beside the largest run.
STRAY_SECONDS, STRAY_SHARE = 90 * DAY, 0.05

_OF_VERDICT, _OF_CLIENT = ("identity", "reasons", "campaign"), ("agent", "owner", "network")
_CROWDS = "actor", "owner", "network", "agent"  # whose addresses are counted
_JSON = "reasons", "campaign"
# A name as it is searched: the page writes a kind's underscores as spaces.
_WORDS = "replace(lower({}), '_', ' ')"
# Reasons that differ only in their numbers are one reason.
_SHAPE = "regexp_replace({}, '[0-9][0-9,.]*', '0', 'g')"


class Cost(Struct, kw_only=True):
    """The columns of COSTS."""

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
    COUNTS = ("sessions",)

    sessions: int = 0


class Main(Struct):
    """Whose most of a group's requests are, and what most of those have in common."""

    requests: int
    traffic_class: int
    kind: str | None = None
    actor: str | None = None
    identity: str | None = None
    reasons: tuple[str, ...] | None = None
    campaign: tuple[str, str] | None = None
    agent: str | None = None
    owner: str | None = None
    network: str | None = None


class Group(Cost):
    """The traffic that has one value of a dimension."""

    COUNTS = ("robots",)

    name: str
    robots: int = 0  # of its requests
    time: int = 0  # of the last
    addresses: int | None = None
    main: Main | None = None

    def joined(self, other: "Group") -> "Group":
        """Join two periods. They may share addresses, so that count is a lower bound."""
        larger, smaller = (self, other) if self.requests >= other.requests else (other, self)
        return replace(
            larger.plus(smaller),
            time=max(self.time, other.time),
            addresses=max(self.addresses or 0, other.addresses or 0) or None,
        )


class Reason(Struct):
    text: str
    traffic_class: int
    requests: int


class SessionRow(Cost):
    """The selected part of a session, under its latest verdict."""

    id: str
    host: str | None
    client: str | None
    agent: str | None
    start: int
    time: int
    views: int | None  # of pages
    final: bool
    traffic_class: int
    kind: str | None
    actor: str | None
    reasons: tuple[str, ...] | None


def span(selected: Selected) -> tuple[int, int] | None:
    """Give the first second of the selected traffic, or of its minute, and the one after it.

    A few requests that lie far from all the others are left out, since their dates must be wrong.
    """
    query = f"""
        SELECT min(time), max(time) + 1, sum(requests) FROM {selected.rows("by_minute")}
        GROUP BY time // {DAY} ORDER BY 1"""
    days = selected.db.execute(query).fetchall()
    runs: list[tuple[int, int, int]] = []
    for first, end, requests in days:
        if runs and first - runs[-1][1] < STRAY_SECONDS:
            first, _, earlier = runs.pop()
            requests += earlier
        runs.append((first, end, requests))
    least = STRAY_SHARE * max((requests for *_, requests in runs), default=0)
    kept = [run for run in runs if run[2] >= least]
    return (kept[0][0], kept[-1][1]) if kept else None


def expired_until(selected: Selected, now: int) -> int | None:
    """Before this time, some of the period's traffic is left only as hourly totals."""
    query = f"SELECT max(time) + {HOUR} FROM stored_totals WHERE time <= {now:d}"
    [(until,)] = selected.db.execute(query).fetchall()
    return until if until and until > selected.selection.start else None


def sites(selected: Selected, most: int) -> list[str]:
    """Name the busiest sites."""
    query = f"""
        SELECT host FROM {selected.rows("by_minute")} WHERE host != ''
        GROUP BY 1 ORDER BY sum(requests) DESC, 1 LIMIT {most}"""
    return [host for (host,) in selected.db.execute(query).fetchall()]


def class_totals(selected: Selected) -> list[ClassTotal]:
    """Give each traffic class's total, and last that of what is not judged yet."""
    db, is_narrow = selected.db, selected.selection.is_narrow
    query = f"""
        SELECT traffic_class, {SUMS}, coalesce(sum(sessions), 0)
            + count(DISTINCT id) FILTER (id != '' AND ({is_narrow} OR NOT final)) AS sessions
        FROM {selected.rows("by_minute")} GROUP BY 1"""
    totals = [ClassTotal() for _ in range(UNJUDGED + 1)]
    for row in records(db, query):
        totals[row["traffic_class"]] = convert(row, ClassTotal)
    # A summary does not tell its closed sessions apart, but each has one final verdict.
    closed = f"""
        SELECT traffic_class, count(*) FROM ({judgements("stored_verdicts")})
        WHERE {not is_narrow} AND final AND requests > 0 AND {selected.during(first="start")}
            AND {selected.matching("who", *BROAD)} GROUP BY 1"""
    for traffic_class, sessions in db.execute(closed).fetchall():
        totals[traffic_class].sessions += sessions
    return totals


def over_time(selected: Selected, origin: int, step: int) -> list[tuple[int, int, int, int]]:
    """Give the number of each step since `origin`, a traffic class, its requests and its bytes."""
    query = f"""
        SELECT (time - {origin:d}) // {step:d}, traffic_class, sum(requests), sum(size)
        FROM {selected.rows("by_minute")} GROUP BY 1, 2"""
    return selected.db.execute(query).fetchall()


def costliest(
    selected: Selected, dimension: str, most: int, also: Iterable[str] = (), containing: str = ""
) -> list[Group]:
    """Give the `most` groups with the most requests, those that stand out otherwise, and `also`."""
    db, summary = selected.db, DIMENSIONS[dimension]
    rows, details = selected.rows(summary), _details_of(dimension)
    # Choosing is the slow part, so it sums as little as it can. The hash only breaks ties.
    counts = {"requests": most} | dict.fromkeys(OTHER_COSTS, most // 5)
    sums = (f"sum({cost}::DOUBLE) AS {cost}" for cost in counts)
    tops = (
        f"max_by(name, {cost} * (1 + hash(name) / 1e29), {count}) FILTER ({cost} > 0)"
        for cost, count in counts.items()
        if count
    )
    has_text = f"contains({_WORDS.format('name')}, {_WORDS.format('$2')})"
    wanted = has_text if containing else "name IS NOT NULL"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT DISTINCT unnest(flatten([from_json($1, '["TEXT"]'), {", ".join(tops)}])) AS name
        FROM (SELECT {dimension} AS name, {", ".join(sums)} FROM {rows} WHERE {wanted} GROUP BY 1)
        GROUP BY ()""",
        [json.encode(list(also)).decode(), *[containing] * bool(containing)],
    )
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE parts AS
        SELECT {dimension} AS name, {", ".join(["traffic_class, kind, actor", *details])}, {SUMS},
            max(time) AS time
        FROM {rows} WHERE name IN (SELECT name FROM chosen) GROUP BY ALL""")
    query = f"""
        SELECT name, {SUMS}, max(time) AS time,
            sum(if(traffic_class IN {ROBOTS}, parts.requests, 0)) AS robots
        FROM parts GROUP BY name ORDER BY 2 DESC, name"""
    groups = {row["name"]: convert(row, Group) for row in records(db, query)}
    if not groups:
        return []
    for name, main in _mains(db, details).items():
        groups[name].main = main
    if dimension in _CROWDS:
        query = f"""
            SELECT {dimension}, count(DISTINCT hash(client)) FROM {selected.rows("by_client")}
            WHERE {dimension} IN (SELECT name FROM chosen) AND client != '-' GROUP BY 1"""
        for name, addresses in db.execute(query).fetchall():
            groups[name].addresses = addresses
    return list(groups.values())


def largest_of_actors(
    selected: Selected, dimension: str, actors: Sequence[str], most: int
) -> dict[str, list[Group]]:
    """Give each actor's `most` groups with the most requests."""
    query = f"""
        SELECT actor, {dimension} AS name, {SUMS} FROM {selected.rows(DIMENSIONS[dimension])}
        WHERE name IS NOT NULL AND actor IN (SELECT unnest(from_json(?, '["TEXT"]'))) GROUP BY 1, 2
        QUALIFY row_number() OVER (PARTITION BY actor ORDER BY sum(requests) DESC, name) <= {most}
        ORDER BY requests DESC, name"""
    found: dict[str, list[Group]] = {actor: [] for actor in actors}
    for row in records(selected.db, query, json.encode(actors).decode()):
        found[row["actor"]].append(convert(row, Group))
    return found


def reasons(selected: Selected, most: int) -> list[Reason]:
    """Give the reasons that the most requests were judged for."""
    query = f"""
        SELECT arg_max(text, (requests, text)) AS text, traffic_class, sum(requests) AS requests
        FROM (
            SELECT unnest(from_json(reasons, '["TEXT"]')) AS text, traffic_class,
                sum(requests) AS requests
            FROM {selected.rows("by_reason")} GROUP BY reasons, traffic_class) AS given
        GROUP BY {_SHAPE.format("given.text")}, 2 HAVING sum(requests) > 0
        ORDER BY 3 DESC, 1 LIMIT {most}"""
    return convert(records(selected.db, query), list[Reason])


def latest_sessions(selected: Selected, most: int) -> list[SessionRow]:
    """Give the sessions that were heard from last. The selection must have sessions."""
    shared = "host", "client", "agent", "final", "traffic_class", "kind", "actor", "reasons"
    query = f"""
        SELECT id, min(start) AS start, max(time) AS time, {SUMS}, sum(views) AS views,
            {", ".join(f"any_value({name}) AS {name}" for name in shared)}
        FROM {selected.rows("by_client")} WHERE id != ''
        GROUP BY id ORDER BY 3 DESC, id LIMIT {most}"""
    return convert(list(map(_decoded, records(selected.db, query))), list[SessionRow])


def challenges(selected: Selected) -> tuple[int, int]:
    """Count the visitors who were challenged, and those who passed.

    A limit has a challenge's status, so a visitor counts if it passed or was never a sure robot.
    """
    rows = selected.rows("by_client")
    query = f"""
        SELECT count(*), count(*) FILTER (has_passed) FROM (
            SELECT client, bool_or(challenge = 'passed') AS has_passed FROM {rows}
            WHERE challenge IS NOT NULL GROUP BY client, agent)
        WHERE has_passed OR client NOT IN (
            SELECT client FROM {rows} WHERE is_sure AND traffic_class IN {ROBOTS})"""
    [(challenged, passed)] = selected.db.execute(query).fetchall()
    return challenged, passed


def _details_of(dimension: str) -> list[str]:
    """Name what may be typical of such a group. An owner's or an agent's addresses are too many."""
    keys = SUMMARIES[DIMENSIONS[dimension]].keys
    details = _OF_VERDICT + (_OF_CLIENT if dimension in ("client", "network") else ())
    return [name for name in details if name in keys]


def _mains(db: Connection, details: list[str]) -> dict[str, Main]:
    """Describe each group in `parts` by most of its requests."""
    db.execute("""
        CREATE OR REPLACE TEMP TABLE shares AS
        FROM (
            SELECT *, sum(requests) OVER (PARTITION BY name, traffic_class, actor) AS whole
            FROM parts)
        QUALIFY rank() OVER (PARTITION BY name ORDER BY whole DESC, traffic_class, actor) = 1""")
    query = "SELECT DISTINCT name, whole AS requests, traffic_class, kind, actor FROM shares"
    mains = {row["name"]: row for row in records(db, query)}
    for detail in details:
        query = f"""
            SELECT name, arg_max_null(value, (requests, value)) FROM (
                SELECT name, arg_max_null(value, (requests, value)) AS value,
                    sum(requests) AS requests
                FROM (SELECT name, {detail} AS value, sum(requests) AS requests FROM shares
                    GROUP BY 1, 2) AS exact
                GROUP BY name, {_SHAPE.format("exact.value") if detail == "reasons" else "value"})
            GROUP BY name"""
        for name, value in db.execute(query).fetchall():
            mains[name][detail] = value
    return {name: convert(_decoded(row), Main) for name, row in mains.items()}


def _decoded(row: dict[str, Any]) -> dict[str, Any]:
    return row | {name: json.decode(row[name]) for name in _JSON if row.get(name)}
