"""What `footfall run` costs beside GoAccess, on the same unzipped log in the same run."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from footfall.models.parsing.combined import read_combined
from footfall.models.records import utc
from footfall.tools.benchmarks.growth import swarm
from footfall.tools.benchmarks.logs import files_of, lines_of, write_lines
from footfall.tools.benchmarks.programs import Cost, execute, run_footfall
from footfall.tools.evaluation.tables import Row

SHORT_LOG_LINES = 6


class SpeedTest:
    def __init__(self, folder: Path, name: str, scratch: Path, repeats: int, swarming: int) -> None:
        self._name = name
        self._scratch = scratch
        self._repeats = repeats
        self._log, self._json, self._short = (scratch / n for n in ("log", "json", "short"))
        write_lines(self._log, lines_of(files_of(folder, name)))
        write_lines(self._json, _as_json(self._log))
        write_lines(self._short, islice(lines_of([self._log]), SHORT_LOG_LINES))
        write_lines(scratch / "swarm", swarm(swarming))
        self._lines = sum(1 for _ in lines_of([self._log]))

    def rows(self, settings: Sequence[str]) -> list[Row]:
        report, out, swarming = (self._scratch / n for n in ("report.html", "out", "swarm"))

        def turn() -> tuple[Cost, ...]:
            return (
                *(
                    execute("goaccess", log, "--log-format=COMBINED", "-o", report)
                    for log in (self._log, swarming)
                ),
                *(
                    run_footfall([log], out, settings)
                    for log in (self._log, self._json, swarming, self._short)
                ),
                execute("footfall", "--help"),
            )

        # They take turns, so that a busy spell on the machine slows all, and the quickest run
        # stands for each, since noise only ever adds time.
        turns = [turn() for _ in range(self._repeats)]
        peer, swarm_peer, ours, on_json, on_swarm, short, helping = map(
            min, zip(*turns, strict=True)
        )
        real, made_up = (self._name, self._lines), ("swarm", sum(1 for _ in lines_of([swarming])))
        return [
            _row(*real, "GoAccess", peer, peer),
            _row(*real, "footfall", ours, peer),
            _row(*real, "footfall, on the log as JSON", on_json, peer),
            _row(*made_up, "GoAccess", swarm_peer, swarm_peer),
            _row(*made_up, "footfall", on_swarm, swarm_peer),
            {"start": f"a log of {SHORT_LOG_LINES} lines", "wall_seconds": round(short.wall, 2)},
            {"start": "--help", "wall_seconds": round(helping.wall, 2)},
        ]


def _row(log: str, lines: int, program: str, cost: Cost, peer: Cost) -> Row:
    return {
        "log": log,
        "program": program,
        "wall_seconds": round(cost.wall, 1),
        "cpu_seconds": round(cost.cpu, 1),
        "peak_megabytes": round(cost.memory / 1e6),
        "lines_a_second": round(lines / cost.wall),
        "relative_speed": round(peer.wall / cost.wall, 2),
    }


def _as_json(log: Path) -> Iterator[str]:
    for entry in filter(None, map(read_combined, lines_of([log]))):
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
