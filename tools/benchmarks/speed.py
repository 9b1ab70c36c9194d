"""What `footfall run` costs beside GoAccess, on the same unzipped log in the same run."""

from collections.abc import Sequence
from pathlib import Path

from footfall.tools.benchmarks.logs import files_of, lines_of, write_lines
from footfall.tools.benchmarks.programs import Cost, execute, run_footfall
from footfall.tools.evaluation.tables import Row


class SpeedTest:
    def __init__(self, folder: Path, name: str, scratch: Path, repeats: int) -> None:
        self._name = name
        self._scratch = scratch
        self._repeats = repeats
        self._log = scratch / "access.log"
        write_lines(self._log, lines_of(files_of(folder, name)))
        self._lines = sum(1 for _ in lines_of([self._log]))

    def rows(self, settings: Sequence[str]) -> list[Row]:
        # They take turns, so that a busy spell on the machine slows both, and the quickest run
        # stands for each, since noise only ever adds time.
        turns = [(self._goaccess(), self._footfall(n, settings)) for n in range(self._repeats)]
        theirs, ours = map(min, zip(*turns, strict=True))
        return [self._row("GoAccess", theirs, theirs), self._row("footfall", ours, theirs)]

    def _goaccess(self) -> Cost:
        report = self._scratch / "report.html"
        return execute("goaccess", self._log, "--log-format=COMBINED", "-o", report)

    def _footfall(self, turn: int, settings: Sequence[str]) -> Cost:
        return run_footfall([self._log], self._scratch / f"out-{turn}", settings)

    def _row(self, program: str, cost: Cost, peer: Cost) -> Row:
        return {
            "log": self._name,
            "program": program,
            "wall_seconds": round(cost.wall, 1),
            "cpu_seconds": round(cost.cpu, 1),
            "peak_megabytes": round(cost.memory / 1e6),
            "lines_a_second": round(self._lines / cost.wall),
            "relative_speed": round(peer.wall / cost.wall, 2),
        }
