"""`footfall generate`: a synthetic access log."""

import sys

import click
from click.core import ParameterSource

from footfall.tools.synthetic import generator
from footfall.tools.synthetic.example import example

# Far beyond any benchmark, but they keep "inf" out of the arithmetic.
MOST_HOURS = 24 * 365
MOST_SCALE = 100_000


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=click.IntRange(0), default=1, help="The same seed gives the same log.")
@click.option(
    "--hours",
    type=click.FloatRange(0, MOST_HOURS, min_open=True),
    default=generator.DEFAULT_HOURS,
    help="How much time the log covers.",
)
@click.option(
    "--scale",
    type=click.FloatRange(0, MOST_SCALE, min_open=True),
    default=1.0,
    help="How busy the site is; 1 gives about 12,000 lines a day.",
)
@click.option("--example", "is_example", is_flag=True, help="Write the README's example instead.")
def generate(seed: int, hours: float, scale: float, is_example: bool) -> None:
    """Write a synthetic nginx log to standard output.

    It holds people, declared crawlers, scrapers that pose as browsers and, 15 hours in, a
    ten-minute robot spike. The example also has a campaign, a missing link, AI crawlers and the
    people whom their owners refer.
    """
    if not hours * scale > 0:
        raise click.UsageError("--hours and --scale must be numbers, and nan is not one")
    sources = map(click.get_current_context().get_parameter_source, ["seed", "hours", "scale"])
    if is_example and ParameterSource.COMMANDLINE in sources:
        raise click.UsageError("--example is always the same day, and takes no other option")
    mix = generator.DEFAULT_MIX.scaled(scale)
    lines = example() if is_example else generator.generate(seed, hours, mix)
    sys.stdout.writelines(f"{line}\n" for line in lines)
