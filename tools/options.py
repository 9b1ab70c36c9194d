"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from footfall.streams.settings import Settings, SettingsError, load_settings
from footfall.streams.sources.feed import Inputs

FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)

_LOADER = "footfall.load_settings"


def _check_addresses(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    for address in () if text is None else text.split(","):
        found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", address.strip())
        if not (found and 0 < int(found[1]) < 1 << 16):
            raise click.BadParameter(f"{address!r} is not HOST:PORT")
    return text


def _parse_syslog(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    host, _, port = (_check_addresses(context, option, text) or "").rpartition(":")
    return (host.strip("[]"), int(port)) if text else None


_LOG = click.Path(allow_dash=True, readable=False, path_type=Path)
logs_argument = click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=_LOG)
optional_logs_argument = click.argument("logs", metavar="[LOG]...", nargs=-1, type=_LOG)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_broker = partial(
    click.option,
    "--broker",
    envvar="FOOTFALL_BROKER",
    metavar="HOST:PORT",
    callback=_check_addresses,
    help="A Kafka broker, or several with commas between.",
)
broker_option, optional_broker_option = _broker(required=True), _broker()
state_option = click.option(
    "--state", type=DIRECTORY, required=True, help="The state directory of a run or a worker."
)
port_option = click.option(
    "--port", type=click.IntRange(1, 65535), help="Serve the dashboard, the API and /metrics here."
)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--config` and `--set`, and pass the result to the command as `settings`."""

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
        if log_format := arguments.pop("log_format", None):
            assignments += (f"input.format={log_format}",)
        load = partial(load_settings, config, os.environ, assignments)
        click.get_current_context().meta[_LOADER] = load
        try:
            settings = load()
        except SettingsError as error:
            raise click.UsageError(str(error)) from None
        command(settings=settings, **arguments)

    return configured


def settings_loader() -> Callable[[], Settings]:
    """Give a function that reads the running command's settings again."""
    load: Callable[[], Settings] = click.get_current_context().meta[_LOADER]
    return load


def with_log_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--format` to the options of `with_settings`."""
    return click.option(
        "--format",
        "log_format",
        metavar="TEXT",
        help="nginx's log_format or Apache's LogFormat, if it is not recognised.",
    )(with_settings(command))


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Add LOG..., `--follow` and `--syslog`, and pass them to the command as `inputs`."""

    @optional_logs_argument
    @click.option("--follow", is_flag=True, help="Keep reading as the logs grow and are rotated.")
    @click.option(
        "--syslog",
        metavar="HOST:PORT",
        callback=_parse_syslog,
        help="Receive nginx's syslog, over UDP.",
    )
    @wraps(command)
    def supplied(logs: tuple[Path, ...], follow: bool, syslog: Any, **arguments: Any) -> None:
        if not (logs or syslog):
            raise click.UsageError("give a LOG, - for standard input, or --syslog")
        inputs = Inputs(logs, follow, syslog)
        inputs.check()
        command(inputs=inputs, **arguments)

    return supplied
