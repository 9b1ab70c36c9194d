"""Results as rows, printed as Markdown so that they can be pasted into the docs."""

from collections.abc import Sequence
from itertools import groupby

Row = dict[str, str | int | float | None]


def percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None


def markdown(rows: Sequence[Row]) -> str:
    """One table for each set of columns."""
    shapes = list(dict.fromkeys(map(tuple, rows)))
    ordered = sorted(rows, key=lambda row: shapes.index(tuple(row)))
    return "\n\n".join(_table(columns, list(group)) for columns, group in groupby(ordered, tuple))


def _table(columns: Sequence[str], rows: Sequence[Row]) -> str:
    head = [name.replace("_percent", " %").replace("_", " ") for name in columns]
    body = [[_cell(value) for value in row.values()] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *body])


def _cell(value: str | int | float | None) -> str:
    if value is None:
        return "-"
    return value if isinstance(value, str) else f"{value:,}"
