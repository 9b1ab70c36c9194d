"""Text for a terminal. Text from a log is untrusted, and must not control the terminal."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Context

import click
import msgspec
from tabulate import tabulate
from tqdm import tqdm

_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_UNITS = "B", "kB", "MB", "GB", "TB", "PB"
_THREE_DIGITS = Context(3, ROUND_HALF_UP)


def printable(text: str, width: int | None = None) -> str:
    r"""Escape control characters, and shorten the text in its middle to fit `width`.

    >>> print(printable("a\x1b[2Jb"), printable("abcdefgh", 5))
    a\x1b[2Jb ab…gh
    """
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    if width and len(text) > width:
        half = (width - 1) // 2
        return f"{text[:half]}…{text[-half:]}"
    return text


def table(rows: Iterable[Sequence[str]], align: str, indent: str = "") -> str:
    """Lay text out in columns. `align` has a `<` or `>` for each.

    >>> print(table([("1e3", "007"), ("0.50", "1")], "<>"))
    1e3   007
    0.50    1
    """
    cells = [map(printable, row) for row in rows]
    sides = ["left" if side == "<" else "right" for side in align]
    text = tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True)
    return textwrap.indent(text, indent)


def percentage(part: float, whole: float = 1) -> str:
    """Write a share as "12.3 %", or "-" if the whole is 0."""
    return f"{100 * part / whole:.1f} %" if whole else "-"


def size(count: int) -> str:
    """Write a number of bytes as the report does: in SI units, to three digits.

    >>> print(*map(size, [0, 999, 1500, 456_400, 999_600, 1_234_000_000]), sep=", ")
    0 B, 999 B, 1.5 kB, 456 kB, 1 MB, 1.23 GB
    """
    rounded = _THREE_DIGITS.create_decimal(count)
    power = min(rounded.adjusted() // 3, len(_UNITS) - 1)
    return f"{rounded.scaleb(-3 * power).normalize():f} {_UNITS[power]}"


def echo_json(value: object) -> None:
    """Print a value as one line of JSON."""
    click.echo(safe_json(msgspec.json.encode(value)))


def safe_json(data: bytes) -> bytes:
    """Escape DEL and the C1 controls, which JSON allows and some terminals obey."""
    return _CONTROLS.sub(lambda found: b"\\u%04x" % found[0][-1], data)


def warn(message: str) -> None:
    """Print a warning on standard error."""
    tell(f"Warning: {message}")


def tell(message: str) -> None:
    """Print a line on standard error, above any progress bar."""
    with tqdm.external_write_mode():
        click.echo(printable(message), err=True)
