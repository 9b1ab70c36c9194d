"""`footfall models`"""

from datetime import datetime
from pathlib import Path

import click
from msgspec import Struct

from footfall.models.records import utc
from footfall.streams.model_store import ModelSource, Versions, save_model
from footfall.streams.state.directory import read_state
from footfall.streams.state.store import Store
from footfall.tools.options import FILE, json_option, state_option
from footfall.tools.terminal import echo_json, table, tell, warn


class _Listed(Struct):
    version: str
    adopted: datetime | None
    source: ModelSource
    current: bool

    def cells(self) -> list[str]:
        adopted = f"{self.adopted:%Y-%m-%d %H:%M}" if self.adopted else "-"
        return [self.version, adopted, self.source, "in use" if self.current else ""]


@click.command()
@state_option
@click.option(
    "--export", type=(str, FILE), metavar="VERSION FILE", help="Write one model to a file instead."
)
@json_option
def models(state: Path, export: tuple[str, Path] | None, as_json: bool) -> None:
    """List the robot models that a state keeps, the newest first.

    To keep using one, or roll back to it, run with --set robots.pin=VERSION.
    """
    versions = Versions(Store(read_state(state, "training-0")))
    if export:
        version, path = export
        save_model(versions.find(version)[0], path)
        tell(f"Wrote model {version} to {path}")
        return
    listed = [
        _Listed(each.version, utc(each.time) if each.time else None, each.source, current=not age)
        for age, each in enumerate(reversed(versions.adoptions))
    ]
    if as_json:
        echo_json(listed)
    elif listed:
        heading = ["version", "adopted (log time, UTC)", "source", ""]
        click.echo(table([heading, *(each.cells() for each in listed)], "<<<<"))
    else:
        warn(f"{state} lists no model yet; its next run will add the one in use")
