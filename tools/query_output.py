"""Formatting a query's rows as JSON, CSV or a table, one batch at a time."""

import csv
import io
import math
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import msgspec

from footfall.tools.terminal import printable, safe_json, table

Batches = Iterable[Sequence[Sequence[object]]]

# Room for a browser's user agent.
WIDEST_CELL = 130

# What begins a formula. Some spreadsheets take the full-width signs too.
_SIGN = "[-+=@\uff0d\uff0b\uff1d\uff20]"
_FORMULA = re.compile(f" *{_SIGN}")
# In many countries a spreadsheet splits the line at semicolons, even within our quotes.
_BEFORE_FORMULA = re.compile(f';(?="*{_SIGN})')
_encode = msgspec.json.Encoder(decimal_format="number").encode


def json_list(columns: Sequence[str], batches: Batches) -> Iterator[bytes]:
    """Write a list of objects, one to a line."""
    keys, is_first = _distinct(columns), True
    for batch in batches:
        objects = (_encode(dict(zip(keys, map(_plain, row), strict=True))) for row in batch)
        yield (b"[" if is_first else b",\n") + safe_json(b",\n".join(objects))
        is_first = False
    yield b"[]\n" if is_first else b"]\n"


def csv_lines(columns: Sequence[str], batches: Batches) -> Iterator[bytes]:
    """Write CSV with a header, in which no text can act as a formula or steer a terminal."""
    yield _csv([columns])
    yield from map(_csv, batches)


def aligned(columns: Sequence[str], batches: Batches) -> Iterator[bytes]:
    """Write a table for each batch, or the header alone if there is none."""
    is_first = True
    for batch in batches:
        rows = [list(map(_plain, row)) for row in batch]
        sides = "".join(">" if any(map(_is_number, c)) else "<" for c in zip(*rows, strict=True))
        cells = ([printable(_text(value), WIDEST_CELL) for value in row] for row in rows)
        yield b"\n" * (not is_first) + f"{table([columns, *cells], sides)}\n".encode()
        is_first = False
    if is_first:
        yield f"{table([columns], '<' * len(columns))}\n".encode()


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return lines.getvalue().encode()


def _cell(value: object) -> str:
    """Format a CSV cell, with an apostrophe before whatever could start a formula.

    >>> print(*map(_cell, [-1, "-1", " =A1", "a;@b", "a-b; +c"]), sep="|")
    -1|'-1|' =A1|a;'@b|a-b; +c
    """
    if not isinstance(value, str):
        value = _plain(value)
        if value is None or _is_number(value):
            return _text(value)
    text = _BEFORE_FORMULA.sub(";'", printable(_text(value)))
    return f"'{text}" if _FORMULA.match(text) else text


def _plain(value: object) -> object:
    """Turn a value of DuckDB's into one of the kinds that JSON has."""
    match value:
        case None | str() | int() | Decimal():
            return value
        case float():
            return value if math.isfinite(value) else None
        case datetime():
            return msgspec.to_builtins(value if value.tzinfo else value.replace(tzinfo=UTC))
        case timedelta():
            return value.total_seconds()
        case bytes():
            return b64encode(value).decode()
        case list() | tuple():
            return list(map(_plain, value))
        case dict():
            return {_text(_plain(key)): _plain(each) for key, each in value.items()}
        case _:
            return str(value)  # a date, a time of day or a UUID


def _text(plain: object) -> str:
    if plain is None:
        return ""
    return plain if isinstance(plain, str) else _encode(plain).decode()


def _is_number(plain: object) -> bool:
    return isinstance(plain, int | float | Decimal)


def _distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, as they may after a join.

    >>> _distinct(["id", "id", "id"])
    ['id', 'id_2', 'id_3']
    """
    found: list[str] = []
    for name in names:
        key, number = name, 1
        while key in found:
            key = f"{name}_{(number := number + 1)}"
        found.append(key)
    return found
