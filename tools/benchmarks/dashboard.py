"""The dashboard benchmark: how soon each view answers, and what an open page costs ingestion."""

import json
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen
from zlib import crc32

from footfall.models.addresses import address_of
from footfall.models.errors import FootfallError
from footfall.models.records import utc
from footfall.models.time import DAY, HOUR
from footfall.tools.benchmarks.programs import execute, footfall_command, free_port
from footfall.tools.benchmarks.stopwatch import read_metrics
from footfall.tools.benchmarks.workloads import Workload, count_lines, lines_of, write_lines
from footfall.tools.evaluation.result_tables import Row

# What the page asks for, and how often.
REFRESH_SECONDS = 1
TRAFFIC = "subject,sessions,defence,actor,client,path"
NOW = {"last": "900", "parts": TRAFFIC}
# Ingestion is timed on this much of the large log.
TIMED_LINES = 1_000_000

Query = dict[str, str]


class DashboardTest:
    """Times the dashboard on a log that is repeated to at least so many requests."""

    def __init__(self, log: Workload, requests: int) -> None:
        self._scratch, self._settings = log.scratch, log.settings
        self._log = log.scratch / "large.log"
        times = ceil(requests / max(count_lines(*log.files), 1))
        write_lines(self._log, (c for text in lines_of(*log.files) for c in _repeated(text, times)))

    def views(self, repeats: int, state: Path | None) -> list[Row]:
        """Time each kind of view as the page opens it, which is never from the cache."""
        if not (state := state or self._scratch / "state").exists():
            execute(footfall_command(self._settings, "run", self._log, "--state", state))
        seconds: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        with self._serving("report", "--state", state) as url:
            week = _get(url, "report", {})
            for name, (route, query) in [*_views(week).items()] * repeats:
                seconds[name].append(_timed(url, route, query))
        return [{"archived_requests": week["parties"][-1]["requests"]}] + [
            {
                "view": name,
                "first_screen_seconds": round(median(first for first, _ in times), 2),
                "whole_page_seconds": round(median(whole for _, whole in times), 2),
            }
            for name, times in seconds.items()
        ]

    def ingestion(self, repeats: int) -> list[Row]:
        """Time a backlog with no page open, with Now open, and with all the time open."""
        write_lines(log := self._scratch / "timed.log", islice(lines_of(self._log), TIMED_LINES))
        lines = count_lines(log)
        pages = {"none": None, "Now": NOW, "All": {"parts": TRAFFIC}}
        # They take turns, and the quickest run stands for each, since noise only ever adds time.
        turns = [
            [self._read(log, lines, query) for query in pages.values()] for _ in range(repeats)
        ]
        walls = [min(times) for times in zip(*turns, strict=True)]
        return [
            {
                "open_view": name,
                "wall_seconds": round(wall, 1),
                "slower_percent": round(100 * (wall / walls[0] - 1), 1),
            }
            for name, wall in zip(pages, walls, strict=True)
        ]

    def _read(self, log: Path, lines: int, query: Query | None) -> float:
        """Time how long a followed log takes to be read, while a page asks as the real one does."""

        def keep_asking(*questions: tuple[str, Query]) -> None:
            with suppress(OSError):
                while True:
                    for route, asked in questions:
                        _get(url, route, asked)
                    time.sleep(REFRESH_SECONDS)

        with ThreadPoolExecutor() as threads, self._serving("run", log, "--follow") as url:
            began = time.perf_counter()
            if query:
                threads.submit(keep_asking, ("status", {}), ("alerts", {}))
                threads.submit(keep_asking, ("report", query))
            while _lines_read(url) < lines:
                time.sleep(0.25)
            return time.perf_counter() - began

    @contextmanager
    def _serving(self, *arguments: str | Path) -> Iterator[str]:
        port, quiet = free_port(), subprocess.DEVNULL
        command = footfall_command(self._settings, *arguments, "--port", port)
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
            try:
                while not _listens(port):
                    if process.poll() is not None:
                        raise FootfallError(f"footfall {arguments[0]} exited before it listened")
                    time.sleep(0.05)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def _repeated(text: str, count: int) -> Iterator[str]:
    """Repeat a line from other networks. Half of all paths are another path in each copy."""
    client, _, rest = text.partition(" ")
    head, slash, tail = rest.partition(" /")
    is_own = slash and crc32(tail.partition(" ")[0].encode()) % 2
    for number in range(count):
        other = client
        if address := address_of(client):
            moved = int(address) + (7 * number << address.max_prefixlen - 8)
            other = str(type(address)(moved % (1 << address.max_prefixlen)))
        yield f"{other} {head} /copy{number}/{tail}" if is_own and number else f"{other} {rest}"


def _views(week: dict[str, Any]) -> dict[str, tuple[str, Query]]:
    """List the page's queries. Each that opens a row opens the largest."""
    first, end = week["period"]
    seventh = (end - first) // 7

    def period(start: int, stop: int) -> Query:
        return {"start": utc(start).isoformat(), "end": utc(stop).isoformat()}

    views = {
        "Now": NOW,
        "3 hours": period(end - 3 * HOUR, end),
        "24 hours": {"last": str(DAY)},
        "typed: all but the first and last seventh": period(first + seventh, end - seventh),
        "all": {},
        "all, by network": {"parts": TRAFFIC.replace("client", "network")},
        "all, by user agent": {"parts": TRAFFIC.replace("client", "agent")},
        "robots": {"who": "robots"},
        "crawler ledger": {"parts": "ledger"},
        "people and links": {"parts": "people"},
    }
    for dimension in "actor", "client", "network", "owner", "agent", "path":
        if name := next((r["name"] for r in week[f"{dimension}s"] if len(r["name"]) > 1), None):
            parts = ",".join(part for part in TRAFFIC.split(",") if part != dimension)
            views[f"the largest {dimension}"] = {dimension: name, "parts": parts}
    for spike in week["spikes"][-1:]:
        views["a spike"] = period(spike["start"] - 300, spike["end"] + 300)
    found = {
        name: ("report", {"parts": TRAFFIC, "streamed": "1"} | query)
        for name, query in views.items()
    }
    searches = {"an address": views["the largest client"]["client"], "a word": "bot"}
    return found | {f"search for {name}": ("search", {"text": t}) for name, t in searches.items()}


def _get(url: str, route: str, query: Query) -> Any:
    with urlopen(f"{url}/v1/{route}?{urlencode(query)}") as response:
        return json.load(response)


def _timed(url: str, route: str, query: Query) -> tuple[float, float]:
    """Give the seconds until the first part of an answer, and until the last."""
    began = time.perf_counter()
    with urlopen(f"{url}/v1/{route}?{urlencode(query)}") as response:
        parts = [(line, time.perf_counter() - began) for line in response]
    if parts[-1][0].startswith(b'{"error"'):
        raise FootfallError(f"the dashboard answers {parts[-1][0].decode()}")
    return parts[0][1], parts[-1][1]


def _lines_read(url: str) -> int:
    with urlopen(f"{url}/metrics") as response:
        return read_metrics(response.read().decode()).lines


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
