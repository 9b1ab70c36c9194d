"""`footfall query`: read-only SQL on the archive."""

import signal
import sys
from pathlib import Path

import click

from footfall.models.errors import FootfallError
from footfall.streams.archive.reader import ArchiveReader
from footfall.streams.archive.user_sql import QueryError, answer
from footfall.streams.state.directory import FORMAT_FILE
from footfall.tools.options import json_option, state_option
from footfall.tools.query_output import aligned, csv_lines, json_list
from footfall.tools.terminal import printable, warn

TABLES = "The tables are requests, sessions and alerts; `DESCRIBE requests` lists one's columns."
# As a shell reports a program that Ctrl-C ended.
INTERRUPTED = 128 + signal.SIGINT


@click.command()
@click.argument("sql")
@state_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, even in a terminal.")
@json_option
def query(sql: str, state: Path, as_csv: bool, as_json: bool) -> None:
    """Ask the archive a question in SQL.

    SQL is one SELECT in DuckDB's dialect, on the tables requests, sessions and alerts. The answer
    is a table in a terminal, and CSV anywhere else. A running footfall is not disturbed.

    \b
      footfall query --state state "DESCRIBE requests"
      footfall query --state state "SELECT actor, sum(bytes) FROM requests GROUP BY actor"
    """
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    form = json_list if as_json else aligned if sys.stdout.isatty() and not as_csv else csv_lines
    try:
        with answer(_archive_in(state), sql) as (columns, batches):
            for text in form(columns, batches):
                click.echo(text, nl=False)
    except QueryError as error:
        lines = [*f"cannot run the SQL: {error}".splitlines(), TABLES]
        raise click.ClickException("\n".join(map(printable, lines))) from None
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _archive_in(state: Path) -> ArchiveReader:
    if archive := ArchiveReader.of_directory(state):
        if archive.has_gap:
            warn("this worker's archive lacks rows that Kafka had deleted before it read them")
        return archive
    if not (state / FORMAT_FILE).exists():
        raise FootfallError(f"{state} holds no state; make it with `footfall run --state`")
    raise FootfallError(
        f"{state} has no archive. A state of an earlier release begins one at its next run, and a "
        "worker keeps none with --no-copies"
    )
