"""`footfall evaluate`: how well the product does on a user's own logs."""

from collections.abc import Iterator
from itertools import islice, permutations
from math import isnan
from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.prediction.settings import PAPER
from footfall.models.request import Request
from footfall.models.robots.training import MIN_CLIENTS
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.sources.pipes import STANDARD_INPUT
from footfall.tools.commands.train import DEFAULT_SAMPLE
from footfall.tools.evaluation.predictions import PredictionEvaluation
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.result_tables import Tables, titled
from footfall.tools.evaluation.terms import not_a_page_option
from footfall.tools.options import (
    FILE,
    json_option,
    logs_argument,
    optional_logs_argument,
    with_log_settings,
)
from footfall.tools.process import tune_garbage_collector
from footfall.tools.terminal import echo_json, printable

_PATH = click.Path(path_type=Path)

MODEL_PARTS = ("paper", "ours")
SITE_PARTS = ("masked", "warm", "networks", "rules")
PARTS = MODEL_PARTS + SITE_PARTS
# As many runs as the paper averages.
DEFAULT_SEEDS = 10

_HEADINGS = {
    "paper": "The paper's protocol, which is leaky: robots.txt is an input and makes the label",
    "ours": "Our protocol: the model sees neither the user agent nor robots.txt",
    "starts": "The model that each log starts from",
    "masked": "The masked test: declared robots in a browser's name, and evident humans",
    "verdicts": "The masked test: final verdicts by group; the last two groups have no label",
    "delays": "The masked test: requests and seconds until a first verdict",
    "early": "The early test: young disguised sessions called robots, and humans that ever were",
    "warm": "The warm-cache test: sessions that browsed, with their assets deleted",
    "networks": "The network test: browsers in the clouds, and readers at home",
    "rules": "Rules: the final verdicts that each decides, and without it, those that change and "
    "the points that each figure moves",
    "methods": "The next page",
    "distances": "Further ahead: after `gap` skipped pages, a run of `pages`",
    "sweep": "The next page, by thresholds",
}
_RULE_LABELLED = (
    "Sessions are rule-labelled. Evident humans are the easiest people to recognise, and some of "
    "them are headless browsers."
)
_LIVE = "Sessions that ended as a robot's are left out. Learning went on during the test."
_FROZEN = (
    "The paper's protocol: its filter and thresholds, reloads kept, no fallback to the global "
    "rules, and no learning during the test."
)
_NO_DATABASE = "The network test is left out; set networks.database for it."
_NO_LIGHTGBM = "LightGBM is not installed, so its rows are left out; install footfall[benchmarks]."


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
    type=_PATH,
    multiple=True,
    help="Test the verdicts on this LOG alone; the others only train. May be repeated.",
)
@click.option(
    "--clouds",
    type=FILE,
    help="The AS numbers of the clouds for the network test, one a line. Else the built-in hosts.",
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
@not_a_page_option
@json_option
@with_log_settings
def robots(
    logs: tuple[Path, ...],
    only: tuple[str, ...],
    mask: tuple[Path, ...],
    clouds: Path | None,
    seeds: int,
    sample: int,
    not_pages: tuple[str, ...],
    as_json: bool,
    settings: Settings,
) -> None:
    """Compare robot models, and test the verdicts on robots in disguise and on people.

    Each LOG is a site of its own: a file, or a folder of them. With several, each is tested from a
    model trained on the others; one alone starts from the shipped model or robots.model.
    """
    # Imported late, since the scorer loads its own list of crawlers.
    from footfall.tools.evaluation.comparison import has_lightgbm
    from footfall.tools.evaluation.origins import read_clouds
    from footfall.tools.evaluation.robots import RobotEvaluation

    _check(logs, mask)
    if not settings.networks.database and (clouds or "networks" in only):
        raise click.UsageError("the network test needs the setting networks.database")
    numbers = read_clouds(clouds) if clouds else None
    tune_garbage_collector()
    parts = only or PARTS
    evaluation = RobotEvaluation(logs, settings, sample)
    tables: Tables = {part: evaluation.models(part, seeds) for part in MODEL_PARTS if part in parts}
    notes = [_RULE_LABELLED] + [_NO_LIGHTGBM] * bool(tables and not has_lightgbm())
    notes += [_NO_DATABASE] * ("networks" in parts and not settings.networks.database)
    if set(parts) & set(SITE_PARTS):
        tested = [log for log in logs if log in mask or not mask]
        tables |= evaluation.sites(tested, parts, numbers, not_pages)
    _print(tables, notes, as_json)


@evaluate.command(context_settings={"show_default": True})
@optional_logs_argument
@click.option(
    "--split",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.7,
    help="The share of the LOGs' requests that comes before the test.",
)
@click.option("--train", metavar="LOG", type=_PATH, multiple=True, help="May be repeated.")
@click.option("--test", metavar="LOG", type=_PATH, multiple=True, help="May be repeated.")
@click.option("--paper", is_flag=True, help="Follow the published protocol, with its thresholds.")
@click.option("--sweep", is_flag=True, help="Try a range of thresholds too.")
@json_option
@with_log_settings
def predictions(
    logs: tuple[Path, ...],
    split: float,
    train: tuple[Path, ...],
    test: tuple[Path, ...],
    paper: bool,
    sweep: bool,
    as_json: bool,
    settings: Settings,
) -> None:
    """Score each profile and policy on the next pages of a log, beside two baselines.

    \b
      footfall evaluate predictions access.log --sweep
      footfall evaluate predictions --train july.log --test august.log --paper
      footfall evaluate predictions access.log --set 'rules.shapes=[[1,0,1],[1,1,1],[1,0,2]]'
    """
    if (train or test) if logs else not (train and test):
        raise click.UsageError("give LOGs to split in time, or both --train and --test")
    if isnan(split):
        raise click.UsageError("--split must be a number")
    _check(logs or train + test)
    tune_garbage_collector()
    if paper:
        settings = replace(settings, rules=replace(settings.rules, **PAPER))
    if logs:
        count = sum(1 for _ in requests_in(logs, settings))
        after = requests_in(logs, settings)
        before: Iterator[Request] = islice(after, int(count * split))
    else:
        before, after = requests_in(train, settings), requests_in(test, settings)
    tables = PredictionEvaluation(settings, paper=paper, sweep=sweep).run(before, after)
    _print(tables, [_FROZEN if paper else _LIVE], as_json)


def _print(tables: Tables, notes: list[str], as_json: bool) -> None:
    if as_json:
        echo_json({**tables, "notes": notes})
    else:
        click.echo("\n\n".join([titled(tables, _HEADINGS), *notes]))


def _check(logs: tuple[Path, ...], mask: tuple[Path, ...] = ()) -> None:
    Inputs(logs).check()
    if any(log == STANDARD_INPUT or not (log.is_file() or log.is_dir()) for log in logs):
        raise click.UsageError("a LOG is read several times, so it cannot be a pipe; save it first")
    paths = [log.resolve() for log in logs]
    if any(one.is_relative_to(other) for one, other in permutations(paths, 2)):
        raise click.UsageError("a LOG is given twice, and would be tested on what it taught")
    if unknown := [log for log in mask if log not in logs]:
        raise click.UsageError(f"--mask {printable(str(unknown[0]))} is not among the LOGs")
