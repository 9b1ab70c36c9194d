"""The speed of `footfall run` beside GoAccess, and its growth when every client is new."""

import json
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.models.parsing.combined import read_combined
from footfall.models.records import utc
from footfall.models.time import HOUR
from footfall.tools.benchmarks.programs import FOOTFALL, ResourceUsage, execute, footfall_command
from footfall.tools.benchmarks.workloads import (
    Workload,
    count_lines,
    firefox,
    lines_of,
    write_lines,
)
from footfall.tools.evaluation.result_tables import Row
from footfall.tools.synthetic.generator import START
from footfall.tools.synthetic.hits import ActorKind, Hit

SHORT_LOG_LINES = 6
CROWD_SECONDS = 25 * 60  # less than a session's timeout
SWARM_PEOPLE = SWARM_AGENTS = 200
SWARM_LINES_A_SECOND = 50


def embedded_speed(log: Workload, repeats: int, swarm_lines: int) -> list[Row]:
    """Time `footfall run` and GoAccess on the unzipped log and on a swarm."""
    real, as_json, swarm, short = (log.scratch / n for n in ("log", "json", "swarm", "short"))
    write_lines(real, lines_of(*log.files))
    write_lines(as_json, _as_json(real))
    write_lines(swarm, _swarm(swarm_lines))
    write_lines(short, islice(lines_of(real), SHORT_LOG_LINES))
    goaccess = "goaccess", "--log-format=COMBINED", "-o", str(log.scratch / "report.html")
    run = footfall_command(log.settings, "run", "--out", log.scratch / "out")
    commands = [[*goaccess, str(path)] for path in (real, swarm)]
    commands += [[*run, str(path)] for path in (real, as_json, swarm, short)]
    # They take turns, so that a busy spell on the machine slows all, and the quickest run stands
    # for each, since noise only ever adds time.
    turns = [[execute(each) for each in (*commands, [*FOOTFALL, "--help"])] for _ in range(repeats)]
    peer, swarm_peer, ours, on_json, on_swarm, start, on_help = map(min, zip(*turns, strict=True))
    lines, swarm_size = count_lines(real), count_lines(swarm)
    return [
        _row(log.name, lines, "GoAccess", peer, peer),
        _row(log.name, lines, "footfall", ours, peer),
        _row(log.name, lines, "footfall, on the log as JSON", on_json, peer),
        _row("swarm", swarm_size, "GoAccess", swarm_peer, swarm_peer),
        _row("swarm", swarm_size, "footfall", on_swarm, swarm_peer),
        {"start": f"a log of {SHORT_LOG_LINES} lines", "wall_seconds": round(start.wall, 2)},
        {"start": "--help", "wall_seconds": round(on_help.wall, 2)},
    ]


def swarm_growth(lines: int, settings: Sequence[str]) -> Row:
    """Measure the time, memory and state that a swarm takes."""
    return {"lines": lines} | _run_with_state(_swarm(lines), settings)


def crowd_growth(sessions: int, settings: Sequence[str]) -> Row:
    """Measure the same for many open sessions, which a few late lines close all at once."""
    crowd = _new_visitors(range(sessions), START, CROWD_SECONDS)
    late = _new_visitors(range(sessions, sessions + 10), START + CROWD_SECONDS + HOUR, HOUR)
    return {"open_sessions": sessions} | _run_with_state(chain(crowd, late), settings)


def _run_with_state(lines: Iterable[str], settings: Sequence[str]) -> Row:
    with TemporaryDirectory(prefix="footfall-") as folder:
        log, state, out = (Path(folder, name) for name in ("access.log", "state", "out"))
        write_lines(log, lines)
        options = "--out", out, "--state", state, "--flush"
        usage = execute(footfall_command(settings, "run", log, *options))
        size = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
        sessions = count_lines(out / "sessions.jsonl")
    return {"sessions": sessions, **_columns(usage), "state_megabytes": round(size / 1e6)}


def _row(log: str, lines: int, program: str, usage: ResourceUsage, peer: ResourceUsage) -> Row:
    return {
        "log": log,
        "program": program,
        **_columns(usage),
        "lines_a_second": round(lines / usage.wall),
        "relative_speed": round(peer.wall / usage.wall, 2),
    }


def _columns(usage: ResourceUsage) -> Row:
    return {
        "wall_seconds": round(usage.wall, 1),
        "cpu_seconds": round(usage.cpu, 1),
        "peak_megabytes": round(usage.memory / 1e6),
    }


def _as_json(log: Path) -> Iterator[str]:
    for entry in filter(None, map(read_combined, lines_of(log))):
        fields = {
            "time_iso8601": utc(entry.time).isoformat(),
            "remote_addr": entry.client,
            "remote_user": entry.user,
            "request": entry.request,
            "status": str(entry.status),
            "body_bytes_sent": str(entry.size),
            "http_referer": entry.referer,
            "http_user_agent": entry.user_agent,
        }
        yield json.dumps(fields, separators=(",", ":"))


def _swarm(lines: int) -> Iterator[str]:
    """Generate some people, and then a new IPv4 address and a new page in every line."""
    for n in range(SWARM_PEOPLE):
        who, page = (ActorKind.PERSON, f"198.51.{n}.7", firefox(n)), f"/articles/{n % 20}"
        yield Hit(START + n, *who, page, 5000).line()
        for asset in "/site.css", "/site.js":
            yield Hit(START + n, *who, asset, 5000, f"https://example.org{page}").line()
    for n in range(lines):
        client = IPv4Address((n + 1) * 2_654_435_761 % (1 << 32))  # odd, so none comes twice
        who = ActorKind.SCRAPER, str(client), firefox(n % SWARM_AGENTS)
        yield Hit(START + SWARM_PEOPLE + n // SWARM_LINES_A_SECOND, *who, f"/item/{n}", 5000).line()


def _new_visitors(numbers: range, start: int, seconds: float) -> Iterator[str]:
    """Generate one line for each new visitor, evenly over so many seconds of log time."""
    for place, n in enumerate(numbers):
        client = f"2001:db8:{n >> 16:x}:{n & 0xFFFF:x}::1"
        time = start + int(place * seconds / len(numbers))
        yield Hit(time, ActorKind.SCRAPER, client, firefox(n), f"/item/{n}", 5000).line()
