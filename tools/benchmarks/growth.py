"""How time, memory and state grow when every line has a new client, user agent and page."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.models.clock import HOUR
from footfall.tools.benchmarks.logs import lines_of, write_lines
from footfall.tools.benchmarks.programs import run_footfall
from footfall.tools.evaluation.tables import Row
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.traffic import START

LINES_A_SECOND = 10  # of log time
CROWD_SECONDS = 25 * 60  # less than a session's timeout


def growth_of(lines: int, scratch: Path, settings: Sequence[str]) -> Row:
    log = _strangers(range(lines), START, lines / LINES_A_SECOND)
    return {"lines": lines} | _cost_of(log, scratch, settings)


def crowd_of(sessions: int, scratch: Path, settings: Sequence[str]) -> Row:
    """A few lines an hour later close them all at once."""
    crowd = _strangers(range(sessions), START, CROWD_SECONDS)
    late = _strangers(range(sessions, sessions + 10), START + CROWD_SECONDS + HOUR, HOUR)
    return {"open_sessions": sessions} | _cost_of(chain(crowd, late), scratch, settings)


def _strangers(numbers: range, start: int, seconds: float) -> Iterator[str]:
    """Spread evenly over so many seconds of log time."""
    for place, n in enumerate(numbers):
        client = f"2001:db8:{n >> 16:x}:{n & 0xFFFF:x}::1"
        agent = f"Mozilla/5.0 (X11; Linux x86_64; rv:{n}.0) Gecko/20100101 Firefox/{n}.0"
        time = start + int(place * seconds / len(numbers))
        yield Hit(time, Actor.SCRAPER, client, agent, f"/item/{n}", 5000).line()


def _cost_of(lines: Iterable[str], scratch: Path, settings: Sequence[str]) -> Row:
    with TemporaryDirectory(dir=scratch) as folder:
        log, state, out = (Path(folder, name) for name in ("access.log", "state", "out"))
        write_lines(log, lines)
        cost = run_footfall([log], out, settings, "--state", state, "--flush")
        size = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
        sessions = sum(1 for _ in lines_of([out / "sessions.jsonl"]))
    return {
        "sessions": sessions,
        "wall_seconds": round(cost.wall, 1),
        "cpu_seconds": round(cost.cpu, 1),
        "peak_megabytes": round(cost.memory / 1e6),
        "state_megabytes": round(size / 1e6),
    }
