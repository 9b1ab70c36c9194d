"""`python -m footfall.tools.benchmarks`."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from footfall.models.errors import FootfallError
from footfall.tools.benchmarks.alerts import AlertTest
from footfall.tools.benchmarks.clicks import ClickTest
from footfall.tools.benchmarks.dashboard import DashboardTest
from footfall.tools.benchmarks.growth import crowd_of, growth_of
from footfall.tools.benchmarks.kafka import KafkaTest
from footfall.tools.benchmarks.logs import MODERN, NASA
from footfall.tools.benchmarks.speed import SpeedTest
from footfall.tools.benchmarks.swarms import SwarmTest
from footfall.tools.evaluation.tables import Row, markdown

Command = Callable[..., None]

COUNT = click.IntRange(1)
PARTS = "embedded", "kafka", "idle", "growth", "crowd"
STRANGERS = 200_000, 2_000_000


def shared_options(*default_logs: str) -> Callable[[Command], Command]:
    options = [
        click.option(
            "--logs",
            "folder",
            required=True,
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="The folder that holds NAME.log or NAME.log.gz for each log.",
        ),
        click.option(
            "--log",
            "names",
            metavar="NAME",
            multiple=True,
            default=default_logs,
            help="A log to measure. Repeat it for several.",
        ),
        click.option(
            "--set",
            "settings",
            metavar="KEY=VALUE",
            multiple=True,
            help="A setting to pass to footfall. Repeat it for several.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Score what the footfall command emits for real logs, beside baselines."""
    # It warns of each retry, and the first write to a new topic often needs one.
    logging.getLogger("aiokafka.producer.sender").setLevel(logging.ERROR)


@main.command()
@shared_options(NASA, *MODERN)
@click.option(
    "--baselines", is_flag=True, help="Score only the baseline, without running footfall."
)
@click.option("--broker", metavar="HOST:PORT", help="Score one worker on this broker too.")
@click.option("--rate", type=COUNT, default=1000, help="Lines a second, for Kafka.")
def clicks(
    folder: Path,
    names: Sequence[str],
    settings: Sequence[str],
    as_json: bool,
    baselines: bool,
    broker: str | None,
    rate: int,
) -> None:
    """How often the next page was predicted."""

    def measure(name: str, scratch: Path) -> list[Row]:
        test = ClickTest(folder, name)
        rows = test.baselines() + ([] if baselines else test.product(scratch, settings))
        if broker:
            rows.append(asyncio.run(test.on_kafka(scratch, settings, broker, rate)))
        return rows

    report(measure, names, as_json)


@main.command()
@shared_options(*MODERN)
def alerts(folder: Path, names: Sequence[str], settings: Sequence[str], as_json: bool) -> None:
    """The alerts and campaigns of untouched logs, and how soon planted bursts fire."""
    report(lambda name, _: AlertTest(folder, name, settings).measure(), names, as_json)


@main.command()
@shared_options(*MODERN)
def swarms(folder: Path, names: Sequence[str], settings: Sequence[str], as_json: bool) -> None:
    """How soon planted swarms are challenged, and how many readers with them."""
    report(lambda name, _: SwarmTest(folder, name, settings).measure(), names, as_json)


@main.command()
@shared_options(MODERN[0])
@click.option("--only", type=click.Choice(PARTS), multiple=True, default=PARTS, help="Some parts.")
@click.option("--repeats", type=COUNT, default=3, help="embedded: runs of each program.")
@click.option("--broker", metavar="HOST:PORT", help="kafka, idle: a broker without TLS or SASL.")
@click.option("--lines", type=COUNT, default=300_000, help="kafka: lines in the backlog.")
@click.option("--plain-lines", type=click.IntRange(2), default=20_000, help="kafka: for the peers.")
@click.option("--rate", type=COUNT, default=5000, help="kafka: lines a second, for latency.")
@click.option("--seconds", type=COUNT, default=12, help="kafka: how long to feed that rate.")
@click.option("--idle-seconds", type=COUNT, default=180, help="idle: each of its three periods.")
@click.option("--strangers", type=COUNT, multiple=True, default=STRANGERS, help="Swarms' lines.")
@click.option("--crowd", type=COUNT, default=1_000_000, help="crowd: sessions open at once.")
def speed(
    folder: Path,
    names: Sequence[str],
    settings: Sequence[str],
    as_json: bool,
    only: Sequence[str],
    repeats: int,
    broker: str | None,
    lines: int,
    plain_lines: int,
    rate: int,
    seconds: int,
    idle_seconds: int,
    strangers: Sequence[int],
    crowd: int,
) -> None:
    """Time and memory: embedded beside GoAccess, on Kafka beside two peers, and under floods."""
    if {"kafka", "idle"} & set(only) and not broker:
        raise click.UsageError("the kafka and idle parts need --broker; choose others with --only")

    def measure(part: str, scratch: Path) -> list[Row]:
        rows: list[Row] = []
        if part == "growth":
            return [growth_of(count, scratch, settings) for count in strangers]
        if part == "crowd":
            return [crowd_of(crowd, scratch, settings)]
        for name in names:
            if broker and part == "kafka":
                test = KafkaTest(folder, name, scratch, broker, settings)
                rows += asyncio.run(test.throughput(lines, plain_lines))
                rows.append(asyncio.run(test.latency(rate, seconds)))
            elif broker and part == "idle":
                test = KafkaTest(folder, name, scratch, broker, settings)
                rows += asyncio.run(test.idle(idle_seconds))
            else:
                rows += SpeedTest(folder, name, scratch, repeats, strangers[0]).rows(settings)
        return rows

    report(measure, only, as_json)


@main.command()
@shared_options(MODERN[0])
@click.option("--requests", type=COUNT, default=10_000_000, help="The log is repeated to so many.")
@click.option("--repeats", type=COUNT, default=3, help="Of each measurement.")
@click.option("--state", type=click.Path(path_type=Path), help="Keep the large state here.")
def dashboard(
    folder: Path,
    names: Sequence[str],
    settings: Sequence[str],
    as_json: bool,
    requests: int,
    repeats: int,
    state: Path | None,
) -> None:
    """How soon each view of a large archive answers, and what an open page costs ingestion."""

    def measure(name: str, scratch: Path) -> list[Row]:
        test = DashboardTest(folder, name, scratch, requests, settings)
        return test.views(repeats, state) + test.ingestion(repeats)

    report(measure, names, as_json)


def report(measure: Callable[[str, Path], list[Row]], names: Sequence[str], as_json: bool) -> None:
    rows: list[Row] = []
    for name in names:
        click.echo(f"Measuring {name}", err=True)
        try:
            with TemporaryDirectory(prefix="footfall-") as scratch:
                rows += measure(name, Path(scratch))
        except FootfallError as error:
            raise click.ClickException(str(error)) from error
    click.echo(json.dumps(rows, indent=2) if as_json else markdown(rows))


if __name__ == "__main__":
    main()
