"""`footfall report`"""

from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.records import utc
from footfall.streams.archive.selection import Selection, period_of
from footfall.streams.files import replace_file
from footfall.streams.settings import ReportSettings, Settings
from footfall.streams.summary import Status, Summary
from footfall.streams.view import StateView
from footfall.tools.options import FILE, state_option, with_settings
from footfall.tools.process import stop_requests
from footfall.tools.report.page import static_report


@click.command()
@state_option
@click.option("--from", "start", metavar="TIME", default="", help="The period's start.")
@click.option("--to", "end", metavar="TIME", default="", help="The period's end, exclusive.")
@click.option("--output", type=FILE, help="Write the report to this file.")
@click.option("--port", type=click.IntRange(1, 65535), help="Or serve the dashboard here.")
@click.option("--robots-txt", metavar="FILE", help="Check crawlers against this robots.txt.")
@with_settings
def report(
    state: Path,
    start: str,
    end: str,
    output: Path | None,
    port: int | None,
    robots_txt: str | None,
    settings: Settings,
) -> None:
    """Write the report of a period, or serve the dashboard of a state.

    TIME is in ISO 8601, and in UTC unless it has an offset. By default, the period is everything
    in the state.

    \b
      footfall report --state state --from 2026-03-01 --to "2026-03-02 12:00" --output day.html
      footfall report --state state --port 9108 --robots-txt /var/www/robots.txt
    """
    if bool(output) == bool(port):
        raise click.UsageError("give either --output or --port")
    try:
        period = Selection(*period_of(start, end))
        settings = replace(settings, report=ReportSettings(robots_txt)) if robots_txt else settings
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if output:
        view = StateView.of_directory(state, settings).as_last_run()
        replace_file(output, static_report(view, period, state)[0])
    elif port:
        bounds = ("from", start, period.start), ("to", end, period.end)
        opening = {name: f"{utc(time):%FT%TZ}" for name, given, time in bounds if given}
        _serve(state, port, settings, opening or {"last": "all"})


def _serve(state: Path, port: int, settings: Settings, opening: dict[str, str]) -> None:
    from footfall.streams.server import serve  # aiohttp is slow to import
    from footfall.tools.api.routes import saved_api

    routes = saved_api(state, settings, opening)
    server = serve(port, settings.http, Summary(), Status(ready=True), routes)
    with stop_requests() as stop, server as url:
        click.echo(f"The dashboard is at {url}", err=True)
        stop.wait()
