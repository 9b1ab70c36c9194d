"""DuckDB, with views over the archive's files and rows."""

import glob
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias

from footfall.models.columns import Column
from footfall.models.robots.verdict import TrafficClass
from footfall.streams.archive.manifest import File
from footfall.streams.archive.tables import SCHEMAS
from footfall.streams.state.database import StateError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Connection: TypeAlias = "DuckDBPyConnection"

# A query that needs more goes on in temporary files.
MEMORY = "256MB"
THREADS = 2

# Each table is also a view, `stored_TABLE`.
_VIEWS = """
-- Where each merged session ended up, after any chain of merges.
CREATE VIEW merged AS
WITH RECURSIVE chain(session, target) AS (
    SELECT session, "into" FROM stored_merges
    UNION SELECT chain.session, m."into" FROM chain JOIN stored_merges m ON m.session = target)
SELECT session, min(target) AS target FROM chain
WHERE target NOT IN (SELECT session FROM stored_merges) GROUP BY session;

-- Each session's latest verdict. Those that probe borrow many names, and none is theirs.
CREATE VIEW verdicts AS
SELECT *,
    if(verdict = 'robot', if(identity = 'impostor', identity, coalesce(kind, 'other')), NULL)
        AS robot_kind,
    if(verdict != 'robot' OR robot_kind = 'scanner' AND is_sure, '', coalesce(actor, ''))
        AS robot_name
FROM stored_verdicts
SEMI JOIN (SELECT session, max(rank) AS rank FROM stored_verdicts GROUP BY session)
    USING (session, rank)
ANTI JOIN merged USING (session);

-- Requests and carried costs alike.
CREATE VIEW costs AS
SELECT c.* REPLACE (coalesce(target, c.session) AS session) FROM (
    SELECT time, session, path, 1 AS requests, size, (status >= 500)::INT AS errors,
        coalesce(upstream_seconds, 0) AS upstream_seconds FROM stored_requests
    UNION ALL BY NAME FROM stored_carried) c
LEFT JOIN merged USING (session);
"""
# The class of a row of `costs LEFT JOIN verdicts`. NULL means that it is not judged yet.
TRAFFIC_CLASS = f"if(session = '', {TrafficClass.UNATTRIBUTABLE:d}, traffic_class)"


@contextmanager
def connect(
    folder: Path, files: Sequence[File], tables: Mapping[str, Mapping[str, Column]]
) -> Iterator[Connection]:
    """Open a database in memory, whose views join these files and these columns."""
    import duckdb  # takes 0.15 s, which most commands can do without

    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": THREADS,
        "memory_limit": MEMORY,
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


def of_table(table: str, files: Iterable[File]) -> list[File]:
    return [file for file in files if file.table == table]


def scan(folder: Path, files: Iterable[File]) -> str:
    """The query that reads these files of one table."""
    paths = ", ".join(quoted(glob.escape(str(folder.absolute() / file.name))) for file in files)
    return f"FROM read_parquet([{paths}], hive_partitioning = false)"


def typed(table: str, value: str = "") -> str:
    """The select list that gives a table's columns their order and their types."""
    columns = {f'"{name}"': kind.replace("JSON", "TEXT") for name, kind in SCHEMAS[table].items()}
    return ", ".join(f"{value or name}::{kind} AS {name}" for name, kind in columns.items())


def quoted(path: str) -> str:
    """Write a path in SQL, for the statements that take no parameters."""
    return "'" + path.replace("'", "''") + "'"
