"""`footfall rules`"""

from difflib import get_close_matches
from pathlib import Path
from typing import get_args

import click

from footfall.models.prediction.profiles import Profile
from footfall.models.tokens import masked
from footfall.streams.settings import Settings
from footfall.streams.stages.rule_miner import RuleMiner
from footfall.streams.state.directory import read_state
from footfall.streams.state.store import Store
from footfall.tools.options import json_option, state_option, with_settings
from footfall.tools.run_summary import format_rule
from footfall.tools.terminal import echo_json, percentage, table, tell, warn

LEGEND = "Support is a share of the cluster's sessions, and confidence of those with the left side."


@click.command()
@click.argument("page", required=False)
@state_option
@click.option(
    "--profile", type=click.Choice(get_args(Profile)), default="global", show_default=True
)
@click.option("--host", help="Only this site, where the log names hosts.")
@click.option("--limit", type=click.IntRange(min=1), help="List only this many.")
@json_option
@with_settings
def rules(
    page: str | None,
    state: Path,
    profile: Profile,
    host: str | None,
    limit: int | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """List the rules learned so far, or those that start from PAGE.

    The best supported come first. Any thresholds can be applied, with no need for the log:

    \b
      footfall rules --state state /pricing
      footfall rules --state state --set rules.min_confidence=0.3
    """
    stage = RuleMiner(Store(read_state(state, "rules-0")), settings.rules)
    listed = [rule for rule in stage.listing(profile) if host in (None, rule.host)]
    found = [rule for rule in listed if page is None or masked(page) == rule.after[-1]]
    found = sorted(found, key=lambda rule: (-rule.sessions, -rule.confidence))[:limit]
    if as_json:
        echo_json(found)
    elif found:
        rows = [["count", "support", "confidence", "cluster", "rule"]]
        for rule in found:
            shares = map(percentage, (rule.support, rule.confidence))
            rows.append([f"{rule.count:,}", *shares, rule.cluster or "all", format_rule(rule)])
        click.echo(table(rows, ">>><<"))
        tell(LEGEND)
    elif near := get_close_matches(page or "", {rule.after[-1] for rule in listed}, 1):
        warn(f"no {profile} rule starts from {page}; did you mean {near[0]}?")
    else:
        warn(
            f"no {profile} rule {f'from {page} ' if page else ''}passes the thresholds. "
            "Rules come from closed sessions that are not a robot's"
        )
