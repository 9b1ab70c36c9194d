"""`footfall export`: files for a web server."""

import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.links.prefetch import NO_PURPOSE, speculation_rules
from footfall.models.robots.wordings import numbered
from footfall.streams.collector import spare_the_collector
from footfall.streams.policy import export_digests
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.view import View
from footfall.tools.api.client import ask
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.tables import titled
from footfall.tools.exports import speculation
from footfall.tools.exports.challenges import holds_key
from footfall.tools.exports.files import replace_file, run_command
from footfall.tools.exports.nginx import FORMS
from footfall.tools.exports.watch import watch
from footfall.tools.interrupts import stop_requests
from footfall.tools.options import (
    DIRECTORY,
    FILE,
    json_option,
    logs_argument,
    settings_loader,
    with_log_settings,
    with_settings,
)
from footfall.tools.terminal import echo_json, tell, warn

# With --watch, unless others are given.
NGINX_CHECK, NGINX_RELOAD = ["nginx", "-t", "-q"], ["nginx", "-s", "reload"]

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
        help="Run this after a change that passed --check. For the nginx export, --watch makes "
        "the two 'nginx -s reload' and 'nginx -t' unless they are given.",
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
            check = NGINX_CHECK if check is None else check
            reload = NGINX_RELOAD if reload is None else reload

        def make(settings: Settings) -> str:
            if state:
                return FORMS[name](_checked_view(state, settings))
            return _fetch(url or "", name, settings)

        def write(path: Path, settings: Settings) -> bool:
            return replace_file(
                path, text := make(settings), check or (), is_secret=holds_key(text)
            )

        if output is None:
            click.echo(text := make(settings), nl=False)
            if holds_key(text):
                warn("this export holds the key of the passes; --output keeps it from other users")
        elif watches:
            with stop_requests() as stop:
                load = settings_loader()  # each time, so that it needs no SIGHUP
                watch(lambda: write(output, load()), reload or (), interval, stop, tell)
        elif write(output, settings) and reload:
            run_command(reload, "the server has the old file")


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
        view = _checked_view(state, settings)
        trial.against(view._replace(settings=_acting(view.settings)), requests)
    else:
        trial.forward(requests, _acting(settings), refresh)
    tables = trial.tables()
    if as_json:
        echo_json(tables)
    else:
        click.echo(titled(tables, _HEADINGS))


def _acting(settings: Settings) -> Settings:
    return replace(settings, challenge=replace(settings.challenge, dry_run=False))


def _checked_view(state: Path, settings: Settings) -> View:
    view = View.of_directory(state, settings)
    for warning in view.policy_warnings():
        _warn_once(warning)
    return view


def _warn_once(warning: str) -> None:
    said = click.get_current_context().meta.setdefault("warnings", set())
    if warning not in said:
        said.add(warning)
        warn(warning)


def _fetch(url: str, form: str, settings: Settings) -> str:
    body, headers = ask(url, settings.http.token, "GET", f"/v1/export/{form}")
    if headers.get("X-Footfall-Export") != form:
        raise FootfallError(f"{url} answers, but is no footfall")
    theirs = headers.get("X-Footfall-Settings", "").split()
    if ignored := [
        name for digest, name in export_digests(settings).items() if digest not in theirs
    ]:
        raise click.UsageError(
            f"--url would ignore {', '.join(ignored)}: the footfall at {url} applies its own "
            "settings. Give it the same and send it SIGHUP, or use --state"
        )
    return body.decode()
