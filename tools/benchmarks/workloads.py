"""The input of a benchmark: real logs, and synthetic requests to plant in them."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from glob import escape
from pathlib import Path
from typing import NamedTuple

from footfall.models.errors import FootfallError
from footfall.models.request import Request
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake, Lines
from footfall.tools.synthetic.hits import ActorKind, Hit

SUFFIXES = ".log", ".log.gz"


class Workload(NamedTuple):
    """A log to measure, and what to run it with."""

    name: str
    files: list[Path]  # in time order
    settings: Sequence[str]  # each is KEY=VALUE
    scratch: Path  # a temporary folder


def find_logs(folder: Path, names: Sequence[str]) -> dict[str, list[Path]]:
    """Find the files of each named log, or with no names, of every log in the folder."""
    files = (path for suffix in SUFFIXES for path in folder.glob(f"*{suffix}"))
    names = names or sorted({path.name.rpartition(".log")[0] for path in files})
    if not names:
        raise FootfallError(f"{folder} has no file NAME.log or NAME.log.gz; check --logs")
    return {name: _files_of(folder, name) for name in names}


def lines_of(*files: Path) -> Iterator[str]:
    """Read the lines of plain or gzipped files, without their newlines."""
    for path in files:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for line in file:
                yield line.decode(errors="replace").rstrip("\r\n")


def count_lines(*files: Path) -> int:
    """Count the lines that `lines_of` reads."""
    return sum(1 for _ in lines_of(*files))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write a file, with a newline after each line."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def planted(visits: Iterable[tuple[int, str, str, str]], settings: Settings) -> list[Request]:
    """Make a request from each time, client, user agent and path."""
    lines = [Hit(visit[0], ActorKind.SCRAPER, *visit[1:], 9000).line() for visit in visits]
    return list(Intake(settings).read([Lines("planted", 1, lines)])[0].rows())


def firefox(version: int) -> str:
    """Give the user agent of a version of Firefox."""
    return f"Mozilla/5.0 (X11; Linux x86_64; rv:{version}.0) Gecko/20100101 Firefox/{version}.0"


def _files_of(folder: Path, name: str) -> list[Path]:
    for parts in "", "-*":
        for suffix in SUFFIXES:
            if files := sorted(folder.glob(escape(name) + parts + suffix)):
                return files
    raise FootfallError(f"{folder} has no {name}.log or {name}.log.gz; check --logs and --log")
