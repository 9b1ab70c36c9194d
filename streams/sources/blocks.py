"""Cutting a stream of bytes into blocks of whole lines, in bounded memory."""

from typing import NamedTuple
from zlib import crc32

from footfall.streams.sources.positions import TAIL_BYTES
from footfall.streams.stages.intake import LONGEST_LINE

# Of an endless line, enough is kept to see that it is too long.
_KEPT = LONGEST_LINE + 2 * TAIL_BYTES


class Block(NamedTuple):
    data: bytes
    dropped: int = 0  # bytes cut out of its first line

    def lines(self) -> list[str]:
        return self.data.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")

    def after(self, skip: int) -> "Block":
        """Without the lines in its first `skip` bytes."""
        return Block(self.data[max(0, skip - self.dropped) :]) if skip else self

    def tail(self, end: int) -> tuple[int, int]:
        """The length and checksum of the bytes before `end`."""
        start = max(0, end - TAIL_BYTES)
        return end - start, crc32(self.data[start:end])


class Cutter:
    def __init__(self) -> None:
        self._held = b""
        self._dropped = 0

    def add(self, data: bytes) -> Block | None:
        """The lines that these bytes complete."""
        held, block = self._held + data, None
        if end := held.rfind(b"\n", len(self._held)) + 1:
            block, held, self._dropped = Block(held[:end], self._dropped), held[end:], 0
        if len(held) > _KEPT:
            self._dropped += len(held) - _KEPT
            held = held[: _KEPT - TAIL_BYTES] + held[-TAIL_BYTES:]
        self._held = held
        return block

    def rest(self) -> Block | None:
        """A last line with no end."""
        return Block(self._held, self._dropped) if self._held else None
