"""The real logs that are measured, and how they are found and read."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

from footfall.models.errors import FootfallError

MODERN = ("magazine-2026", "lab-2021", "blogs-2016")
NASA = "nasa"
_NASA_FILES = ("nasa-1995-07-01", "nasa-1995-07-09", "nasa-1995-08-01")


def files_of(folder: Path, name: str) -> list[Path]:
    """The files of one log, in time order."""
    return [_find(folder, stem) for stem in (_NASA_FILES if name == NASA else [name])]


def lines_of(files: Iterable[Path]) -> Iterator[str]:
    for path in files:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for line in file:
                yield line.decode(errors="replace").rstrip("\r\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def _find(folder: Path, stem: str) -> Path:
    for path in (folder / f"{stem}.log", folder / f"{stem}.log.gz"):
        if path.is_file():
            return path
    raise FootfallError(f"{folder} has no {stem}.log or {stem}.log.gz; check --logs and --log")
