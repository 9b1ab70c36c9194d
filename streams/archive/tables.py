"""The archive's tables: their columns, and how rows become columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import json, structs

from footfall.models.addresses import network_of
from footfall.models.columns import Column, Texts, objects
from footfall.models.robots.verdict import Verdict
from footfall.models.time import DAY, MINUTE
from footfall.streams.archive.rows import (
    AlertRow,
    CarriedCost,
    Merge,
    OutcomeRow,
    RequestRows,
    Row,
    SessionPages,
)


def _schema(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


# Times are seconds since 1970. A column of type JSON is stored as text.
SCHEMAS = {
    "requests": _schema(
        BIGINT="time size",
        TEXT="session client network owner user_agent host method path referer",
        SMALLINT="resource status",
        DOUBLE="upstream_seconds request_seconds",
    ),
    "verdicts": _schema(
        BIGINT="time start decided requests size pages distinct_pages rank",
        TEXT="session host client network owner user_agent verdict kind actor identity listed "
        "model",
        JSON="reasons campaign",
        SMALLINT="traffic_class",
        DOUBLE="score",
        BOOLEAN="final is_sure loaded_assets browsed",
        BLOB="features",
    ),
    "pages": _schema(BIGINT="time", TEXT="session", JSON="pages", BOOLEAN="pages_cut"),
    "merges": _schema(BIGINT="time", TEXT="session into"),
    "carried": _schema(
        BIGINT="time requests size errors", TEXT="session", DOUBLE="upstream_seconds"
    ),
    "outcomes": _schema(
        BIGINT="time clicks first listed prefetches prefetch_size hits hit_size", TEXT="host"
    ),
    "alerts": _schema(
        BIGINT="time start end",
        TEXT="id kind state unit",
        JSON="top leader",
        DOUBLE="value baseline",
    ),
    # What is left of expired alerts, with no address.
    "spikes": _schema(
        BIGINT="time start end", TEXT="id state unit leader leader_kind", DOUBLE="value baseline"
    ),
    # What is left of expired requests, by the hour, with no address.
    "totals": _schema(
        BIGINT="time requests size errors refused sessions",
        TEXT="robot_kind robot_name identity",
        JSON="reasons",
        SMALLINT="traffic_class",
        DOUBLE="upstream_seconds request_seconds",
    ),
}

SCHEMAS["old_outcomes"] = SCHEMAS["outcomes"]  # expired ones, by the hour

# What some requests cost. `errors` were answered 5xx, and `refused` were turned away.
COSTS = _schema(BIGINT="requests size errors refused", DOUBLE="upstream_seconds request_seconds")
# What a request takes from its session's latest verdict.
VERDICT_COLUMNS = _schema(
    SMALLINT="traffic_class",
    TEXT="kind actor identity",
    JSON="reasons campaign",
    BOOLEAN="is_sure is_reader",
)


class SummaryTable(NamedTuple):
    """A grouping in which requests are summed in advance. A row's `time` is its last request's.

    A row of a session that was still open has that `session` in place of the verdict's columns.
    """

    columns: str  # besides the site, the traffic class, the kind and the actor
    seconds: int = 0  # no row spans a multiple of it
    condition: str = "true"

    @property
    def keys(self) -> list[str]:
        return f"host traffic_class kind actor {self.columns}".split()


SUMMARIES = {
    "by_minute": SummaryTable("identity", MINUTE),
    "by_reason": SummaryTable("identity reasons campaign"),
    "by_client": SummaryTable(
        "client network owner agent identity reasons campaign challenge is_sure"
    ),
    "by_path": SummaryTable("path", DAY),
    "page_views": SummaryTable("visit path referer is_reader", 1, "is_reader OR NOT final"),
}
SCHEMAS |= {
    name: {key: VERDICT_COLUMNS.get(key, "TEXT") for key in ("session", *summary.keys)}
    | {"time": "BIGINT", **COSTS}
    for name, summary in SUMMARIES.items()
}

_TABLES: dict[type, str] = {
    Verdict: "verdicts",
    SessionPages: "pages",
    Merge: "merges",
    CarriedCost: "carried",
    OutcomeRow: "outcomes",
    AlertRow: "alerts",
}
_DTYPES = {"BIGINT": np.int64, "SMALLINT": np.int16, "DOUBLE": np.float64, "BOOLEAN": np.bool_}


def columns_by_table(rows: Iterable[Row], batch: int) -> dict[str, dict[str, Column]]:
    """Turn rows into the columns of their tables. `batch` numbers them in order of arrival."""
    by_type: defaultdict[type, list[Any]] = defaultdict(list)
    for row in rows:
        by_type[type(row)].append(row)
    tables = {}
    if requests := by_type.pop(RequestRows, None):
        columns = structs.asdict(joined := RequestRows.joined(requests))
        columns["network"] = joined.client.recode(network_of)
        tables["requests"] = {
            name: column.array() if isinstance(column, Texts) else column
            for name, column in columns.items()
        }
    for row_type, found in by_type.items():
        table, derived = _TABLES[row_type], {}
        if row_type is Verdict:
            found = _latest(found)
            derived["network"] = objects(network_of(each.client) for each in found)
            derived["rank"] = np.array([_rank(each) | batch for each in found], np.int64)
        elif row_type is AlertRow:
            found = [each.alert for each in found]
            for name in "time", "start", "end":
                times = (getattr(alert, name) or alert.time for alert in found)
                derived[name] = np.array([time.timestamp() for time in times], np.int64)
        tables[table] = {
            name: derived[name] if name in derived else _column(found, name, kind)
            for name, kind in SCHEMAS[table].items()
        }
    return tables


def _rank(verdict: Verdict) -> int:
    """Order a session's verdicts. The low 30 bits are left for the batch, which breaks ties."""
    return verdict.final << 62 | min(verdict.requests, 0xFFFF_FFFF) << 30


def _latest(verdicts: list[Verdict]) -> list[Verdict]:
    latest: dict[str, Verdict] = {}
    for verdict in verdicts:
        known = latest.get(verdict.session)
        if known is None or verdict.final > known.final or _rank(verdict) >= _rank(known):
            latest[verdict.session] = verdict
    return list(latest.values())


def _column(rows: Sequence[object], name: str, kind: str) -> Column:
    values = map(attrgetter(name), rows)
    if name in ("reasons", "campaign"):  # few distinct values, so encode each once
        return Texts.of(list(values)).map(lambda value: json.encode(value).decode(), object)
    if kind == "JSON":
        return objects(map(bytes.decode, map(json.encode, values)), len(rows))
    return np.fromiter(values, _DTYPES.get(kind, object), len(rows))
