"""`python -m footfall.tools.benchmarks`."""

import asyncio
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from footfall.models.errors import FootfallError
from footfall.tools.benchmarks.alerts import AlertTest
from footfall.tools.benchmarks.clicks import ClickTest
from footfall.tools.benchmarks.dashboard import DashboardTest
from footfall.tools.benchmarks.kafka import KafkaTest
from footfall.tools.benchmarks.speed import crowd_growth, embedded_speed, swarm_growth
from footfall.tools.benchmarks.swarms import SwarmTest
from footfall.tools.benchmarks.workloads import Workload, find_logs
from footfall.tools.evaluation.result_tables import Row, markdown
from footfall.tools.evaluation.terms import not_a_page_option
from footfall.tools.options import json_option

COUNT = click.IntRange(1)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
PARTS = "embedded", "kafka", "idle", "growth", "crowd"
STRANGERS = 200_000, 2_000_000


@click.group(context_settings={"show_default": True})
def benchmarks() -> None:
    """Measure footfall on real logs, beside baselines."""
    # It warns of each retry, and the first write to a new topic often needs one.
    logging.getLogger("aiokafka.producer.sender").setLevel(logging.ERROR)


def benchmark(measure: Callable[..., Iterable[Row]]) -> click.Command:
    """Make a command that calls `measure` on each log, and prints the rows."""

    @benchmarks.command()
    @click.option("--logs", type=FOLDER, required=True, help="A folder of NAME.log or NAME.log.gz.")
    @click.option(
        "--log",
        metavar="NAME",
        multiple=True,
        help="Measure this log, not all. May be repeated. NAME-*.log are parts of the log NAME.",
    )
    @click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="For footfall.")
    @json_option
    @wraps(measure)
    def command(
        logs: Path, log: Sequence[str], settings: Sequence[str], as_json: bool, **options: Any
    ) -> None:
        rows: list[Row] = []
        try:
            for name, files in find_logs(logs, log).items():
                with TemporaryDirectory(prefix="footfall-") as scratch:
                    rows += measure(Workload(name, files, settings, Path(scratch)), **options)
                click.echo(f"Measured {name}", err=True)
        except FootfallError as error:
            raise click.ClickException(str(error)) from error
        finally:
            if rows:  # a late failure must not lose an hour's results
                click.echo(json.dumps(rows, indent=2) if as_json else markdown(rows))

    return command


@benchmark
@not_a_page_option
@click.option("--baselines", is_flag=True, help="Score the baseline alone.")
@click.option("--broker", metavar="HOST:PORT", help="Score one worker on this broker too.")
@click.option("--rate", type=COUNT, default=1000, help="Lines a second, for Kafka.")
def clicks(
    log: Workload, not_pages: Sequence[str], baselines: bool, broker: str | None, rate: int
) -> Iterator[Row]:
    """How often the next page was predicted."""
    test = ClickTest(log, not_pages)
    yield test.baseline()
    if not baselines:
        yield test.embedded()
    if broker:
        yield asyncio.run(test.on_kafka(broker, rate))


@benchmark
def alerts(log: Workload) -> Iterable[Row]:
    """The alerts of untouched logs, and how soon planted bursts fire."""
    return AlertTest(log).measure()


@benchmark
@not_a_page_option
def swarms(log: Workload, not_pages: Sequence[str]) -> Iterable[Row]:
    """How soon planted swarms are challenged, and how many readers with them."""
    return SwarmTest(log, not_pages).measure()


@benchmark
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
    log: Workload,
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
) -> Iterator[Row]:
    """Time and memory: embedded beside GoAccess, on Kafka beside two peers, and under floods."""
    if {"kafka", "idle"} & set(only) and not broker:
        raise click.UsageError("the kafka and idle parts need --broker; choose others with --only")
    for package in ["psutil", "quixstreams"] if "kafka" in only else ["psutil"]:
        if not find_spec(package):
            raise FootfallError(f"this benchmark needs {package}; install footfall[benchmarks]")
    if "embedded" in only and not shutil.which("goaccess"):
        raise FootfallError("the embedded part needs goaccess on the PATH; install GoAccess")
    if "embedded" in only:
        yield from embedded_speed(log, repeats, strangers[0])
    if broker and "kafka" in only:
        yield from asyncio.run(KafkaTest(log, broker).throughput(lines, plain_lines))
        yield asyncio.run(KafkaTest(log, broker).latency(rate, seconds))
    if broker and "idle" in only:
        yield from asyncio.run(KafkaTest(log, broker).idle(idle_seconds))
    # The floods are synthetic, so they run beside the first log alone.
    if click.get_current_context().meta.setdefault("first log", log.name) == log.name:
        if "growth" in only:
            yield from (swarm_growth(count, log.settings) for count in strangers)
        if "crowd" in only:
            yield crowd_growth(crowd, log.settings)


@benchmark
@click.option("--requests", type=COUNT, default=10_000_000, help="The log is repeated to so many.")
@click.option("--repeats", type=COUNT, default=3, help="Of each measurement.")
@click.option("--state", type=click.Path(path_type=Path), help="Keep the large state here.")
def dashboard(log: Workload, requests: int, repeats: int, state: Path | None) -> Iterator[Row]:
    """How soon each view of a large archive answers, and what an open page costs ingestion."""
    test = DashboardTest(log, requests)
    yield from test.views(repeats, state)
    yield from test.ingestion(repeats)


if __name__ == "__main__":
    benchmarks()
