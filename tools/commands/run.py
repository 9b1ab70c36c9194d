"""`footfall run`"""

from contextlib import ExitStack, closing
from heapq import nlargest
from pathlib import Path
from threading import Event

import click
from tqdm import tqdm

from footfall.models.errors import FootfallError
from footfall.models.plurals import numbered
from footfall.streams.archive.selection import Selection
from footfall.streams.embedded.runner import Runner
from footfall.streams.files import replace_file
from footfall.streams.settings import Reloader, Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.sources.log_files import Growth
from footfall.streams.state.directory import open_state
from footfall.tools import run_summary
from footfall.tools.options import (
    DIRECTORY,
    json_option,
    port_option,
    settings_loader,
    with_inputs,
    with_log_settings,
)
from footfall.tools.process import stop_requests, tune_garbage_collector
from footfall.tools.report.page import static_report
from footfall.tools.terminal import echo_json, tell, warn
from footfall.tools.webhook import Webhook

REPORT = "report.html"
MOST_WARNINGS = 20


@click.command()
@with_inputs
@click.option("--out", type=DIRECTORY, help="Write report.html and the NAME.jsonl records here.")
@click.option("--state", type=DIRECTORY, help="Keep state here, so that a later run carries on.")
@click.option("--flush", is_flag=True, help="With --state: close the open sessions at the end.")
@port_option
@json_option
@with_log_settings
def run(
    inputs: Inputs,
    out: Path | None,
    state: Path | None,
    flush: bool,
    port: int | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Turn access logs into sessions, predictions, robot verdicts and alerts.

    Each LOG is a file, plain or compressed, a folder of them, or - for standard input. Files are
    merged by time. A summary is printed at the end. Without --state nothing is kept, and the files
    in --out are replaced.

    \b
      footfall run access.log --out out
      footfall run /var/log/nginx --out out --state state
      footfall run access.log --follow --out out --state state
    """
    tune_garbage_collector()
    warnings: list[str] = []

    def note(warning: str) -> None:
        warn(warning)
        warnings[:] = [*warnings[1 - MOST_WARNINGS :], warning]

    with ExitStack() as stack:
        reloader = Reloader(settings_loader(), tell, note)
        stop = stack.enter_context(stop_requests(reloader.requested))
        database = stack.enter_context(open_state(state))
        notify = stack.enter_context(closing(Webhook(settings.alerts, warn)))
        runner = Runner(
            database, settings, out, append=bool(state), warn=note, notify=notify, tell=tell
        )
        stack.enter_context(closing(runner))
        notify.watch(lambda: runner.status.firing)
        if port:
            from footfall.streams.server import serve  # aiohttp is slow to import
            from footfall.tools.api.routes import api

            routes = api(settings, runner.status, note, warnings)
            server = serve(port, settings.http, runner.summary, runner.status, routes)
            tell(f"The dashboard is at {stack.enter_context(server)}")
        if runner.outputs.unexpected:
            warn(f"{out} has records that did not come from {state}; the new ones follow them")
        was_used = bool(runner.pipeline.clock.now)
        growth = Growth.LATER if state and not flush else Growth.FINISHED
        feed = stack.enter_context(closing(runner.open(inputs, growth)))
        is_cut_short = not _read(runner, feed, stop, reloader) and not feed.is_live
        runner.finish(flush=state is None or (flush and not is_cut_short))
        if runner.summary.late:
            note(_lateness_warning(runner, settings, state if was_used else None))
        headline = []
        has_changed = runner.summary.requests or runner.summary.sessions
        if out and (has_changed or not (out / REPORT).exists()):
            page, shares = static_report(
                runner.view, Selection(), state, [*warnings, *feed.problems]
            )
            replace_file(out / REPORT, page)
            if was_used or runner.summary.open_sessions:  # the report has more than this run closed
                headline = [f"In all that the state has, open sessions too, {shares}"]
        rules = nlargest(
            run_summary.TOP, runner.pipeline.rules.listing("global"), lambda r: r.sessions
        )
    if runner.summary.requests or not feed.problems:
        if as_json:
            echo_json(run_summary.as_data(runner.summary, rules))
        else:
            click.echo("\n\n".join([*run_summary.paragraphs(runner.summary, rules), *headline]))
    if feed.skipped:
        tell(f"Skipped {numbered(feed.skipped, 'line')} that had been read before")
    stopped = "stopped before the end of the logs" + "; run it again to carry on" * bool(state)
    if problems := feed.problems + [stopped] * is_cut_short:
        raise FootfallError("; ".join(problems))


def _read(runner: Runner, feed: Feed, stop: Event, reloader: Reloader) -> bool:
    """Process the feed until `stop` is set, and tell whether it was read to its end."""
    total = None if feed.is_live else feed.size()
    unit = " lines" if feed.is_live else "B"
    with tqdm(total=total, unit=unit, unit_scale=True, leave=False, disable=None) as bar:
        for batch in feed:
            runner.take(batch)
            if settings := reloader.reloaded(runner.view.settings):
                runner.reconfigure(settings)
            if not bar.disable:
                bar.update((runner.summary.requests if feed.is_live else feed.consumed()) - bar.n)
            if stop.is_set():
                for last in feed.drain():
                    runner.take(last)
                return False
    return True


def _lateness_warning(runner: Runner, settings: Settings, earlier_state: Path | None) -> str:
    late = runner.summary.late
    if earlier_state and 2 * late > runner.summary.requests:
        return (
            f"{numbered(late, 'line is', 'lines are')} older than what {earlier_state} has already "
            "seen. Such lines are counted, but as late, and their sessions may be split. To take "
            "an older log in properly, give all the logs together to a new --state directory"
        )
    return (
        f"{numbered(late, 'line')} came more than {settings.sessions.lateness} s late. Such lines "
        "are counted, but may have split sessions; give each server's log as its own file, or "
        "raise sessions.lateness"
    )
