"""The dashboard of a state directory, for a process that does not write to it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from footfall.models.defence.blocklist import Blocklist
from footfall.streams.decisions import DecisionFile
from footfall.streams.liveness import Liveness
from footfall.streams.settings import Settings
from footfall.streams.view import View
from footfall.tools.api.cache import Cached
from footfall.tools.api.controls import Controls
from footfall.tools.api.dashboard import FRESH_SECONDS, Dashboard
from footfall.tools.api.routing import Router


class _Snapshot(NamedTuple):
    view: View
    blocklist: Blocklist
    last_line: int | None


def saved_api(directory: Path, settings: Settings, opening: Mapping[str, str]) -> Router:
    """Serve the state as it is. It is read again when its files change."""

    @lru_cache(1)
    def read(_changes: object) -> _Snapshot:
        view = View.of_directory(directory, settings).as_run()
        return _Snapshot(view, view.blocklist(), view.last_line())

    def liveness() -> Liveness:
        last_line = snapshot().last_line
        age = last_line and max(0, int(time.time()) - last_line)
        return Liveness("finished", last_line, age, "This page reads a state, and no log.")

    def changed() -> None:
        snapshot.expire()
        dashboard.forget()

    def view() -> View:
        return snapshot().view

    snapshot = Cached(lambda: read(_changes_in(directory)), FRESH_SECONDS)
    takes_decisions = isinstance(view().decisions, DecisionFile) and bool(settings.http.token)
    dashboard = Dashboard(
        view,
        lambda: snapshot().blocklist,
        liveness,
        opening,
        takes_decisions=takes_decisions,
        state=directory,
    )
    controls = Controls(view, lambda: settings, changed)
    return Router([*dashboard.routes, *controls.routes], settings.http.token)


def _changes_in(directory: Path) -> frozenset[int]:
    """Give a value that changes with any commit or decision."""
    times = set()
    for path in *directory.glob("*"), *directory.glob("*/*.log"):
        with suppress(FileNotFoundError):
            times.add(path.stat().st_mtime_ns)
    return frozenset(times)
