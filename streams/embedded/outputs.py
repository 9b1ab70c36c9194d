"""The output files, `NAME.jsonl`, kept in step with the state."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from footfall.models.records import OUTPUTS, Record
from footfall.streams.store import Store

_encode_lines = msgspec.json.Encoder().encode_lines


class _Marks(msgspec.Struct):
    # The committed length of each file that a run has open. Empty after a clean end.
    lengths: dict[str, int] = {}
    used: bool = False


class Outputs:
    def __init__(self, directory: Path | None, store: Store, *, append: bool) -> None:
        self._marks = store.cell("outputs", _Marks)
        self._files: dict[str, BinaryIO] = {}
        self._drafts: dict[Path, Path] = {}
        self.unexpected = False  # whether it appends to records that this state did not write
        if directory is None:
            return
        directory.mkdir(parents=True, exist_ok=True)
        for name in OUTPUTS:
            path = directory.resolve() / f"{name}.jsonl"
            if not append and path.is_file():
                self._drafts[path] = path.with_suffix(".new")
            # Appending even to a new file lets logrotate's copytruncate work.
            file = self._files[name] = self._drafts.get(path, path).open("ab")
            keep = self._marks.lengths.get(file.name, file.tell()) if append else 0
            if keep < file.tell():
                file.truncate(keep)
            self.unexpected |= bool(keep) and not self._marks.used
        self._marks.used = True

    def replace_old(self) -> None:
        """An earlier run's files stay until this one proves to have something better."""
        while self._drafts:
            path, draft = self._drafts.popitem()
            draft.replace(path)

    def write(self, records: Sequence[Record]) -> None:
        """The records are all of one kind."""
        if records and self._files:
            self._files[records[0].output].write(_encode_lines(records))

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def mark(self, *, final: bool) -> None:
        """Make the files durable, and put their lengths in the store."""
        self.flush()
        self._marks.lengths = {}
        for file in self._files.values():
            length = os.fstat(file.fileno()).st_size
            if length:
                os.fsync(file.fileno())
            if not final:
                self._marks.lengths[file.name] = length

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        for draft in self._drafts.values():
            draft.unlink()
