"""The output files, `NAME.jsonl`, kept in step with the state."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec

from footfall.models.errors import FootfallError
from footfall.models.records import Record
from footfall.streams.state.store import Changes, Store

# A file is known by this many bytes before its committed length: a whole record, as a rule.
TAIL_BYTES = 4096

_CELL = "outputs"
_encode_lines = msgspec.json.Encoder().encode_lines


class _Marks(msgspec.Struct):
    # The committed length of each file that a run has open. Empty after a clean end.
    lengths: dict[str, int] = {}
    used: bool = False  # whether this state has had output files
    ended: dict[str, int] = {}  # the lengths at a clean end
    tails: dict[str, int] = {}  # the checksum of each file's last committed bytes


def rewinding(store: Store) -> Changes:
    """Give the changes that make a backup's first run cut the output files back.

    After a clean end nothing would be cut, yet the original state goes on writing to the files.
    """
    marks = store.cell(_CELL, _Marks)
    marks.lengths = marks.lengths or marks.ended
    return store.cell_changes(_CELL)


class Outputs:
    """The open output files. With `append`, each is first cut back to its committed length."""

    def __init__(
        self, directory: Path | None, names: Iterable[str], store: Store, *, append: bool
    ) -> None:
        self._directory = directory
        self._store, self._marks = store, store.cell(_CELL, _Marks)
        self._paths: dict[str, Path] = {}
        self._files: dict[str, BinaryIO] = {}
        self._tails: dict[str, bytes] = {}  # by the file's name, like the marks
        self._drafts: dict[Path, Path] = {}
        self.unexpected = False  # whether it appends to records that this state did not write
        if directory is None:
            return
        directory.mkdir(parents=True, exist_ok=True)
        for name in dict.fromkeys(names):
            path = self._paths[name] = directory.resolve() / f"{name}.jsonl"
            if not append and path.is_file():
                self._drafts[path] = path.with_suffix(".new")
            # Appending even to a new file lets logrotate's copytruncate work.
            file = self._files[name] = self._drafts.get(path, path).open("ab")
            keep = self._length_to_keep(file) if append else 0
            if keep < file.tell():
                file.truncate(keep)
            self._tails[file.name] = _tail_of(file, keep)
            self.unexpected |= bool(keep) and not self._marks.used
        self._marks.used = True

    def replace_old(self) -> None:
        """Replace an earlier run's files, once this run has proved to have usable input."""
        while self._drafts:
            path, draft = self._drafts.popitem()
            draft.replace(path)

    def reopen_rotated(self) -> Changes | None:
        """Open anew each file that was renamed, deleted or cut short. None if there is none.

        Commit the changes before the next write, or a restart would cut a new file to the length
        of the old one.
        """
        rotated = [name for name in self._files if self._is_rotated(name)]
        with self._explained():
            for name in rotated:
                path, old = self._paths[name], self._files[name]
                _sync(old)
                path.parent.mkdir(parents=True, exist_ok=True)
                new = self._files[name] = path.open("ab")
                tail = self._tails[new.name] = _tail_of(new, new.tell())
                self._marks.lengths[new.name], self._marks.tails[new.name] = new.tell(), crc32(tail)
                old.close()
        return self._store.cell_changes(_CELL) if rotated else None

    def write(self, records: Sequence[Record]) -> None:
        """Append some records of one kind."""
        if records and (file := self._files.get(records[0].output)):
            with self._explained():
                file.write(data := _encode_lines(records))
            self._tails[file.name] = (self._tails[file.name] + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    def flush(self) -> None:
        with self._explained():
            for file in self._files.values():
                file.flush()

    def mark(self, *, final: bool) -> None:
        """Make the files durable, and put their lengths in the store."""
        with self._explained():
            lengths = {file.name: _sync(file) for file in self._files.values()}
        self._marks.lengths, self._marks.ended = ({}, lengths) if final else (lengths, {})
        self._marks.tails = {name: crc32(self._tails[name]) for name in lengths}

    def close(self) -> None:
        for file in self._files.values():
            with suppress(OSError):  # what is left in its buffer was never committed
                file.close()
        for draft in self._drafts.values():
            draft.unlink()

    def _length_to_keep(self, file: BinaryIO) -> int:
        """Give the committed length, or all whole lines if the file is shorter or replaced."""
        size = file.tell()
        if (length := self._marks.lengths.get(file.name)) is None:
            return size
        checksum = self._marks.tails.get(file.name)  # format 1 has none
        if length <= size and checksum in (None, crc32(_tail_of(file, length))):
            return length
        while size and not (tail := _tail_of(file, size)).endswith(b"\n"):
            size -= len(tail.rpartition(b"\n")[2]) or size
        return size

    def _is_rotated(self, name: str) -> bool:
        path, file = self._paths[name], self._files[name]
        if path in self._drafts:
            return False
        try:
            found = path.stat()
        except FileNotFoundError:
            return True
        is_cut = found.st_size < self._marks.lengths.get(file.name, 0)
        return is_cut or not os.path.samestat(found, os.fstat(file.fileno()))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FootfallError(f"cannot write to {self._directory}: {error.strerror}") from None


def _tail_of(file: BinaryIO, length: int) -> bytes:
    if not length:
        return b""
    with Path(file.name).open("rb") as reader:
        reader.seek(start := max(0, length - TAIL_BYTES))
        return reader.read(length - start)


def _sync(file: BinaryIO) -> int:
    """Make a file durable, and give its length."""
    file.flush()
    if length := os.fstat(file.fileno()).st_size:
        os.fsync(file.fileno())
    return length
