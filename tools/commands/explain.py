"""`footfall explain`: why a client has its verdicts, and what the model's rules say."""

from collections.abc import Iterator
from itertools import zip_longest
from math import ceil
from pathlib import Path

import click

from footfall.models.addresses import canonical_client
from footfall.models.defence.decisions import DecisionIndex, corrected
from footfall.models.errors import FootfallError
from footfall.models.parsing.clients import address_in
from footfall.models.plurals import quantity
from footfall.models.robots.outlines import Outline, outlines_of
from footfall.streams.decisions import decisions_in
from footfall.streams.explanations import Explanation, from_logs, from_state
from footfall.streams.model_store import current_model, load_model
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.state.directory import EMBEDDED, read_state
from footfall.streams.view import SITE_REPLICA, StateView
from footfall.tools.options import DIRECTORY, json_option, optional_logs_argument, with_log_settings
from footfall.tools.terminal import echo_json, printable, table

FEATURE_COLUMNS = 3


@click.command()
@click.argument("client", required=False)
@optional_logs_argument
@click.option("--state", type=DIRECTORY, help="The state directory of a run or a worker.")
@click.option("--model", "of_model", is_flag=True, help="Print the fuzzy rules instead.")
@json_option
@with_log_settings
def explain(
    client: str | None,
    logs: tuple[Path, ...],
    state: Path | None,
    of_model: bool,
    as_json: bool,
    settings: Settings,
) -> None:
    """Show a client's sessions, with their verdicts, reasons and features.

    With --state, only the sessions still in the archive are shown.

    \b
      footfall explain 203.0.113.7 access.log
      footfall explain 203.0.113.7 --state state
      footfall explain --model --state state
    """
    if of_model and client is None:
        _explain_model(state, settings, as_json)
    elif of_model or client is None or bool(logs) == bool(state):
        raise click.UsageError("give CLIENT with either LOG... or --state, or else --model")
    else:
        _explain_client(client, logs, state, settings, as_json)


def _explain_client(
    given: str, logs: tuple[Path, ...], state: Path | None, settings: Settings, as_json: bool
) -> None:
    if (address := canonical_client(given) or address_in(given)) is None:
        raise click.UsageError(f"CLIENT must be an address or a host name, not {given!r}")
    client, listings = settings.recorded(address), list[str]()
    if state:
        explanations = from_state(client, state, settings)
        explanations, listings = _apply_decisions(address, explanations, state, settings)
        missing = (
            f"{state} knows no session of {given}. Its archive keeps only what "
            "archive.retention_days and archive.most_bytes allow; give the logs instead"
        )
    else:
        Inputs(logs).check()
        explanations = from_logs(client, logs, settings)
        missing = f"no usable line is from {given}; `footfall parse` shows how clients are read"
    if not (explanations or listings):
        raise FootfallError(missing)
    if as_json:
        echo_json({"client": client, "listed": listings, "sessions": explanations})
        return
    click.echo(f"{client}: {quantity(len(explanations), 'session')}")
    for listing in listings:
        click.echo(printable(f"  {listing}"))
    for explanation in explanations:
        click.echo("\n".join(["", *map(printable, _session_lines(explanation))]))


def _apply_decisions(
    address: str, explanations: list[Explanation], state: Path, settings: Settings
) -> tuple[list[Explanation], list[str]]:
    """Apply the operator's corrections. Also tell how the address is listed now, and why."""
    decided, listings = DecisionIndex(decisions_in(state).current()), list[str]()
    has_site = (state / EMBEDDED).exists() or any(state.glob(f"{SITE_REPLICA}-*"))
    blocklist = (
        StateView.of_directory(state, settings).as_last_run().blocklist() if has_site else None
    )
    for agent in [each.user_agent or "" for each in explanations] or [""]:
        if decision := decided.find(address, agent):
            until = f"until {decision.until:%Y-%m-%d %H:%M} UTC"
            why = f"by decision {decision.id} on {decision.client}, {until}: {decision.note}"
            listings.append(f"{decision.action}, {why.removesuffix(': ')}")
        elif listed := blocklist and blocklist.find(address, agent):
            why = f"by its {listed.scope}: {listed.kind}, {listed.actor}"
            listings.append(f"{listed.action}, {why}")
        elif blocklist:
            scopes = (each for each in blocklist.scopes if each.may_cover(address, agent))
            listings += (f"newcomers are challenged in the scope {each}" for each in scopes)
    found = [corrected(e, decided.find(address, e.user_agent or "")) for e in explanations]
    return found, list(dict.fromkeys(listings))


def _session_lines(explanation: Explanation) -> Iterator[str]:
    span = f"{explanation.start:%Y-%m-%d %H:%M:%S} to {explanation.time:%H:%M:%S} UTC"
    heading = f"{span}, {quantity(explanation.requests, 'request')}"
    if not explanation.final:
        heading += " at its last verdict, still open" if explanation.model else ", still open"
    yield heading
    score = None if explanation.score is None else f"score {explanation.score:.2f}"
    rows = [
        ("verdict", ", ".join(filter(None, [explanation.verdict, explanation.kind, score]))),
        *(("because", reason) for reason in explanation.reasons),
        ("certainty", explanation.certainty),
        ("decided", explanation.decided and f"{explanation.decided:%Y-%m-%d %H:%M:%S} UTC"),
        ("actor", explanation.actor),
        ("identity", explanation.identity),
        ("user agent", explanation.user_agent),
        ("owner", explanation.owner),
        ("host", explanation.host),
        ("session", explanation.session),
        ("model", explanation.model),
    ]
    yield from table([(name, text) for name, text in rows if text], "<<", "  ").splitlines()
    features = [(name, _number(value)) for name, value in explanation.features.items() if value]
    if features:
        yield "  features that are not 0"
        height = ceil(len(features) / FEATURE_COLUMNS)
        columns = [features[start : start + height] for start in range(0, len(features), height)]
        lines = zip_longest(*columns, fillvalue=("", ""))
        cells = [[cell for feature in line for cell in feature] for line in lines]
        yield from table(cells, "<>" * len(columns), "    ").splitlines()


def _explain_model(state: Path | None, settings: Settings, as_json: bool) -> None:
    if state:
        model = current_model(read_state(state, "training-0"))
    else:
        model = load_model(settings.robots.model)
    outlines = outlines_of(model)
    if as_json:
        echo_json({"version": model.version, "rules": outlines})
        return
    click.echo(
        f"Model {printable(model.version)}: {quantity(len(outlines), 'rule')} over "
        f"{quantity(len(model.features), 'feature')}, of which the weightiest are shown.\n"
        "A score is the mean of the rules' proposals, weighted by how well the session fits each."
    )
    for number, outline in enumerate(outlines, 1):
        click.echo("\n".join(["", f"Rule {number}", *_rule_lines(outline)]))


def _rule_lines(outline: Outline) -> Iterator[str]:
    terms = [f"{c.feature} is {c.level} (about {_number(c.about)})" for c in outline.conditions]
    yield "  IF   " + ("\n  and  ".join(terms) or "any session")
    yield f"  THEN {outline.verdict} (proposes {outline.score:.2f})"
    for side, slopes in ("robot", outline.raised_by), ("human", outline.lowered_by):
        if slopes:
            moves = ", ".join(f"{name} {slope:+.2f}" for name, slope in slopes.items())
            yield f"  towards {side}: {moves}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
