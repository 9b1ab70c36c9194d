"""`footfall backup`"""

from pathlib import Path

import click

from footfall.streams.state.backup import back_up
from footfall.tools.options import DIRECTORY


@click.command()
@click.option("--state", type=DIRECTORY, required=True, help="The directory to copy.")
@click.argument("destination", type=DIRECTORY)
def backup(state: Path, destination: Path) -> None:
    """Copy a state directory, even while it is in use.

    DESTINATION must be new or empty. It becomes a state directory itself, as of the last
    checkpoint. To restore it, copy it back with the same command.

    \b
      footfall backup --state state backups/monday
      footfall backup --state backups/monday state
    """
    back_up(state, destination)
    click.echo(f"Copied {state} to {destination}")
