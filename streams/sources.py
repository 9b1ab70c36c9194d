"""Reading a log file or a pipe in batches of whole lines, from where the last run stopped.

A log is known by its content, not its name: by its first lines, and by the bytes just before the
place where reading stopped. So it may be renamed or compressed between runs, and a new log under
the old name is read from its start.
"""

import select
import sys
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, RawIOBase
from pathlib import Path
from typing import cast

from msgspec import Struct
from xopen import xopen

from footfall.models.errors import FootfallError
from footfall.streams.stages.intake import LONGEST_LINE, Lines
from footfall.streams.store import Store

STANDARD_INPUT = Path("-")

# A pipe with nothing to say for this long is quiet.
QUIET_SECONDS = 0.5

HEAD_LINES = 32
TAIL_BYTES = 256


class Position(Struct):
    """Reading resumes after the last line that was handed out."""

    head: list[int] = []  # checksums of the first lines
    offset: int = 0
    line: int = 0
    tail: tuple[int, int] = (0, 0)  # length and checksum of the bytes before `offset`
    usable: bool = False  # whether any line was a request


class Source:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.is_pipe = path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()
        self.position = Position()
        self.skipped = 0  # lines that had been read before
        try:
            self._file = (
                open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
                if path == STANDARD_INPUT
                else path.open("rb")
            )
            self.size = None if self.is_pipe else path.stat().st_size
        except OSError as error:
            raise FootfallError(f"cannot read {path}: {error.strerror}") from None

    def consumed(self) -> int:
        """Bytes of the file as it lies on disk."""
        return self.position.offset if self.is_pipe else self._file.tell()

    def close(self) -> None:
        self._file.close()

    def batches(self, store: Store, batch_bytes: int) -> Iterator[Lines | None]:
        """None stands for a quiet moment. The store has the position after the latest batch."""
        positions = store.table("positions", int, list[Position])
        try:
            opened = self._file if self.is_pipe else xopen(self._file, "rb", threads=0)
            stream = cast(BufferedIOBase, opened)
            while self.is_pipe and not self._ready():
                yield None
            start = self._start(stream)
            if not start:
                return
            head = _checksums(start.removesuffix(b"\n").split(b"\n", HEAD_LINES)[:HEAD_LINES])
            known = positions.ensure(head[0], list)
            found = next((each for each in known if self._resume(stream, start, head, each)), None)
            if found is None:
                known.append(self.position)
                if not self.is_pipe:
                    stream.seek(0)
            index = known.index(found) if found else len(known) - 1
            self.position = known[index]
            self.skipped = self.position.line
            held = start if self.is_pipe and not self.position.offset else b""
            for block in self._blocks(stream, held, batch_bytes):
                batch = block and self._batch(*block)
                positions.ensure(head[0], list)[index] = self.position
                yield batch
        except Exception as error:  # each decompressor has errors of its own
            raise FootfallError(
                f"{self.name} is damaged or cut short after line {self.position.line}: {error}"
            ) from error

    def _ready(self) -> bool:
        return bool(select.select([self._file], [], [], QUIET_SECONDS)[0])

    def _start(self, stream: BufferedIOBase) -> bytes:
        """The first lines, or of a pipe, which cannot be rewound or waited for, the first one."""
        if not self.is_pipe:
            return b"".join(stream.readline(LONGEST_LINE) for _ in range(HEAD_LINES))
        return cast(RawIOBase, self._file.raw).readline(LONGEST_LINE)

    def _resume(self, stream: BufferedIOBase, start: bytes, head: list[int], at: Position) -> bool:
        """Move to `at`, if this is the log it was taken in or an earlier, shorter copy of it."""
        if not at.usable or any(a != b for a, b in zip(head, at.head, strict=False)):
            return False
        if self.is_pipe:
            left = at.offset - len(start)
            while left > 0 and (skipped := stream.read1(min(left, LONGEST_LINE))):
                left -= len(skipped)
            return True
        length, checksum = at.tail
        stream.seek(at.offset - length)
        tail = stream.read(length)
        return len(tail) < length or zlib.crc32(tail) == checksum

    def _blocks(
        self, stream: BufferedIOBase, held: bytes, size: int
    ) -> Iterator[tuple[bytes, int] | None]:
        """Whole lines, and how many bytes they took. An endless line keeps only its start."""
        dropped = 0
        while True:
            if end := held.rfind(b"\n") + 1:
                yield held[:end], end + dropped
                held, dropped = held[end:], 0
            if (excess := len(held) - 2 * LONGEST_LINE) > 0:
                held = held[: 2 * LONGEST_LINE - TAIL_BYTES] + held[-TAIL_BYTES:]
                dropped += excess
            while self.is_pipe and not self._ready():
                yield None
            if not (data := stream.read1(size)):
                break
            held += data
        if held:
            yield held, len(held) + dropped

    def _batch(self, block: bytes, length: int) -> Lines:
        position = self.position
        if missing := HEAD_LINES - len(position.head):
            position.head += _checksums(block.removesuffix(b"\n").split(b"\n", missing)[:missing])
        lines = block.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
        batch = Lines(self.name, position.line + 1, lines)
        position.offset += length
        position.line += len(lines)
        position.tail = len(tail := block[-TAIL_BYTES:]), zlib.crc32(tail)
        return batch


def _checksums(lines: list[bytes]) -> list[int]:
    return [zlib.crc32(line) for line in lines]
