"""Handing out one log's lines, with the stored position always just after the last one."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from footfall.models.parsing.w3c import is_directive, last_header
from footfall.streams.sources.blocks import Block
from footfall.streams.sources.positions import Position, Positions
from footfall.streams.stages.intake import Intake, Lines


@dataclass
class Reading:
    """What all the sources of one command share."""

    positions: Positions
    intake: Intake
    batch_bytes: int
    warn: Callable[[str], None]
    problems: list[str] = field(default_factory=list)  # each cost one source, or its end
    skipped: dict[tuple[int, int], int] = field(default_factory=dict)  # lines, by log

    def skip(self, position: Position) -> None:
        """Note how much of a log had been read when this command first met it."""
        self.skipped.setdefault((position.head[0], position.index), position.line)


def name_of(path: str | Path) -> str:
    """Give a file's name as text that can be stored and sent, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


def quoted(text: str, intake: Intake) -> str:
    """Give a line's start in brackets, unless it is binary or the settings keep it private."""
    shown = text[: min(200, intake.quoted_characters)]
    return f" ({shown!r})" if shown and "\ufffd" not in shown and "\0" not in shown else ""


class Cursor:
    """`lines[at:]` are read ahead. `take` passes some, and `save` puts that in the store."""

    def __init__(self, name: str, position: Position, reading: Reading) -> None:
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

    def take_all(self) -> Lines:
        taken = self.take(len(self.lines))
        self.save()
        return taken

    def save(self) -> None:
        position = self.position = self._reading.positions.current(self.position)
        if not position.usable:
            self._look(self.lines[: self.at])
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
        """At the end of the log: report it if no line could be read."""
        if self._is_new and self._first_line and not self.position.usable:
            number, text = self._first_line
            intake = self._reading.intake
            self._reading.problems.append(
                f"{self.name}:{number}: neither this line{quoted(text, intake)} nor any other "
                f"can be read: {intake.why(text, self.position.header)}"
            )

    def _look(self, lines: list[str]) -> None:
        self.position.usable = any(map(self._reading.intake.is_usable, lines))
        numbered = enumerate(lines, self._number)
        texts = ((n, text) for n, text in numbered if text.strip() and not is_directive(text))
        self._first_line = self._first_line or next(texts, None)
