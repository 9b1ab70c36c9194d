"""Keeping a directory of range files and a network database up to date."""

import tomllib
from collections import defaultdict
from datetime import date, timedelta
from functools import partial
from html.parser import HTMLParser
from importlib import resources
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, convert, json

from footfall.models.errors import FootfallError
from footfall.models.settings import Section
from footfall.streams.files import write_atomically
from footfall.streams.identities import read_ranges
from footfall.streams.network_database import NetworkSettings
from footfall.tools.downloads import NotFoundError, download
from footfall.tools.terminal import printable, safe_json

# Amazon's pages, the largest, have 150 kB.
MOST_RANGE_BYTES = 4 << 20
# Databases of autonomous systems have about 10 MB.
MOST_DATABASE_BYTES = 128 << 20
# By IP version. No owner crawls from more, and a wider range would vouch for strangers.
SHORTEST_PREFIX = {4: 8, 6: 24}

_MONTH = "{month}"
_FileName = Annotated[str, Meta(pattern=r"\A\w[\w.-]*\Z")]


class Source(Section, frozen=True):
    """Where a file is published, and what it is good for."""

    url: Annotated[str, Meta(pattern=r"\Ahttps?://")]
    form: Literal["ranges", "page", "database"] = "ranges"
    crawlers: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    credit: str = ""

    def __post_init__(self) -> None:
        if bool(self.crawlers) == self.is_database:
            raise ValueError('give either crawlers or form = "database"')

    @property
    def is_database(self) -> bool:
        return self.form == "database"

    def path(self, directory: Path, name: str) -> Path:
        return directory / f"{name}.{'mmdb' if self.is_database else 'ranges'}"


def read_sources(file: Path | None) -> dict[str, Source]:
    """Read the sources by name, from a TOML file or else the built-in one."""
    table = file or resources.files(__package__) / "updates.toml"
    try:
        return convert(tomllib.loads(table.read_text("utf-8-sig")), dict[_FileName, Source])
    except (OSError, ValueError) as error:
        raise FootfallError(f"{table} is not a table of sources: {error}") from None


def refresh(source: Source, path: Path, today: date) -> bool:
    """Download and validate a source, store it at `path`, and tell whether the file changed."""
    data = _fetch(source, today)
    if source.form == "page":
        data = _json_in(data)
    if path.is_file() and path.read_bytes() == data:
        _validate(source, path)
        return False
    write_atomically(path, data, validate=partial(_validate, source))
    return True


def settings_for(sources: dict[str, Source], directory: Path) -> str:
    """Write the settings, in TOML, that use the files in a directory.

    A crawler is left out unless all its files are there: with some, it could seem an impostor.
    """
    ranges: dict[str, list[Path]] = defaultdict(list)
    databases, credits = [], []
    for name, source in sources.items():
        path = source.path(directory.absolute(), name)
        for crawler in source.crawlers:
            ranges[crawler].append(path)
        if source.is_database and path.is_file():
            databases.append(f"database = {_toml(str(path))}")
        if source.credit and path.is_file():
            credits.append(f"# {printable(source.credit)}\n")
    proven = [
        f"{_toml(crawler)} = {_toml(list(map(str, paths)))}"
        for crawler, paths in ranges.items()
        if all(path.is_file() for path in paths)
    ]
    tables = {"crawlers.ranges": proven, "networks": databases[:1]}
    blocks = ["\n".join([f"[{name}]", *lines, ""]) for name, lines in tables.items() if lines]
    return "\n".join(blocks + credits)


def _toml(value: str | list[str]) -> str:
    """Write text, or a list of it, as TOML. JSON spells them the same way."""
    return safe_json(json.encode(value)).decode()


def _fetch(source: Source, today: date) -> bytes:
    """Download a source. Early in a month, a monthly file may still be last month's."""
    most_bytes = MOST_DATABASE_BYTES if source.is_database else MOST_RANGE_BYTES
    try:
        return download(source.url.replace(_MONTH, f"{today:%Y-%m}"), most_bytes)
    except NotFoundError:
        if _MONTH not in source.url:
            raise
    last_month = today - timedelta(days=today.day)
    return download(source.url.replace(_MONTH, f"{last_month:%Y-%m}"), most_bytes)


def _validate(source: Source, file: Path) -> None:
    """Read a file as a run would, and refuse a range that is too wide to be a crawler's."""
    try:
        if source.is_database:
            NetworkSettings(database=str(file))
            return
        for network in map(ip_network, read_ranges(file)):
            if network.prefixlen < SHORTEST_PREFIX[network.version]:
                raise ValueError(f"{network} is too wide to be a crawler's")
    except (FootfallError, ValueError) as error:
        raise FootfallError(str(error).replace(str(file), "the download")) from None


def _json_in(page: bytes) -> bytes:
    """Take the ranges out of a web page that shows them as code, as Amazon's do."""
    parser = _CodeBlocks()
    try:
        parser.feed(page.decode(errors="replace"))
    except AssertionError:  # how html.parser refuses a malformed declaration
        raise FootfallError("the page is not HTML") from None
    found = [block for block in parser.blocks if '"prefixes"' in block]
    if len(found) != 1:
        raise FootfallError(f"the page shows {len(found)} lists of ranges, not one")
    return found[0].encode()


class _CodeBlocks(HTMLParser):
    """Collects the text of each `<code>` element that is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[str] = []
        self._pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "code":
            self._pieces.clear()

    def handle_data(self, data: str) -> None:
        self._pieces.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag == "code":
            self.blocks.append("".join(self._pieces))
            self._pieces.clear()
