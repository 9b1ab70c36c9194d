"""`footfall train`: a robot model from logs."""

from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.plurals import numbered
from footfall.models.robots import training
from footfall.models.robots.labels import Example
from footfall.models.robots.reservoir import Reservoir
from footfall.streams.embedded.replay import closed_sessions
from footfall.streams.model_store import save_model
from footfall.streams.settings import Settings
from footfall.tools.options import FILE, logs_argument, with_log_settings

# Twice what a running site keeps: robots that render pages are a few in a hundred, and hard.
DEFAULT_SAMPLE = 4_000


@click.command(context_settings={"show_default": True})
@logs_argument
@click.option("--out", type=FILE, required=True, help="Where to write the model.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the particle swarm.")
@click.option(
    "--sample",
    type=click.IntRange(2 * training.MIN_CLIENTS),
    default=DEFAULT_SAMPLE,
    help="The most examples taken from each log, half of each class.",
)
@with_log_settings
def train(logs: tuple[Path, ...], out: Path, seed: int, sample: int, settings: Settings) -> None:
    """Make a robot model from logs that have user agents and referers.

    Each LOG is read as a site of its own, and all count equally. Examples are rule-labelled:
    declared robots, and visitors that were seen to browse. To start from the model, set
    robots.model to its file.
    """
    if not out.parent.is_dir():
        raise FootfallError(f"{out}: there is no folder {out.parent} to write the model in")
    frozen = replace(settings, robots=replace(settings.robots, retrain=False))
    groups = [_examples_of(log, sample, frozen) for log in logs]
    if not training.has_both_classes([example for group in groups for example in group]):
        raise FootfallError(
            f"too little to learn from: training needs {training.MIN_CLIENTS} clients that are "
            "declared robots and as many that browse; pass longer logs in the combined format"
        )
    model = training.train(groups, settings.robots, seed)
    save_model(model, out)
    click.echo(f"Wrote model {model.version} to {out}")


def _examples_of(log: Path, size: int, settings: Settings) -> list[Example]:
    people, robots = Reservoir(size // 2), Reservoir(size // 2)
    for session in closed_sessions([log], settings):
        for example in session.examples:
            (robots if example.robot else people).offer(example)
    click.echo(
        f"{log}: {numbered(len(people.examples), 'example')} of people, "
        f"{len(robots.examples):,} of robots",
        err=True,
    )
    return people.examples + robots.examples
