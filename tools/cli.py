"""The `footfall` command."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any, cast

import click

from footfall.models.errors import FootfallError
from footfall.tools import commands
from footfall.tools.terminal import printable


class _Commands(click.Group):
    """The commands, each imported on demand from the module of its name in `commands/`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name}")
        return cast(click.Command, getattr(module, cmd_name))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (FootfallError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="footfall")
def main() -> None:
    """Sessions, next-page predictions and robot verdicts from nginx access logs.

    Start with `footfall run access.log --out out`.
    """
