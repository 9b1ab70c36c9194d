"""The archive's part of the store: the manifest of its files, and the tail of rows in no file."""

from pathlib import Path

from msgspec import Struct

from footfall.models.errors import FootfallError
from footfall.streams.archive.rows import Row
from footfall.streams.state.store import Store, Table, decoder_of

# The format of the manifest, the tail and the files' columns.
VERSION = 1
MANIFEST = "archive"
# The batch of the files that expired rows are summed into.
EXPIRED = 0

decode_rows = decoder_of(list[Row])


class File(Struct, array_like=True, frozen=True):
    """A Parquet file with one table's share of a batch. It never changes."""

    name: str
    table: str
    batch: int  # numbers rows in their order of arrival
    rows: int
    size: int
    first: int  # the earliest time in it
    last: int
    covers: tuple[int, ...] = ()  # of a summary: the batches whose requests it sums


class Manifest(Struct):
    """The list of the archive's files. A file that is not in it does not count."""

    version: int = 0  # 0 where there is no archive
    batch: int = EXPIRED + 1  # the number that the tail will get
    files: list[File] = []
    has_gap: bool = False  # Kafka had dropped rows before this worker read them


def manifest_in(store: Store, folder: Path) -> Manifest:
    """Read the manifest, and refuse a newer format."""
    manifest = store.cell(MANIFEST, Manifest)
    if manifest.version > VERSION:
        raise FootfallError(
            f"{folder} has archive format {manifest.version}, newer than the format {VERSION} "
            "that this footfall reads; upgrade footfall, or give another --state"
        )
    return manifest


def tail_in(store: Store) -> Table[tuple[int, int], bytes]:
    """Open the tail, which has the rows of each commit, by batch and number."""
    tail = store.table("archive.tail", tuple[int, int], bytes)
    tail.most_cached = 0
    return tail


def tail_entries(store: Store, manifest: Manifest) -> list[list[Row]]:
    """Read the committed entries of the tail, oldest first."""
    return [decode_rows(rows) for _, rows in sorted(tail_in(store).scan(manifest.batch))]


def missing(manifest: Manifest, folder: Path) -> str | None:
    """Name the first file that is lost or cut short, if any is."""
    for file in manifest.files:
        if not (path := folder / file.name).exists() or path.stat().st_size != file.size:
            return f"Corruption: {file.name} is missing or cut short"
    return None
