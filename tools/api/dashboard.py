"""The dashboard, and the routes that it asks. None of them takes SQL."""

import time
from collections import ChainMap
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import LRUCache
from msgspec.structs import replace

from footfall.models.defence.blocklist import Blocklist
from footfall.models.records import Alert
from footfall.models.time import END_OF_TIME
from footfall.streams.archive.selection import WHO, Selection, period_of
from footfall.streams.liveness import Liveness
from footfall.streams.view import StateView
from footfall.tools.api.routing import CPU_SHARE, Cached, RefusalError, Response, Route
from footfall.tools.report.data import PARTS, report_parts
from footfall.tools.report.display import Data
from footfall.tools.report.page import report_page
from footfall.tools.report.search import search

HTML = "text/html; charset=utf-8"
# What a live dashboard opens on: the last 15 minutes.
NOW = {"last": "900"}
FRESH_SECONDS = 1
# With no backlog to work off, an open view may take this part of the processor.
IDLE_SHARE = 0.2
# Readers of the same view share its answer. This many views are cached.
MOST_VIEWS = 32


class Dashboard:
    """Holds those routes. `opening` is the view that the page starts with, as in its address."""

    def __init__(
        self,
        view: Callable[[], StateView],
        blocklist: Callable[[], Blocklist],
        liveness: Callable[[], Liveness],
        opening: Mapping[str, str],
        warnings: Sequence[str] = (),
        *,
        takes_decisions: bool,
        state: Path | None = None,
    ) -> None:
        self._view, self._blocklist, self._liveness = view, blocklist, liveness
        self._warnings, self._lock = warnings, Lock()
        self._setup = {"is_dashboard": True, "opening": opening, "takes_decisions": takes_decisions}
        self._setup["state"] = state and str(state)  # for the commands that the page names
        self._reports: LRUCache[object, Cached[Data]] = LRUCache(MOST_VIEWS)
        self.routes = [
            Route("/", self.page, HTML),
            Route("/v1/report", self.report, slow=True),
            Route("/v1/search", self.search, slow=True),
            Route("/v1/status", self.status),
            Route("/v1/alerts", self.alerts),
        ]

    def page(self) -> Response:
        """Serve the dashboard."""
        body = report_page(self._setup).encode()
        return Response(body, HTML, headers=(("X-Frame-Options", "DENY"),))

    def report(
        self,
        start: str = "",
        end: str = "",
        last: str = "",
        parts: str = ",".join(PARTS),
        who: str = "",
        host: str = "",
        kind: str = "",
        actor: str = "",
        owner: str = "",
        network: str = "",
        client: str = "",
        agent: str = "",
        path: str = "",
        streamed: str = "",
    ) -> Any:
        """Get the dashboard's data. The parameters and fields may change in any release.

        The period is from `start` to `end`, in ISO 8601, or else all; or the `last` seconds.
        If `streamed` is set, each part comes when it is ready, as a line of JSON.
        """
        try:
            period = period_of(start, end)
        except ValueError as error:
            raise RefusalError(str(error)) from None
        if last and not (last.isdecimal() and len(last) < 10 and int(last)):
            raise RefusalError("`last` takes seconds, such as 900")
        wanted = tuple(dict.fromkeys(parts.split(",")))
        for name, given, known in ("who", {who} - {""}, WHO), ("parts", set(wanted), PARTS):
            if not given.issubset(known):
                raise RefusalError(f"{name} takes {', '.join(known)}")
        selection = Selection(*period, who, host, kind, actor, owner, network, client, agent, path)

        def make() -> Generator[Data, None, None]:
            selected = self._of_last(int(last), selection) if last else selection
            return report_parts(self._view(), selected, wanted, self._warnings, self._blocklist())

        if streamed:
            return make()
        with self._lock:
            fresh = Cached(lambda: dict(ChainMap(*make())), FRESH_SECONDS, self._share)
            cached = self._reports.setdefault((selection, last, frozenset(wanted)), fresh)
        return cached()

    def search(self, text: str) -> list[dict[str, Any]]:
        """Answer the dashboard's search box. The fields may change in any release."""
        return search(self._view(), text, self._blocklist())

    def status(self) -> Liveness:
        """Tell whether the answers are up to date, and the age of the newest line."""
        self._view()  # a worker without one cannot speak for the cluster
        return self._liveness()

    def alerts(self) -> list[Alert]:
        """List the alerts that are firing."""
        return self._view().firing()

    def clear_cache(self) -> None:
        with self._lock:
            self._reports.clear()

    def _share(self) -> float:
        return CPU_SHARE if self._liveness().state == "behind" else IDLE_SHARE

    def _of_last(self, seconds: int, selection: Selection) -> Selection:
        """Select the last `seconds` up to now, or up to the newest line if that is older."""
        now, last_line = int(time.time()), self._liveness().last_line
        seen = min(last_line or now, self._view().clock() or END_OF_TIME)
        end = 1 + (max(now, seen) if now - seen < seconds else seen)
        return replace(selection, start=max(0, end - seconds), end=end)
