"""`footfall links`"""

from dataclasses import replace
from typing import get_args

import click
import msgspec

from footfall.models.links.settings import Strategy
from footfall.models.links.suggestions import suggestions
from footfall.models.records import Suggestion
from footfall.streams.settings import Settings
from footfall.tools.options import json_option
from footfall.tools.surveys import Surveys, format_gain, no_suggestion, with_surveys
from footfall.tools.terminal import echo_json, printable


@click.command()
@click.option(
    "--strategy", type=click.Choice(get_args(Strategy)), help="How candidate links are ranked."
)
@json_option
@with_surveys
def links(
    surveys: Surveys | None, strategy: Strategy | None, as_json: bool, settings: Settings
) -> None:
    """Suggest the links that a site lacks, from where people look for a page and turn back.

    \b
      footfall links access.log
      footfall links --state state --strategy time --json
    """
    if surveys is None:
        raise click.UsageError("give a LOG or --state")
    chosen = msgspec.structs.replace(settings.links, strategy=strategy or settings.links.strategy)
    found = [replace(survey, settings=chosen) for survey in surveys()]
    suggested = suggestions(found, settings.ants, chosen.top)
    if as_json:
        echo_json(suggested)
    elif suggested:
        click.echo("\n\n".join(map(_paragraph, suggested)))
    if not suggested:
        click.echo(no_suggestion(found), err=as_json)


def _paragraph(each: Suggestion) -> str:
    site = f"{each.host}: " if each.host else ""
    clicks = "1 click" if each.clicks_saved == 1 else f"{each.clicks_saved} clicks"
    lines = [
        f"{each.rank}. {site}Link to {each.target} from {each.expected}",
        f"   {100 * each.backtracks / each.visits:.0f} % of its visits looked there first "
        f"({each.backtracks:,} of {each.visits:,}), and would each save {clicks}",
        f"   It is found from {each.actual}",
        f"   Simulated: {format_gain(each.gain)}",
    ]
    if each.gain.throughput.mean < 0:
        lines.append("   It helps those visitors, but in the simulation it leads others astray")
    return "\n".join(map(printable, lines))
