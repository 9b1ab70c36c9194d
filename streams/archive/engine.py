"""The query engine: DuckDB with views over the archive, and writing Parquet files with it."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec.structs import replace

from footfall.models.columns import Column
from footfall.models.request import LARGEST_SUM
from footfall.models.robots.behaviour import REFUSALS
from footfall.streams.archive.manifest import File
from footfall.streams.archive.tables import COSTS, SCHEMAS
from footfall.streams.state.database import StateError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Connection: TypeAlias = "DuckDBPyConnection"
Record = dict[str, Any]

# A query's memory, beyond which it spills to temporary files. Not all can, so `fetch` allows more.
MEGABYTES, MOST_MEGABYTES = 256, 4096
THREADS = 2

# The kind and name that a verdict is reported under. A scanner's claimed name is dropped as false.
ROBOT_NAMES = """
    if(verdict = 'robot', if(identity = 'impostor', identity, coalesce(kind, 'other')), NULL)
        AS robot_kind,
    if(verdict != 'robot' OR robot_kind = 'scanner' AND is_sure AND identity IS NOT NULL, '',
        coalesce(actor, '')) AS robot_name"""
# These build on the view `stored_TABLE` that each table has.
_VIEWS = f"""
-- Where each merged session ended up, after any chain of merges.
CREATE VIEW merged AS
WITH RECURSIVE chain(session, target) AS (
    SELECT session, "into" FROM stored_merges
    UNION SELECT chain.session, m."into" FROM chain JOIN stored_merges m ON m.session = target)
SELECT session, min(target) AS target FROM chain
WHERE target NOT IN (SELECT session FROM stored_merges) GROUP BY session;

-- Each session's latest verdict.
CREATE VIEW verdicts AS
SELECT *, {ROBOT_NAMES} FROM stored_verdicts
SEMI JOIN (SELECT session, max(rank) AS rank FROM stored_verdicts GROUP BY session)
    USING (session, rank)
ANTI JOIN merged USING (session);

-- Requests and carried costs alike. Their sessions may have been merged since.
CREATE VIEW costs AS
SELECT * EXCLUDE (user_agent), user_agent AS agent, 1 AS requests, (status >= 500)::INT AS errors,
    (status IN {REFUSALS})::INT AS refused
FROM stored_requests
UNION ALL BY NAME
FROM stored_carried LEFT JOIN (
    SELECT DISTINCT ON (session) session, host, client, network, owner, user_agent AS agent
    FROM stored_verdicts SEMI JOIN stored_carried USING (session)) USING (session);
"""
# Adds up each column of COSTS. The largest sum that can be stored is far beyond any real one.
SUMS = ", ".join(
    f"least(coalesce(sum({name}), 0), {LARGEST_SUM})::{kind} AS {name}"
    for name, kind in COSTS.items()
)


@contextmanager
def connect(
    folder: Path, files: Sequence[File], tables: Mapping[str, Mapping[str, Column]]
) -> Iterator[Connection]:
    """Open an in-memory database whose views cover `files` and the in-memory `tables`."""
    import duckdb  # takes 0.15 s, which most commands can do without

    config: Record = {
        "threads": THREADS,
        "memory_limit": f"{MEGABYTES}MB",
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    try:
        with (
            TemporaryDirectory(prefix="footfall-") as scratch,
            closing(duckdb.connect(config=config | {"temp_directory": scratch})) as db,
        ):
            db.execute("SET enable_progress_bar = false")
            for table in SCHEMAS:
                parts = [scan(folder, own)] if (own := of_table(table, files)) else []
                if table in tables:
                    db.register(f"new_{table}", tables[table])
                    parts.append(f"SELECT {typed(table)} FROM new_{table}")
                query = " UNION ALL ".join(parts) or f"SELECT {typed(table, 'NULL')} WHERE false"
                db.execute(f"CREATE VIEW stored_{table} AS {query}")
            db.execute(_VIEWS)
            yield db
    except duckdb.Error as error:
        raise StateError(folder, error) from None


def fetch(db: Connection, query: str, *parameters: object) -> list[Any]:
    """Run a statement, and return its rows. If memory runs out, double it and start again."""
    import duckdb

    megabytes = MEGABYTES
    while True:
        try:
            return db.execute(query, parameters).fetchall()
        except duckdb.OutOfMemoryException:
            if (megabytes := 2 * megabytes) > MOST_MEGABYTES:
                raise
            db.execute(f"SET memory_limit = '{megabytes}MB'")


def records(db: Connection, query: str, *parameters: object) -> list[Record]:
    """Run a query, and return each row as a dict."""
    rows = fetch(db, query, *parameters)
    names = [column[0] for column in db.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def write_tables(
    db: Connection,
    folder: Path,
    batch: int,
    queries: Mapping[str, str],
    covers: tuple[int, ...] = (),
) -> list[File]:
    """Write each table's query to a durable file, and return the files that have rows."""
    files = []
    for table, query in queries.items():
        path = folder.absolute() / f"{table}-{batch:08}-{token_hex(4)}.parquet"
        fetch(
            db,
            f"COPY (SELECT {typed(table)} FROM ({query})) TO {quoted(str(path))} "
            "(COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE_BYTES '32MB')",
        )
        file = File(path.name, table, batch, 0, path.stat().st_size, 0, 0, covers)
        measures = f"SELECT count(*), min(time), max(time) {scan(folder, [file])}"
        [(rows, first, last)] = fetch(db, measures)
        if rows:
            sync(path)
            files.append(replace(file, rows=rows, first=first, last=last))
        else:
            path.unlink()
    sync(folder)
    return files


def sync(path: Path) -> None:
    """Flush a file or a folder to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        raise StateError(path.parent, error) from None
    finally:
        os.close(descriptor)


def of_table(table: str, files: Iterable[File]) -> list[File]:
    """Pick one table's files."""
    return [file for file in files if file.table == table]


def scan(folder: Path, files: Iterable[File]) -> str:
    """Write the query that reads these files of one table."""
    paths = ", ".join(quoted(glob.escape(str(folder.absolute() / file.name))) for file in files)
    return f"FROM read_parquet([{paths}], hive_partitioning = false)"


def typed(table: str, value: str = "") -> str:
    """Write the select list that gives a table's columns their order and their types."""
    columns = {f'"{name}"': kind.replace("JSON", "TEXT") for name, kind in SCHEMAS[table].items()}
    return ", ".join(f"{value or name}::{kind} AS {name}" for name, kind in columns.items())


def quoted(text: str) -> str:
    """Write an SQL string literal, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
