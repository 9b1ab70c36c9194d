"""Results as rows, printed as Markdown so that they can be pasted into the docs."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Self

from msgspec import Struct
from tabulate import tabulate

from footfall.tools.terminal import printable, size


class Spread(Struct, frozen=True):
    """The mean and standard deviation of a figure over several seeds.

    >>> print(Spread.of([1, 2, 3]))
    2.00 ± 1.00
    """

    mean: float
    deviation: float | None  # one seed has none

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        deviation = round(statistics.stdev(values), 2) if len(values) > 1 else None
        return cls(round(statistics.fmean(values), 2), deviation)

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.deviation is None else f" ± {self.deviation:.2f}")


Cell = str | int | float | Spread | None
Row = dict[str, Cell]
Tables = dict[str, list[Row]]


def percentile(values: Sequence[float], percent: int) -> float:
    """Give a percentile by nearest rank, so always one of the values."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def percent_of(part: int, whole: int) -> float | None:
    """Give a share in per cent, to one decimal, or None if the whole is 0."""
    return round(100 * part / whole, 1) if whole else None


def markdown(rows: Sequence[Row]) -> str:
    """Format rows as Markdown, in one table for each set of columns."""
    shapes = dict.fromkeys(map(tuple, rows))
    return "\n\n".join(_table([row for row in rows if tuple(row) == shape]) for shape in shapes)


def titled(tables: Tables, headings: Mapping[str, str]) -> str:
    """Format each table that has rows, under its heading."""
    return "\n\n".join(f"{headings[k]}\n\n{markdown(rows)}" for k, rows in tables.items() if rows)


def _table(rows: Sequence[Row]) -> str:
    head = [name.replace("_percent", " %").replace("_", " ") for name in rows[0]]
    body = [[_cell(name, value) for name, value in row.items()] for row in rows]
    return tabulate(body, head, "github", stralign=None, disable_numparse=True)


def _cell(column: str, value: Cell) -> str:
    if value is None:
        return "-"
    if column == "bytes" and isinstance(value, int):
        return size(value)
    if isinstance(value, int | float):
        return f"{value:,}"
    return printable(str(value)).replace("|", r"\|")  # tabulate escapes nothing
