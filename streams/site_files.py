"""A site's links, as its owner lists them in a CSV or JSON file."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field

from footfall.models.errors import FootfallError
from footfall.models.links.graph import Site, Times

MOST_BYTES = 64 << 20

_COLUMNS = {
    "from": "from",
    "source": "from",
    "to": "to",
    "destination": "to",
    "target": "to",
    "share": "share",
}
_Page = Annotated[str, Meta(min_length=1)]
_Amount = Annotated[float, Meta(ge=0, le=1e9)]


class _Link(Struct, forbid_unknown_fields=True):
    source: _Page = field(name="from")
    to: _Page
    share: _Amount | None = None


class _Details(Struct, forbid_unknown_fields=True):
    load: _Amount = Times().load
    reading: _Amount = Times().reading
    visits: _Amount = 0


class _File(Struct, forbid_unknown_fields=True):
    links: Annotated[list[_Link | tuple[_Page, _Page]], Meta(min_length=1)]
    home: str = ""
    pages: dict[_Page, _Details] = {}


def load_site(path: Path) -> Site:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MB")
        text = path.read_text("utf-8-sig")
        data = msgspec.json.decode(text) if path.suffix.lower() == ".json" else list(_rows(text))
        return _site(msgspec.convert({"links": data} if isinstance(data, list) else data, _File))
    except (ValueError, csv.Error, msgspec.MsgspecError, RecursionError, FootfallError) as error:
        raise FootfallError(f"{path} is not a site file: {error}") from None
    except OSError as error:
        raise FootfallError(f"cannot read the site file {path}: {error.strerror}") from None


def _rows(text: str) -> Iterator[_Link]:
    """A header may name the columns in any order, among others."""
    lines = text.splitlines()
    first = next(filter(str.strip, lines), "")
    delimiter = max(",;\t", key=first.count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    columns: list[str | None] = ["from", "to", "share"]
    for row in reader:
        cells = [cell.strip() for cell in row]
        if {"from", "to"} <= set(names := [_COLUMNS.get(cell.lower()) for cell in cells]):
            columns = names
        elif any(cells):
            link = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
            try:
                if any(cells[len(columns) :]) or not {"from", "to"} <= link.keys():
                    raise ValueError("it needs from,to or from,to,share")
                yield msgspec.convert(link, _Link, strict=False)
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"line {reader.line_num}: {error}") from None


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
    return urlsplit(name).netloc if name.startswith(("http://", "https://")) else ""


def _page(name: str) -> str:
    """A crawler's export has whole addresses."""
    return urlsplit(name).path or "/" if name.startswith(("http://", "https://")) else name
