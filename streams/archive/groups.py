"""Grouping the selected traffic by actor, address, path and so on, to find who costs the most."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, convert, json
from msgspec.structs import replace

from footfall.streams.archive.engine import SUMS, records
from footfall.streams.archive.selection import BROAD, ROBOTS, Selected
from footfall.streams.archive.statistics import REASON_PATTERN, Cost, decoded
from footfall.streams.archive.tables import SUMMARIES

# What traffic can be grouped by, and the smallest summary that has it.
DIMENSIONS = dict.fromkeys(BROAD, "by_reason") | {"path": "by_path"}
DIMENSIONS |= dict.fromkeys(("owner", "network", "client", "agent"), "by_client")
# Beside the groups with the most requests, a fifth as many are chosen by each of these.
OTHER_COSTS = "size", "errors", "upstream_seconds", "request_seconds"

_OF_VERDICT, _OF_CLIENT = ("identity", "reasons", "campaign"), ("agent", "owner", "network")
_WITH_ADDRESSES = "actor", "owner", "network", "agent"
# A name as it is searched: the page writes a kind's underscores as spaces.
_WORDS = "replace(lower({}), '_', ' ')"


class Majority(Struct):
    """Who made most of a group's requests, and what most of those have in common."""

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
    robots: int = 0  # requests by robots
    time: int = 0  # of the last request
    addresses: int | None = None
    main: Majority | None = None

    def joined(self, other: "Group") -> "Group":
        """Add another period's group. They may share addresses, so that count is a lower bound."""
        larger, smaller = (self, other) if self.requests >= other.requests else (other, self)
        return replace(
            larger.plus(smaller),
            time=max(self.time, other.time),
            addresses=max(self.addresses or 0, other.addresses or 0) or None,
        )


def costliest(
    selected: Selected, dimension: str, most: int, also: Iterable[str] = (), containing: str = ""
) -> list[Group]:
    """Find the `most` busiest groups, those that lead in other costs, and those named in `also`."""
    rows, details = selected.rows(DIMENSIONS[dimension]), _details_of(dimension)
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
    selected.fetch(
        f"""CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT DISTINCT unnest(flatten([from_json($1, '["TEXT"]'), {", ".join(tops)}])) AS name
        FROM (SELECT {dimension} AS name, {", ".join(sums)} FROM {rows} WHERE {wanted} GROUP BY 1)
        GROUP BY ()""",
        json.encode(list(also)).decode(),
        *[containing] * bool(containing),
    )
    selected.fetch(f"""
        CREATE OR REPLACE TEMP TABLE parts AS
        SELECT {dimension} AS name, {", ".join(["traffic_class, kind, actor", *details])}, {SUMS},
            max(time) AS time
        FROM {rows} WHERE name IN (SELECT name FROM chosen) GROUP BY ALL""")
    query = f"""
        SELECT name, {SUMS}, max(time) AS time,
            sum(if(traffic_class IN {ROBOTS}, parts.requests, 0)) AS robots
        FROM parts GROUP BY name ORDER BY 2 DESC, name"""
    groups = {row["name"]: convert(row, Group) for row in records(selected.db, query)}
    if not groups:
        return []
    for name, main in _majorities(selected, details).items():
        groups[name].main = main
    if dimension in _WITH_ADDRESSES:
        query = f"""
            SELECT {dimension}, count(DISTINCT hash(client)) FROM {selected.rows("by_client")}
            WHERE {dimension} IN (SELECT name FROM chosen) AND client != '-' GROUP BY 1"""
        for name, addresses in selected.fetch(query):
            groups[name].addresses = addresses
    return list(groups.values())


def largest_of_actors(
    selected: Selected, dimension: str, actors: Sequence[str], most: int
) -> dict[str, list[Group]]:
    """Find each actor's `most` busiest groups."""
    query = f"""
        SELECT actor, {dimension} AS name, {SUMS} FROM {selected.rows(DIMENSIONS[dimension])}
        WHERE name IS NOT NULL AND actor IN (SELECT unnest(from_json(?, '["TEXT"]'))) GROUP BY 1, 2
        QUALIFY row_number() OVER (PARTITION BY actor ORDER BY sum(requests) DESC, name) <= {most}
        ORDER BY requests DESC, name"""
    found: dict[str, list[Group]] = {actor: [] for actor in actors}
    for row in records(selected.db, query, json.encode(actors).decode()):
        found[row["actor"]].append(convert(row, Group))
    return found


def _details_of(dimension: str) -> list[str]:
    """Name what may be typical of such a group. An owner's or an agent's addresses are too many."""
    keys = SUMMARIES[DIMENSIONS[dimension]].keys
    details = _OF_VERDICT + (_OF_CLIENT if dimension in ("client", "network") else ())
    return [name for name in details if name in keys]


def _majorities(selected: Selected, details: list[str]) -> dict[str, Majority]:
    """Describe each group in `parts` by most of its requests."""
    selected.fetch("""
        CREATE OR REPLACE TEMP TABLE shares AS
        FROM (
            SELECT *, sum(requests) OVER (PARTITION BY name, traffic_class, actor) AS whole
            FROM parts)
        QUALIFY rank() OVER (PARTITION BY name ORDER BY whole DESC, traffic_class, actor) = 1""")
    query = "SELECT DISTINCT name, whole AS requests, traffic_class, kind, actor FROM shares"
    majorities = {row["name"]: row for row in records(selected.db, query)}
    for detail in details:
        alike = REASON_PATTERN.format("exact.value") if detail == "reasons" else "value"
        query = f"""
            SELECT name, arg_max_null(value, (requests, value)) FROM (
                SELECT name, arg_max_null(value, (requests, value)) AS value,
                    sum(requests) AS requests
                FROM (SELECT name, {detail} AS value, sum(requests) AS requests FROM shares
                    GROUP BY 1, 2) AS exact
                GROUP BY name, {alike})
            GROUP BY name"""
        for name, value in selected.fetch(query):
            majorities[name][detail] = value
    return {name: convert(decoded(row), Majority) for name, row in majorities.items()}
