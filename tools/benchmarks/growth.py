"""How time, memory and state grow when every line has a new client, user agent and page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from footfall.tools.benchmarks.logs import write_lines
from footfall.tools.benchmarks.programs import run_footfall
from footfall.tools.evaluation.tables import Row
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.traffic import START


def strangers(lines: int, seconds: float) -> Iterator[str]:
    """Spread evenly over so many seconds of log time."""
    for n in range(lines):
        client = f"2001:db8:{n >> 16:x}:{n & 0xFFFF:x}::1"
        agent = f"Mozilla/5.0 (X11; Linux x86_64; rv:{n}.0) Gecko/20100101 Firefox/{n}.0"
        time = START + int(n * seconds / lines)
        yield Hit(time, Actor.SCRAPER, client, agent, f"/item/{n}", 5000).line()


def growth_of(lines: int, seconds: float, scratch: Path, settings: Sequence[str]) -> Row:
    log, state = scratch / "access.log", scratch / "state"
    write_lines(log, strangers(lines, seconds))
    cost = run_footfall([log], scratch / "out", settings, "--state", state, "--flush")
    size = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
    return {
        "lines": lines,
        "log_hours": round(seconds / 3600, 1),
        "wall_seconds": round(cost.wall, 1),
        "cpu_seconds": round(cost.cpu, 1),
        "peak_megabytes": round(cost.memory / 1e6),
        "state_megabytes": round(size / 1e6),
    }
