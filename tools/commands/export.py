"""`footfall export`: files for a web server."""

import shlex
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import click

from footfall.models.errors import FootfallError
from footfall.models.links.prefetch import NO_PURPOSE, speculation_rules
from footfall.streams.collector import spare_the_collector
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.view import View
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.tables import titled
from footfall.tools.exports import speculation
from footfall.tools.exports.files import replace_file
from footfall.tools.exports.nginx import FORMS
from footfall.tools.options import (
    DIRECTORY,
    FILE,
    json_option,
    logs_argument,
    with_log_settings,
    with_settings,
)
from footfall.tools.terminal import echo_json, printable, warn

PATIENCE_SECONDS = 30

_HEADINGS = {
    "actions": "Requests that would have been blocked, or held to a limit",
    "bystanders": "Sessions of people that would have been hit; they are rule-labelled",
    "actors": "The actors that were hit most",
}


@click.group()
def export() -> None:
    """Write what nginx needs to slow robots down and to prefetch pages."""


def _add_form(name: str, summary: str) -> None:
    @export.command(name, help=summary)
    @click.option("--state", type=DIRECTORY, help="The state directory of a run or a worker.")
    @click.option("--url", help="Or ask a running footfall, which applies its own settings.")
    @click.option("--output", type=FILE, help="Replace this file, atomically, instead of printing.")
    @click.option(
        "--check",
        type=shlex.split,
        metavar="COMMAND",
        help="Run this, such as 'nginx -t', after --output has changed. If it fails, roll back.",
    )
    @with_settings
    def command(
        state: Path | None,
        url: str | None,
        output: Path | None,
        check: list[str] | None,
        settings: Settings,
    ) -> None:
        if check and not output:
            raise click.UsageError("--check needs --output")
        if state and not url:
            text = FORMS[name](_checked_view(state, settings))
        elif url and not state:
            text = _fetch(url, name, settings.http.token)
        else:
            raise click.UsageError("give either --state or --url")
        if output:
            replace_file(output, text, check or ())
        else:
            click.echo(text, nl=False)


_add_form("nginx", "An include for the http block that sets $footfall_actor and $footfall_action.")
_add_form("addresses", "The blocked addresses and networks, one to a line.")
_add_form("robots-txt", "Lines to add to robots.txt, for the crawlers that the policy names.")


@export.command("speculation-rules")
@click.option("--state", type=DIRECTORY, required=True, help="The state of a run or a worker.")
@click.option("--output", type=DIRECTORY, help="Write the files here, instead of printing JSON.")
@click.option("--host", help="Which site, where the log names several. By default the busiest.")
@with_settings
def speculate(state: Path, output: Path | None, host: str | None, settings: Settings) -> None:
    """For each page, the rules that make a browser prefetch the likely next ones."""
    view = View.of_directory(state, settings)
    survey = next((each for each in view.surveys() if host in (None, each.host)), None)
    if survey is None:
        raise FootfallError(
            f"{state} knows no page that people viewed" + f" on {host}" * bool(host)
        )
    if "http_sec_purpose" in view.totals().lacks:
        warn(NO_PURPOSE)
    prefetches = speculation.prefetches_by_page(view, survey)
    if output:
        speculation.write(output, prefetches)
        click.echo(printable(f"Wrote rules for {len(prefetches):,} pages to {output}"), err=True)
    else:
        echo_json({page: speculation_rules(pages) for page, pages in prefetches.items()})


@export.command("dry-run", context_settings={"show_default": True})
@logs_argument
@click.option("--state", type=DIRECTORY, help="Try this state's export, unchanged throughout.")
@click.option(
    "--refresh",
    type=click.IntRange(1),
    default=600,
    help="Without --state: learn from the LOGs, and export every so many seconds of their time.",
)
@json_option
@with_log_settings
def dry_run(
    logs: tuple[Path, ...], state: Path | None, refresh: int, as_json: bool, settings: Settings
) -> None:
    """Replay LOGs against the nginx export: what it stops, and how many people with it."""
    # Only now, since the scorer loads its own list of crawlers.
    from footfall.tools.exports.dry_run import DryRun

    Inputs(logs).check()
    spare_the_collector()
    trial, requests = DryRun(), requests_in(logs, settings)
    if state:
        trial.against(_checked_view(state, settings), requests)
    else:
        trial.forward(requests, settings, refresh)
    tables = trial.tables()
    if as_json:
        echo_json(tables)
    else:
        click.echo(titled(tables, _HEADINGS))


def _checked_view(state: Path, settings: Settings) -> View:
    view = View.of_directory(state, settings)
    for warning in view.policy_warnings():
        warn(warning)
    return view


def _fetch(url: str, form: str, token: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise click.UsageError("--url must start with http:// or https://")
    try:
        request = Request(f"{url.rstrip('/')}/v1/export/{form}")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=PATIENCE_SECONDS) as response:
            if response.headers.get("X-Footfall-Export") != form:
                raise FootfallError(f"{url} answers, but is no footfall")
            return str(response.read().decode())
    except (OSError, HTTPException, ValueError) as error:
        hint = "; set http.token" if isinstance(error, HTTPError) and error.code == 401 else ""
        raise FootfallError(f"cannot get the export from {url}: {error}{hint}") from None
