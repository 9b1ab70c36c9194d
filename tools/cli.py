"""The `footfall` command."""

from typing import Any

import click

from footfall.models.errors import FootfallError
from footfall.tools.commands.evaluate import evaluate
from footfall.tools.commands.explain import explain
from footfall.tools.commands.export import export
from footfall.tools.commands.generate import generate
from footfall.tools.commands.links import links
from footfall.tools.commands.models import models
from footfall.tools.commands.parse import parse
from footfall.tools.commands.rules import rules
from footfall.tools.commands.run import run
from footfall.tools.commands.send import send
from footfall.tools.commands.simulate import simulate
from footfall.tools.commands.train import train
from footfall.tools.commands.worker import worker
from footfall.tools.terminal import printable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (FootfallError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(
    cls=_Commands,
    commands=[
        run,
        worker,
        send,
        parse,
        rules,
        links,
        simulate,
        explain,
        models,
        train,
        evaluate,
        export,
        generate,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="footfall")
def main() -> None:
    """Sessions, next-page predictions and robot verdicts from nginx access logs.

    Start with `footfall run access.log --out out`.
    """
