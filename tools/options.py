"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from footfall.streams.settings import SettingsError, load_settings

FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)


def _addresses(_: click.Context, __: click.Parameter, text: str) -> str:
    for address in text.split(","):
        if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}", address.strip()):
            raise click.BadParameter(f"{address!r} is not HOST:PORT")
    return text


logs_argument = click.argument(
    "logs",
    metavar="LOG...",
    nargs=-1,
    required=True,
    type=click.Path(allow_dash=True, readable=False, path_type=Path),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
broker_option = click.option(
    "--broker",
    required=True,
    envvar="FOOTFALL_BROKER",
    metavar="HOST:PORT",
    callback=_addresses,
    help="A Kafka broker, or several with commas between.",
)
port_option = click.option(
    "--port", type=click.IntRange(1, 65535), help="Serve /metrics, /healthz and /readyz here."
)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--config` and `--set`, and pass the command what they come to as `settings`."""

    @click.option("--config", type=FILE, envvar="FOOTFALL_CONFIG", help="A TOML file of settings.")
    @click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, such as sessions.timeout=900. May be repeated.",
    )
    @wraps(command)
    def configured(config: Path | None, assignments: tuple[str, ...], **arguments: Any) -> None:
        try:
            settings = load_settings(config, os.environ, assignments)
        except SettingsError as error:
            raise click.UsageError(str(error)) from None
        command(settings=settings, **arguments)

    return configured
