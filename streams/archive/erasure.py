"""Erasing a client from the archive's files."""

import re
from collections.abc import Sequence
from pathlib import Path

from footfall.models.columns import objects
from footfall.models.erasure import FORGOTTEN, Trace
from footfall.streams.archive.engine import Connection, fetch, of_table, quoted, scan
from footfall.streams.archive.manifest import File

# What is counted, in the words of the command's answer.
REQUESTS, SESSIONS, OTHERS = "archived requests", "archived sessions", "other archived rows"

_NAME = re.compile(r'"name":"([^"]+)"')
_IS_OWN = "(session IN (FROM own_ids) OR split_part(session, '-', 1) IN (FROM own_ids))"


def rewrites_without(
    db: Connection, folder: Path, files: Sequence[File], trace: Trace
) -> dict[File, str]:
    """Map each file that holds the client to the query for its replacement.

    Summaries are left out: one holds a client only if its requests do, and goes with them.
    """
    rewrites, sessions = dict[File, str](), set[str]()
    for file in of_table("requests", files) + of_table("verdicts", files):
        rows = scan(folder, [file])
        clients = (client for [client] in fetch(db, f"SELECT DISTINCT client {rows}"))
        if names := ", ".join(map(quoted, filter(trace.is_named, clients))):
            query = f"SELECT session, count(*) {rows} WHERE client IN ({names}) GROUP BY 1"
            counts = dict(fetch(db, query))
            sessions.update(counts)
            trace.count(REQUESTS, sum(counts.values()) * (file.table == "requests"))
            rewrites[file] = f"{rows} WHERE client NOT IN ({names})"
    trace.learn(sessions)
    trace.count(SESSIONS, len(sessions))

    if ids := (sessions | trace.visitors) - {""}:
        db.register("own_ids", {"id": objects(ids)})
        for file in (each for each in files if each.table in ("pages", "merges", "carried")):
            rows = scan(folder, [file])
            [(count,)] = fetch(db, f"SELECT count(*) {rows} WHERE {_IS_OWN}")
            if count:
                trace.count(OTHERS, count)
                rewrites[file] = f"{rows} WHERE NOT {_IS_OWN}"
    for file in of_table("alerts", files):
        if query := _alerts_without(db, scan(folder, [file]), trace):
            rewrites[file] = query
    return rewrites


def _alerts_without(db: Connection, rows: str, trace: Trace) -> str:
    """Write the query that hides the client in alerts. A host name counts as its own network."""
    query = f"SELECT concat(top->'networks', leader->'networks') {rows}"
    lists = [_NAME.findall(text) for [text] in fetch(db, query)]
    own = [list(filter(trace.is_named, names)) for names in lists]
    trace.count(OTHERS, sum(map(bool, own)))
    columns = {"top": "top", "leader": "leader"}
    for name in {name for names in own for name in names}:
        old, new = (quoted(f'"name":"{each}"') for each in (name, FORGOTTEN))
        columns = {key: f"replace({value}, {old}, {new})" for key, value in columns.items()}
    replaced = ", ".join(f"{value} AS {key}" for key, value in columns.items())
    return f"SELECT * REPLACE ({replaced}) {rows}" if any(own) else ""
