"""What `links` and `simulate` share: their input options, and how they print figures."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.links.suggestions import Survey
from footfall.models.plurals import numbered
from footfall.models.records import Estimate, Gain
from footfall.streams.embedded.replay import state_after
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.view import StateView
from footfall.tools.options import DIRECTORY, FILE, optional_logs_argument, with_log_settings
from footfall.tools.process import tune_garbage_collector
from footfall.tools.terminal import warn

Surveys = Callable[[], list[Survey]]


def with_surveys(command: Callable[..., None]) -> Callable[..., None]:
    """Add LOG..., `--state`, `--site` and `--host`. Pass `surveys`, None without LOG or state."""

    @optional_logs_argument
    @click.option("--state", type=DIRECTORY, help="The state directory of a run, instead of LOGs.")
    @click.option("--site", type=FILE, help="The site's links, as a CSV or JSON file.")
    @click.option("--host", help="Only this site, where the log names hosts.")
    @with_log_settings
    @wraps(command)
    def supplied(
        logs: tuple[Path, ...],
        state: Path | None,
        site: Path | None,
        host: str | None,
        settings: Settings,
        **arguments: Any,
    ) -> None:
        if logs and state:
            raise click.UsageError("give LOGs or --state, not both")
        if site:
            settings = replace(settings, links=replace(settings.links, site=str(site)))

        def surveys() -> list[Survey]:
            found = _load(logs, state, settings)
            if host and host not in (hosts := [each.host for each in found]):
                others = ", ".join(filter(None, hosts[:10])) or "no host"
                raise FootfallError(f"people viewed no page of {host}; the log names {others}")
            return [each for each in found if host in (None, each.host)]

        command(surveys=surveys if logs or state else None, settings=settings, **arguments)

    return supplied


def format_estimate(figure: Estimate | None, scale: float = 1, *, is_change: bool = False) -> str:
    """Write a mean with its deviation, or for a change with its standard error."""
    if figure is None:
        return "-"
    spread = figure.error if is_change else figure.deviation
    return f"{figure.mean * scale:{'+' * is_change}z.1f} ± {spread * scale:.1f}"


def format_gain(gain: Gain) -> str:
    """Describe what a change to the links gains."""
    return (
        f"throughput {format_estimate(gain.throughput, 100, is_change=True)} points, "
        f"clicks saved {format_estimate(gain.clicks, is_change=True)}"
    )


def no_suggestion(surveys: list[Survey]) -> str:
    """Explain why no link can be suggested."""
    searches = numbered(sum(each.searches for each in surveys), "search", "searches")
    return (
        f"Too little evidence to suggest a link. Of {searches} by people, "
        f"{sum(each.backtracked for each in surveys):,} turned back somewhere, "
        "and no page was looked for in one place often enough."
    )


def _load(logs: tuple[Path, ...], state: Path | None, settings: Settings) -> list[Survey]:
    if state:
        return StateView.of_directory(state, settings).surveys()
    Inputs(logs).check()
    tune_garbage_collector()
    with state_after(logs, settings, warn) as saved:
        return StateView.of_run(saved, settings).surveys()
