"""`footfall parse`"""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click
from msgspec import json

from footfall.models.errors import FootfallError
from footfall.models.parsing.entries import unescape
from footfall.models.records import utc
from footfall.models.resources import Resource
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store
from footfall.tools.options import logs_argument, with_log_settings
from footfall.tools.terminal import safe_json, warn


@click.command()
@logs_argument
@click.option("--all", "in_full", is_flag=True, help="Add the host, the page and the timings.")
@with_log_settings
def parse(logs: tuple[Path, ...], in_full: bool, settings: Settings) -> None:
    """Print how each line is read, as JSON. Rejected lines are named on standard error.

    \b
      footfall parse access.log | head
      footfall parse access.log --format '$remote_addr|$time_iso8601|$request|$status'
    """
    Inputs(logs).check()
    intake = Intake(settings, warn)
    problems: list[str] = []
    with open_state(None) as database:
        for log in logs:  # each with a store of its own, so that none is skipped as a copy
            feed = Feed(Inputs([log]), Store(database), intake, settings.input.batch_bytes, warn)
            with closing(feed):
                for run in (run for batch in feed for run in batch):
                    parsed = list(_parsed(run, intake, in_full, bool(settings.privacy.key)))
                    sys.stdout.buffer.write(safe_json(json.Encoder().encode_lines(parsed)))
                    sys.stdout.flush()
            problems += feed.problems
    if problems:
        raise FootfallError("; ".join(problems))


def _parsed(run: Lines, intake: Intake, in_full: bool, private: bool) -> Iterator[object]:
    entries, places, reasons = intake.entries(run.lines)
    requests, is_usable = intake.reader.requests(entries)
    reasons |= dict.fromkeys(places[~is_usable].tolist(), "client")
    for place in sorted(reasons):
        why = f": {intake.why(run.lines[place])}" if intake.format else ""
        warn(f"{run.source}:{run.first + place} is rejected ({reasons[place]}){why}")
    numbers, entries = (run.first + places[is_usable]).tolist(), entries[is_usable]
    for number, request, user, is_escaped in zip(
        numbers, requests[is_usable].rows(), entries.user.tolist(), entries.escaped, strict=True
    ):
        user = unescape(user) if is_escaped else user
        details = {
            "host": request.host or None,
            "resource": Resource(request.resource).name.lower(),
            "page": request.page or None,
            "seconds": request.seconds,
            "upstream_seconds": request.upstream_seconds,
        }
        yield {
            "file": Path(run.source).name,
            "line": number,
            "time": utc(request.time),
            "client": request.client,
            "user": None if private or user in ("", "-") else user,
            "method": request.method or None,
            "path": request.path or None,
            "query": request.query or None,
            "status": request.status,
            "bytes": request.size,
            "referer": request.referer or None,
            "user_agent": request.user_agent or None,
        } | (details if in_full else {})
