"""How time, memory and state grow when every line has a new client and a new page."""

from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.models.time import HOUR
from footfall.tools.benchmarks.logs import lines_of, write_lines
from footfall.tools.benchmarks.programs import run_footfall
from footfall.tools.evaluation.tables import Row
from footfall.tools.synthetic.hits import Actor, Hit
from footfall.tools.synthetic.traffic import START

CROWD_SECONDS = 25 * 60  # less than a session's timeout
SWARM_PEOPLE = SWARM_AGENTS = 200
SWARM_LINES_A_SECOND = 50


def growth_of(lines: int, scratch: Path, settings: Sequence[str]) -> Row:
    return {"lines": lines} | _cost_of(swarm(lines), scratch, settings)


def crowd_of(sessions: int, scratch: Path, settings: Sequence[str]) -> Row:
    """A few lines an hour later close them all at once."""
    crowd = _strangers(range(sessions), START, CROWD_SECONDS)
    late = _strangers(range(sessions, sessions + 10), START + CROWD_SECONDS + HOUR, HOUR)
    return {"open_sessions": sessions} | _cost_of(chain(crowd, late), scratch, settings)


def swarm(lines: int) -> Iterator[str]:
    """Some people, and then a new IPv4 address and a new page in every line."""
    for n in range(SWARM_PEOPLE):
        who, page = (Actor.PERSON, f"198.51.{n}.7", _agent(n)), f"/articles/{n % 20}"
        yield Hit(START + n, *who, page, 5000).line()
        for asset in "/site.css", "/site.js":
            yield Hit(START + n, *who, asset, 5000, f"https://example.org{page}").line()
    for n in range(lines):
        client = IPv4Address((n + 1) * 2_654_435_761 % (1 << 32))  # odd, so none comes twice
        who = Actor.SCRAPER, str(client), _agent(n % SWARM_AGENTS)
        yield Hit(START + SWARM_PEOPLE + n // SWARM_LINES_A_SECOND, *who, f"/item/{n}", 5000).line()


def _agent(n: int) -> str:
    return f"Mozilla/5.0 (X11; Linux x86_64; rv:{n}.0) Gecko/20100101 Firefox/{n}.0"


def _strangers(numbers: range, start: int, seconds: float) -> Iterator[str]:
    """Spread evenly over so many seconds of log time."""
    for place, n in enumerate(numbers):
        client = f"2001:db8:{n >> 16:x}:{n & 0xFFFF:x}::1"
        time = start + int(place * seconds / len(numbers))
        yield Hit(time, Actor.SCRAPER, client, _agent(n), f"/item/{n}", 5000).line()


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
