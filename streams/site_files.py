"""A site's links, as its owner lists them in a CSV or JSON file."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from unicodedata import normalize
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field

from footfall.models.errors import FootfallError
from footfall.models.links.graph import Site, Times

MOST_BYTES = 64 << 20

_COLUMNS = {name: name for name in ("from", "to", "share")}
_COLUMNS |= {"source": "from", "destination": "to", "target": "to"}
# Excel takes the delimiter from such a first line.
_SEPARATOR = re.compile(r'"?sep=(.)', re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SCHEMES = "http://", "https://"
_LARGEST = 1e9
_Page = Annotated[str, Meta(min_length=1)]
_Amount = Annotated[float, Meta(ge=0, le=_LARGEST)]


class _Link(Struct, forbid_unknown_fields=True):
    source: _Page = field(name="from")
    to: _Page
    share: _Amount | None = None


class _PageDetails(Struct, forbid_unknown_fields=True):
    load: _Amount = Times().load
    reading: _Amount = Times().reading
    visits: _Amount = 0


class _File(Struct, forbid_unknown_fields=True):
    links: Annotated[list[_Link | tuple[_Page, _Page]], Meta(min_length=1)]
    home: str = ""
    pages: dict[_Page, _PageDetails] = {}


def load_site(path: Path) -> Site:
    """Read a site's link graph from a JSON file, or from any other as CSV."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MB")
        text = normalize("NFC", path.read_text("utf-8-sig"))
        data = msgspec.json.decode(text) if path.suffix.lower() == ".json" else list(_rows(text))
        if not data:
            raise ValueError("it has no links")
        tree = {"links": data} if isinstance(data, list) else data
        return _site(msgspec.convert(tree, _File, strict=False))
    except UnicodeDecodeError:
        raise FootfallError(f"{path} is not text in UTF-8; save it as CSV UTF-8 or JSON") from None
    except (ValueError, csv.Error, msgspec.MsgspecError, RecursionError, FootfallError) as error:
        raise FootfallError(f"{path} is not a site file: {error}") from None
    except OSError as error:
        raise FootfallError(f"cannot read the site file {path}: {error.strerror}") from None


def _rows(text: str) -> Iterator[_Link]:
    """Parse CSV. A header may name the columns in any order, and rows above it are a title."""
    lines = text.split("\n")
    delimiter = max(";\t,", key=lambda each: sum(each in line for line in lines[:100]))
    if declared := _SEPARATOR.match(text):
        delimiter, lines[0] = declared[1], ""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    start = next((at for at, (_, cells) in enumerate(rows) if _header(cells)), 0)
    if any(cell.startswith(("/", "http")) for _, cells in rows[:start] for cell in cells[1:]):
        start = 0  # those are links, and the header is that of a second file
    columns: list[str | None] = ["from", "to", "share"]
    for number, cells in rows[start:]:
        if names := _header(cells):
            columns = names
        elif any(cells):
            link = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
            try:
                if any(cells[len(columns) :]) or not {"from", "to"} <= link.keys():
                    found = delimiter.join(cells)[:80]
                    raise ValueError(f"it needs from,to or from,to,share, and has {found!r}")
                share = _share(link["share"], delimiter) if "share" in link else None
                yield _Link(link["from"], link["to"], share)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None


def _header(cells: list[str]) -> list[str | None] | None:
    names = [_COLUMNS.get(cell.lower()) for cell in cells]
    return names if {"from", "to"} <= set(names) else None


def _share(cell: str, delimiter: str) -> float:
    """Parse a share. With a decimal comma, spreadsheets use semicolons or quotes."""
    if delimiter != ";" and _THOUSANDS.fullmatch(cell):
        raise ValueError(f"the share {cell!r} is ambiguous; write it without a comma")
    with suppress(ValueError):
        number = float(cell.removesuffix("%").replace(",", "."))
        if 0 <= number <= _LARGEST:
            return number / 100 if cell.endswith("%") else number
    raise ValueError(f"the share {cell[:40]!r} is not a number like 0.4 or 40%; fix or empty it")


def _site(file: _File) -> Site:
    given: dict[str, dict[str, float | None]] = {}
    listed = [entry if isinstance(entry, _Link) else _Link(*entry) for entry in file.links]
    own_hosts = {"", *(_host(link.source) for link in listed)}
    for link in listed:
        source, to = _page(link.source), _page(link.to)
        exits = given.setdefault(source, {})
        if to != source and _host(link.to) in own_hosts:
            given.setdefault(to, {})
            exits[to] = link.share
    links = {
        page: {to: 1 / len(exits) if share is None else share for to, share in exits.items()}
        for page, exits in given.items()
    }
    details = {_page(page): each for page, each in file.pages.items()}
    site = Site(
        _page(file.home) or ("/" if "/" in links else next(iter(links))),
        links,
        {page: Times(each.load, each.reading) for page, each in details.items()},
        {page: each.visits for page, each in details.items() if each.visits},
    )
    site.check(site.home, *details)
    return site


def _host(name: str) -> str:
    return urlsplit(name).netloc if name.startswith(_SCHEMES) else ""


def _page(name: str) -> str:
    """Reduce a whole URL, as in a crawler's export, to its path."""
    return urlsplit(name).path or "/" if name.startswith(_SCHEMES) else name
