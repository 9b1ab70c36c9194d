"""Reading a log line by line, and storing how far it has been read.

A log is known by its content, not its name: by its first lines, and by the bytes just before the
place where reading stopped. So it may be renamed, copied or compressed, and a new log under the old
name is read from its start.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from footfall.models.parsing.w3c import is_directive, last_header
from footfall.streams.stages.intake import LONGEST_LINE, Intake, Lines
from footfall.streams.state.store import Store

HEAD_LINES = 32
# Enough to hold a line's time, however long its user agent.
TAIL_BYTES = 2048
# Of an endless line, enough is kept to see that it is too long.
_KEPT = LONGEST_LINE + 2 * TAIL_BYTES


class Position(Struct):
    """Where reading of one log resumes: after the last line that was handed out."""

    head: list[int]  # checksums of the first lines
    index: int  # among the logs that share the first
    offset: int = 0
    line: int = 0  # line ends passed
    tail: tuple[int, int] = (0, 0)  # length and checksum of the bytes before `offset`
    usable: bool = False  # whether any line was a request
    archive: int = 0  # the size of a compressed file that ended at `offset`
    header: str = ""  # of a W3C log: the last before `offset`

    def ends_with(self, data: bytes) -> bool:
        return (len(data), crc32(data)) == self.tail


def head_of(lines: list[bytes]) -> list[int]:
    """Checksum a log's first lines, except W3C directives, which all logs of a server share."""
    own = (line for line in lines if not is_directive(line.decode(errors="replace")))
    return [crc32(line.rstrip(b"\r\n")) for line in islice(own, HEAD_LINES)]


def agree(head: list[int], other: list[int]) -> bool:
    """Whether two logs start alike, as far as the shorter goes."""
    return all(a == b for a, b in zip(head, other, strict=False))


class Positions:
    """The stored positions, by the checksum of each log's first line."""

    def __init__(self, store: Store) -> None:
        self._by_first_line = store.table("positions", int, list[Position])
        self._begun: set[int] = set()  # first lines of the logs that this command began

    def alike(self, head: list[int]) -> list[Position]:
        """Find the positions of the logs with this head.

        A log with no usable line is not found by a later command, which may have the right format.
        """
        known, is_begun = self._by_first_line.peek(head[0]) or (), head[0] in self._begun
        return [each for each in known if (each.usable or is_begun) and agree(head, each.head)]

    def new(self, head: list[int]) -> Position:
        """Begin a log's position, in the place of a failed one if there is one."""
        self._begun.add(head[0])
        known = self._by_first_line.ensure(head[0], list)
        failed = (each.index for each in known if not each.usable and agree(head, each.head))
        index = next(failed, len(known))
        known[index : index + 1] = [position := Position(head, index)]
        return position

    def current(self, position: Position) -> Position:
        """Give the stored object, to be changed in place."""
        return self._by_first_line.ensure(position.head[0], list)[position.index]


class Block(NamedTuple):
    """Some whole lines, as bytes."""

    data: bytes
    dropped: int = 0  # bytes cut out of its first line

    def lines(self) -> list[str]:
        return self.data.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")

    def after(self, skip: int) -> "Block":
        """Drop the first `skip` bytes."""
        return Block(self.data[max(0, skip - self.dropped) :]) if skip else self

    def tail(self, end: int) -> tuple[int, int]:
        """Give the length and checksum of the bytes before `end`."""
        start = max(0, end - TAIL_BYTES)
        return end - start, crc32(self.data[start:end])


class Cutter:
    """Cuts a stream of bytes into blocks, in bounded memory."""

    def __init__(self) -> None:
        self._held = b""
        self._dropped = 0

    def add(self, data: bytes) -> Block | None:
        """Give the lines that these bytes complete."""
        held, block = self._held + data, None
        if end := held.rfind(b"\n", len(self._held)) + 1:
            block, held, self._dropped = Block(held[:end], self._dropped), held[end:], 0
        if len(held) > _KEPT:
            self._dropped += len(held) - _KEPT
            held = held[: _KEPT - TAIL_BYTES] + held[-TAIL_BYTES:]
        self._held = held
        return block

    def rest(self) -> Block | None:
        """Give the last line, if it has no end."""
        return Block(self._held, self._dropped) if self._held else None


@dataclass
class ReadContext:
    """What all the sources of one command share."""

    positions: Positions
    intake: Intake
    batch_bytes: int
    warn: Callable[[str], None]
    problems: list[str] = field(default_factory=list)  # that cost a source, or its end
    skipped: dict[tuple[int, int], int] = field(default_factory=dict)  # lines, by log

    def skip(self, position: Position) -> None:
        """Note how much of a log had been read before this command."""
        self.skipped.setdefault((position.head[0], position.index), position.line)


def name_of(path: str | Path) -> str:
    """Give a file's name as text that can be stored and sent, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


def line_excerpt(text: str, intake: Intake) -> str:
    """Give a line's start in brackets, unless it is binary or the settings keep it private."""
    start = text[: min(200, intake.quoted_characters)]
    return f" ({start!r})" if start and "\ufffd" not in start and "\0" not in start else ""


class Cursor:
    """A place in one log. `take` passes some of `lines[at:]`, and `save` stores the place."""

    def __init__(self, name: str, position: Position, reading: ReadContext) -> None:
        self.name = name_of(name)
        self.position = position
        self.lines: list[str] = []
        self.at = 0
        self.blocks: Iterator[Block] = iter(())
        self._reading = reading
        self._rewriter = reading.intake.rewriter(position.header)
        self._unsaved: deque[Block] = deque()  # their lines are those of `lines`
        self._number = position.line + 1  # of `lines[0]`
        reading.skip(position)
        self._is_new = not position.offset
        self._first_line: tuple[int, str] | None = None

    def fill(self) -> bool:
        """Read another block ahead, if there is one."""
        if block := next(self.blocks, None):
            self.add(block)
        return block is not None

    def add(self, block: Block) -> None:
        self._unsaved.append(block)
        self.lines += self._rewriter.rewrite(block.lines(), block.data)

    def take(self, end: int) -> Lines:
        start, self.at = self.at, end
        return Lines(self.name, self._number + start, self.lines[start:end])

    def save(self) -> None:
        position = self.position = self._reading.positions.current(self.position)
        if not position.usable:
            self._check_usable(self.lines[: self.at])
        if self._rewriter.header:
            position.header = last_header(self.lines[: self.at], position.header)
        left = self.at
        while left:
            block = self._unsaved.popleft()
            data, count = block.data, block.data.count(b"\n")
            end = len(data) if left >= count else len(data) - len(data.split(b"\n", left)[-1])
            if end < len(data):
                self._unsaved.appendleft(Block(data[end:]))
            position.line += min(left, count)
            position.offset += end + block.dropped
            position.tail = block.tail(end)
            left -= min(left, count or 1)
        del self.lines[: self.at]
        self._number, self.at = position.line + 1, 0

    def report(self) -> None:
        """Report a log that has ended with no usable line."""
        if self._is_new and self._first_line and not self.position.usable:
            number, text = self._first_line
            intake = self._reading.intake
            self._reading.problems.append(
                f"{self.name}:{number}: neither this line{line_excerpt(text, intake)} nor any "
                f"other can be read: {intake.why(text, self.position.header)}"
            )

    def _check_usable(self, lines: list[str]) -> None:
        self.position.usable = any(map(self._reading.intake.is_usable, lines))
        numbered = enumerate(lines, self._number)
        texts = ((n, text) for n, text in numbered if text.strip() and not is_directive(text))
        self._first_line = self._first_line or next(texts, None)
