"""`footfall evaluate`: how well the product does on a user's own logs."""

from pathlib import Path

import click

from footfall.models.robots.training import MIN_CLIENTS
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import STANDARD_INPUT, Inputs
from footfall.tools.commands.train import DEFAULT_SAMPLE
from footfall.tools.evaluation.tables import markdown
from footfall.tools.memory import spare_the_collector
from footfall.tools.options import json_option, logs_argument, with_log_settings
from footfall.tools.terminal import echo_json, printable

PARTS = ("paper", "ours", "masked")
# As many runs as the paper averages.
DEFAULT_SEEDS = 10

_HEADINGS = {
    "paper": "The paper's protocol, which is leaky: robots.txt is an input and makes the label",
    "ours": "Our protocol: the model sees neither the user agent nor robots.txt",
    "starts": "The masked test: the model that each log starts from",
    "masked": "The masked test: declared robots in a browser's name, and evident humans",
    "verdicts": "The masked test: final verdicts by group; the last two groups have no label",
    "delays": "The masked test: requests and seconds until a first verdict",
}
_RULE_LABELLED = (
    "Sessions are rule-labelled. Evident humans are the easiest people to recognise, and some of "
    "them are headless browsers."
)
_NO_LIGHTGBM = "LightGBM is not installed, so its rows are left out; install lightgbm for them."


@click.group()
def evaluate() -> None:
    """Measure footfall on your own logs."""


@evaluate.command(context_settings={"show_default": True})
@logs_argument
@click.option(
    "--only", type=click.Choice(PARTS), multiple=True, help="Run this part alone. May be repeated."
)
@click.option(
    "--mask",
    metavar="LOG",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Give the masked test this LOG alone; the others only train. May be repeated.",
)
@click.option(
    "--seeds", type=click.IntRange(1), default=DEFAULT_SEEDS, help="Splits to compare models on."
)
@click.option(
    "--sample",
    type=click.IntRange(4 * MIN_CLIENTS),
    default=DEFAULT_SAMPLE,
    help="The most examples taken from each log, half of each class.",
)
@json_option
@with_log_settings
def robots(
    logs: tuple[Path, ...],
    only: tuple[str, ...],
    mask: tuple[Path, ...],
    seeds: int,
    sample: int,
    as_json: bool,
    settings: Settings,
) -> None:
    """Compare robot models, and count the known robots that are caught in disguise.

    Each LOG is a site of its own: a file, or a folder of them. With several, each takes the masked
    test from a model trained on the others; one alone starts from the shipped model or
    robots.model.
    """
    # Only now, since the scorer loads its own list of crawlers.
    from footfall.tools.evaluation.comparison import has_lightgbm
    from footfall.tools.evaluation.robots import RobotEvaluation, Tables

    _check(logs, mask)
    spare_the_collector()
    parts = only or PARTS
    evaluation = RobotEvaluation(logs, settings, sample, _say)
    tables: Tables = {}
    if "paper" in parts:
        tables |= evaluation.paper(seeds)
    if "ours" in parts:
        tables |= evaluation.ours(seeds)
    notes = [_RULE_LABELLED] + [_NO_LIGHTGBM] * bool(tables and not has_lightgbm())
    if "masked" in parts:
        tables |= evaluation.masked([log for log in logs if log in mask or not mask])
    if as_json:
        echo_json({**tables, "notes": notes})
    else:
        sections = [f"{_HEADINGS[name]}\n\n{markdown(rows)}" for name, rows in tables.items()]
        click.echo("\n\n".join(sections + notes))


def _check(logs: tuple[Path, ...], mask: tuple[Path, ...]) -> None:
    Inputs(logs).check()
    if any(log == STANDARD_INPUT or not (log.is_file() or log.is_dir()) for log in logs):
        raise click.UsageError("a LOG is read several times, so it cannot be a pipe; save it first")
    if len({log.resolve() for log in logs}) < len(logs):
        raise click.UsageError("a LOG is given twice, and would be tested on what it taught")
    if strangers := [log for log in mask if log not in logs]:
        raise click.UsageError(f"--mask {printable(str(strangers[0]))} is not among the LOGs")


def _say(progress: str) -> None:
    click.echo(printable(progress), err=True)
