"""`footfall control`: the operator's decisions."""

import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click
from msgspec import DecodeError, json

from footfall.models.defence.decisions import USUAL_DURATIONS, Decision, DecisionError, decide
from footfall.models.errors import FootfallError
from footfall.streams.decisions import decisions_in
from footfall.streams.settings import Settings
from footfall.streams.view import StateView
from footfall.tools.api.client import ask
from footfall.tools.options import DIRECTORY, json_option, with_settings
from footfall.tools.scopes import ScopeStatus, scopes_of
from footfall.tools.terminal import echo_json, printable, table

T = TypeVar("T")
Command = Callable[..., None]


class _Target(NamedTuple):
    """A state directory, or else a running footfall."""

    state: Path | None
    url: str
    settings: Settings

    def ask(self, kind: type[T], method: str, path: str = "/v1/decisions", **query: str) -> T:
        body, _ = ask(self.url, self.settings.http.token, method, path, **query)
        try:
            return json.decode(body, type=kind)
        except DecodeError:
            raise FootfallError(f"{self.url} answers, but is not footfall") from None


def _with_target(command: Command) -> Command:
    @click.option("--state", type=DIRECTORY, help="The state directory of a run, stopped or not.")
    @click.option("--url", help="Or the URL of a run or any worker. Changes need http.token.")
    @json_option
    @with_settings
    @wraps(command)
    def located(state: Path | None, url: str | None, settings: Settings, **arguments: Any) -> None:
        if bool(state) == bool(url):
            raise click.UsageError("give either --state or --url")
        command(_Target(state, url or "", settings), **arguments)

    return located


def _with_duration(action: str) -> Callable[[Command], Command]:
    default = USUAL_DURATIONS[action]
    duration = click.option("--for", "duration", default=default, help="Such as 30m, 12h or 7d.")
    note = click.option("--note", default="", help="A reason, shown by `list`.")
    return lambda command: duration(note(_with_target(command)))


_agent_option = click.option("--agent", default="", help="Only for this exact user agent.")


@click.group(context_settings={"show_default": True})
def control() -> None:
    """Allow or block somebody, correct a verdict, or lift the challenges.

    A decision overrides footfall's own verdicts. It reaches nginx with the next export.

    \b
      footfall control allow 203.0.113.7 --for 7d --note "a reader wrote in" --state state
      footfall control list --state state
    """


@control.command()
@click.argument("client")
@_agent_option
@_with_duration("allow")
def allow(target: _Target, **given: Any) -> None:
    """Never block, limit or challenge an address or a network."""
    _decide(target, "allow", **given)


@control.command()
@click.argument("client")
@_agent_option
@_with_duration("block")
def block(target: _Target, **given: Any) -> None:
    """Block an address or a network."""
    _decide(target, "block", **given)


@control.command()
@click.argument("client")
@click.argument("verdict", type=click.Choice(["human", "robot"]))
@_agent_option
@_with_duration("human")
def correct(target: _Target, verdict: str, **given: Any) -> None:
    """Give an address's sessions this verdict. A human is allowed, and a robot blocked."""
    _decide(target, verdict, **given)


@control.command()
@_with_duration("lift")
def lift(target: _Target, **given: Any) -> None:
    """Suspend all challenges for a time. Blocks and limits stay."""
    _decide(target, "lift", client="", agent="", **given)


@control.command()
@click.argument("id")
@_with_target
def remove(target: _Target, id: str, as_json: bool) -> None:
    """Remove a decision, by the id that `list` shows."""
    if target.state:
        removed = decisions_in(target.state).remove(id)
    else:
        removed = target.ask(Decision, "DELETE", id=id)
    echo_json(removed) if as_json else click.echo(f"Removed: {table([_cells(removed)], '<<<<<')}")


@control.command("list")
@_with_target
def show(target: _Target, as_json: bool) -> None:
    """List the decisions in force, and the active challenge scopes."""
    if target.state:
        view = StateView.of_directory(target.state, target.settings).as_last_run()
        decisions, scopes = view.decisions.current(), scopes_of(view, view.blocklist())
    else:
        decisions = target.ask(list[Decision], "GET")
        scopes = target.ask(list[ScopeStatus], "GET", "/v1/scopes")
    if as_json:
        echo_json({"decisions": decisions, "scopes": scopes})
        return
    click.echo(_table(decisions) if decisions else "No decision is in force.")
    click.echo("\nScopes:" if scopes else "\nNo scope is on.")
    for scope in scopes:
        doing = "challenged" if scope.challenged else "not challenged"
        click.echo(printable(f"  since {scope.began:%Y-%m-%d %H:%M} UTC, {doing}: {scope.summary}"))


def _decide(
    target: _Target, action: str, client: str, agent: str, duration: str, note: str, as_json: bool
) -> None:
    try:
        decision = decide(action, client, agent, duration, note, int(time.time()))
    except DecisionError as error:
        raise click.UsageError(printable(str(error))) from None
    if target.state:
        decisions_in(target.state).add(decision)
    else:
        terms = {"client": client, "agent": agent, "duration": duration, "note": note}
        decision = target.ask(Decision, "POST", action=action, **terms)
    echo_json(decision) if as_json else click.echo(_table([decision]))


def _table(decisions: list[Decision]) -> str:
    heading = ["id", "action", "whom", "until (UTC)", "note"]
    return table([heading, *map(_cells, decisions)], "<<<<<")


def _cells(decision: Decision) -> list[str]:
    whom = " ".join(filter(None, [decision.client or "all scopes", decision.user_agent]))
    return [decision.id, decision.action, whom, f"{decision.until:%Y-%m-%d %H:%M}", decision.note]
