"""Running a user's SQL on the archive, so that it can read the archive and do nothing else.

There are two guards. DuckDB's settings close every other folder and all extensions, but a folder
that may be read may also be written. So the statement must be made only of parts that read. Its
type does not tell: `WITH x AS (COPY ...) SELECT 1` is a SELECT, and some table functions run SQL.
"""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from footfall.models.errors import FootfallError
from footfall.streams.archive.engine import Connection
from footfall.streams.archive.reader import ArchiveReader

# Only so many rows are in Python's memory at a time.
BATCH_ROWS = 1000
TABLE_FUNCTIONS = "generate_series", "json_each", "json_tree", "range", "unnest"

_READING_NODES = "SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"
# Every part of the statement's syntax tree. A statement that is no SELECT gives one, an error.
_PARTS = """
SELECT coalesce(value ->> 'type', ''), value ->> '$.function.function_name', value ->> 'error'
FROM json_tree(json_serialize_sql($sql)) WHERE type = 'OBJECT'"""


class QueryError(FootfallError):
    """An error in the user's SQL. The message may have several lines."""


class Answer(NamedTuple):
    """A query's column names, and its rows in batches."""

    columns: list[str]
    batches: Iterator[list[tuple[Any, ...]]]


@contextmanager
def answer(archive: ArchiveReader, sql: str) -> Iterator[Answer]:
    """Run one SELECT. Its rows are computed as they are read."""
    import duckdb  # slow to import

    with archive.connect() as db:
        _confine(db, archive.folder)
        try:
            _check(db, sql)
            db.execute(sql)
            columns = [name for name, *_ in db.description]
            yield Answer(columns, iter(partial(db.fetchmany, BATCH_ROWS), []))
        except duckdb.Error as error:
            raise QueryError(str(error)) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            db.interrupt()  # or closing would wait for a query that nobody reads any more


def _confine(db: Connection, folder: Path) -> None:
    """Close all but this folder and DuckDB's temporary one, for good."""
    path = str(folder.absolute())
    # A file's name is checked twice: as the pattern that the views give, and as what that matches.
    db.execute("SET allowed_directories = $paths", {"paths": [glob.escape(path), path]})
    db.execute("SET enable_external_access = false")
    db.execute("SET TimeZone = 'UTC'")  # so that `now()` compares rightly with the archive's times
    db.execute("SET lock_configuration = true")


def _check(db: Connection, sql: str) -> None:
    if not sql.isascii() and sql.encode(errors="replace").decode() != sql:
        raise QueryError("it is not UTF-8")
    if (count := len(db.extract_statements(sql))) != 1:
        raise QueryError(f"give one statement, not {count}")
    for kind, function, error in db.execute(_PARTS, {"sql": sql}).fetchall():
        if error == "true" or (kind.endswith("_NODE") and kind not in _READING_NODES):
            raise QueryError("only a plain SELECT is run, since the archive is read-only")
        if kind == "TABLE_FUNCTION" and function not in TABLE_FUNCTIONS:
            raise QueryError(
                f"{function}() is not run, since only the archive may be read; "
                f"the table functions are {', '.join(TABLE_FUNCTIONS)}"
            )
