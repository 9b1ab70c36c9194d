"""`footfall run`"""

from contextlib import ExitStack, closing
from heapq import nlargest
from pathlib import Path
from threading import Event

import click
from tqdm import tqdm

from footfall.models.errors import FootfallError
from footfall.streams.directory import open_state
from footfall.streams.embedded.runner import Runner
from footfall.streams.http import serve
from footfall.streams.settings import Settings
from footfall.streams.sources import Source
from footfall.tools import summary
from footfall.tools.interrupts import stop_requests
from footfall.tools.memory import spare_the_collector
from footfall.tools.options import DIRECTORY, json_option, logs_argument, port_option, with_settings
from footfall.tools.terminal import echo_json, warn


@click.command()
@logs_argument
@click.option("--out", type=DIRECTORY, help="Write the records here, as NAME.jsonl files.")
@click.option("--state", type=DIRECTORY, help="Keep state here, so that a later run carries on.")
@click.option("--flush", is_flag=True, help="With --state: close the open sessions at the end.")
@port_option
@json_option
@with_settings
def run(
    logs: tuple[Path, ...],
    out: Path | None,
    state: Path | None,
    flush: bool,
    port: int | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Turn access logs into sessions, predictions and robot verdicts.

    Each LOG is a file, plain or compressed, or - for standard input. A summary is printed at the
    end. Without --state nothing is kept, and the files in --out are replaced.

    \b
    Examples:
      footfall run access.log --out out
      tail -F access.log | footfall run - --out out --state state
    """
    spare_the_collector()
    with ExitStack() as stack:
        sources = [stack.enter_context(closing(Source(log))) for log in logs]
        database = stack.enter_context(open_state(state))
        stop = stack.enter_context(stop_requests())
        runner = stack.enter_context(closing(Runner(database, settings, out, append=bool(state))))
        stack.enter_context(serve(port, settings.http.bind, runner.summary, runner.status))
        if runner.outputs.unexpected:
            warn(f"{out} has records that did not come from {state}; the new ones follow them")
        problems = _read(runner, sources, stop)
        runner.finish(flush=state is None or (flush and not stop.is_set()))
        rules = nlargest(summary.TOP, runner.pipeline.rules.listing("global"), lambda r: r.sessions)
    if runner.summary.requests or not problems:
        if as_json:
            echo_json(summary.as_data(runner.summary, rules))
        else:
            click.echo(summary.as_text(runner.summary, rules))
    if skipped := sum(source.skipped for source in sources):
        click.echo(f"Skipped {skipped:,} lines that had been read before", err=True)
    if late := runner.summary.late:
        warn(
            f"{late:,} lines came more than {settings.sessions.lateness} s late. They are counted, "
            "but may have split sessions; give files oldest first, or raise sessions.lateness"
        )
    if problems:
        raise FootfallError("; ".join(problems))


def _read(runner: Runner, sources: list[Source], stop: Event) -> list[str]:
    """A source that fails costs the others nothing. Gives what went wrong."""
    problems: list[str] = []
    total = None if any(s.is_pipe for s in sources) else sum(s.size or 0 for s in sources)
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=None) as bar:
        for source in sources:
            before = bar.n
            try:
                for _ in runner.read(source):
                    bar.update(before + source.consumed() - bar.n)
                    if stop.is_set():
                        unfinished = f"stopped at {source.name}:{source.position.line}"
                        return problems if source.is_pipe else [*problems, unfinished]
            except FootfallError as error:
                problems.append(str(error))
    return problems
