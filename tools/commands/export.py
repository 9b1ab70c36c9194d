"""`footfall export`: files for a web server."""

import shlex
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.links.prefetch import NO_PURPOSE, speculation_rules
from footfall.models.plurals import numbered
from footfall.streams.export_policy import export_digests
from footfall.streams.files import replace_file
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.view import StateView
from footfall.tools.api.client import ask
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.result_tables import titled
from footfall.tools.evaluation.terms import not_a_page_option
from footfall.tools.exports.challenges import holds_key
from footfall.tools.exports.nginx import FORMS
from footfall.tools.exports.speculation import prefetches_by_page, write_rules
from footfall.tools.exports.watch import keep_fresh, run_command
from footfall.tools.options import (
    DIRECTORY,
    FILE,
    json_option,
    logs_argument,
    settings_loader,
    state_option,
    with_log_settings,
    with_settings,
)
from footfall.tools.process import stop_requests, tune_garbage_collector
from footfall.tools.terminal import echo_json, tell, warn

_HEADINGS = {
    "actions": "Requests that would have been blocked, held to a limit or challenged",
    "bystanders": "Rule-labelled people's sessions: hit by a block or a limit, or challenged",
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
    @click.option("--watch", "watches", is_flag=True, help="Keep --output fresh, until stopped.")
    @click.option(
        "--reload",
        type=shlex.split,
        metavar="COMMAND",
        help="Run this after a change that passed --check. With `export nginx --watch`, the "
        "defaults are 'nginx -t -q' and 'nginx -s reload'.",
    )
    @click.option(
        "--interval",
        type=click.FloatRange(1),
        default=5,
        show_default=True,
        help="With --watch: the fewest seconds between two reloads.",
    )
    @with_settings
    def command(
        state: Path | None,
        url: str | None,
        output: Path | None,
        check: list[str] | None,
        watches: bool,
        reload: list[str] | None,
        interval: float,
        settings: Settings,
    ) -> None:
        if (check or watches or reload) and not output:
            raise click.UsageError("--check, --watch and --reload need --output")
        if bool(state) == bool(url):
            raise click.UsageError("give either --state or --url")
        if watches and name == "nginx":
            check = ["nginx", "-t", "-q"] if check is None else check
            reload = ["nginx", "-s", "reload"] if reload is None else reload

        warn_once = cache(warn)

        def make(settings: Settings) -> str:
            if state:
                return FORMS[name](_checked_view(state, settings, warn_once))
            return _fetch(url or "", name, settings)

        def write(path: Path, settings: Settings) -> bool:
            text, test = make(settings), partial(run_command, check or (), f"{path} is as it was")
            return replace_file(path, text, 0o600 if holds_key(text) else None, test)

        if output is None:
            click.echo(text := make(settings), nl=False)
            if holds_key(text):
                warn("this export holds the key that signs passes; --output keeps it private")
        elif watches:
            with stop_requests() as stop:
                load = settings_loader()  # each time, so that it needs no SIGHUP
                keep_fresh(lambda: write(output, load()), reload or (), interval, stop, tell)
        elif write(output, settings):
            run_command(reload or (), "the server has the old file")


_add_form("nginx", "An include for the http block that sets $footfall_actor and $footfall_action.")
_add_form("addresses", "The blocked addresses and networks, one to a line.")
_add_form("robots-txt", "Lines to add to robots.txt, for the crawlers that the policy names.")


@export.command("speculation-rules")
@state_option
@click.option("--output", type=DIRECTORY, help="Write the files here, instead of printing JSON.")
@click.option("--host", help="Which site, where the log names several. By default the busiest.")
@with_settings
def speculation_files(
    state: Path, output: Path | None, host: str | None, settings: Settings
) -> None:
    """For each page, the rules that make a browser prefetch the likely next ones."""
    view = StateView.of_directory(state, settings)
    survey = next((each for each in view.surveys() if host in (None, each.host)), None)
    if survey is None:
        on_host = f" on {host}" if host else ""
        raise FootfallError(f"{state} knows no page that people viewed{on_host}")
    if "http_sec_purpose" in view.totals().lacks:
        warn(NO_PURPOSE)
    prefetches = prefetches_by_page(view, survey)
    if output:
        write_rules(output, prefetches)
        tell(f"Wrote rules for {numbered(len(prefetches), 'page')} to {output}")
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
@not_a_page_option
@json_option
@with_log_settings
def dry_run(
    logs: tuple[Path, ...],
    state: Path | None,
    refresh: int,
    not_pages: tuple[str, ...],
    as_json: bool,
    settings: Settings,
) -> None:
    """Replay LOGs against the nginx export: what it stops, and how many people it hits."""
    # Slow to import: the evaluation loads its own list of crawlers.
    from footfall.tools.exports.dry_run import DryRun

    Inputs(logs).check()
    tune_garbage_collector()
    trial, requests = DryRun(not_pages), requests_in(logs, settings)
    if state:
        view = _checked_view(state, settings, warn)
        trial.against(view._replace(settings=_enforcing(view.settings)), requests)
    else:
        trial.forward(requests, _enforcing(settings), refresh)
    tables = trial.tables()
    if as_json:
        echo_json(tables)
    else:
        click.echo(titled(tables, _HEADINGS))


def _enforcing(settings: Settings) -> Settings:
    return replace(settings, challenge=replace(settings.challenge, dry_run=False))


def _checked_view(state: Path, settings: Settings, warn: Callable[[str], None]) -> StateView:
    view = StateView.of_directory(state, settings)
    for warning in view.policy_warnings():
        warn(warning)
    return view


def _fetch(url: str, form: str, settings: Settings) -> str:
    body, headers = ask(url, settings.http.token, "GET", f"/v1/export/{form}")
    if headers.get("X-Footfall-Export") != form:
        raise FootfallError(f"{url} answers, but is not footfall")
    theirs = headers.get("X-Footfall-Settings", "").split()
    ignored = [name for digest, name in export_digests(settings).items() if digest not in theirs]
    if ignored:
        raise click.UsageError(
            f"--url would ignore {', '.join(ignored)}: the footfall at {url} applies its own "
            "settings. Give it the same and send it SIGHUP, or use --state"
        )
    return body.decode()
