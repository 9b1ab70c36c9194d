"""Standard input and named pipes. A pipe cannot be rewound, and is known by its first line."""

import os
import select
import sys
from collections.abc import Iterator
from io import FileIO, RawIOBase
from pathlib import Path

from footfall.streams.sources.cursors import Block, Cursor, Cutter, ReadContext, head_of
from footfall.streams.sources.refusals import SNIFFED_BYTES, refusal_of
from footfall.streams.stages.intake import Lines

STANDARD_INPUT = Path("-")
# A source that sends nothing for this long is quiet.
QUIET_SECONDS = 0.25


def piped(name: str, pipe: RawIOBase, reading: ReadContext) -> Iterator[list[Lines]]:
    """Read a pipe from its stored position. An empty batch means that it is quiet."""
    cursor, skip = None, 0
    held: list[Block] = []  # until a line comes that the log can be known by
    for block in _blocks(name, pipe, reading):
        if block is None:
            yield []
            continue
        held.append(block)
        if cursor is None:
            if not (head := head_of(block.data.removesuffix(b"\n").split(b"\n"))[:1]):
                continue
            known = reading.positions.alike(head) or [reading.positions.new(head)]
            cursor, skip = Cursor(name, known[0], reading), known[0].offset
        for each in held:
            if skip < len(each.data) + each.dropped:
                cursor.add(each.after(skip))
                lines = cursor.take(len(cursor.lines))
                cursor.save()
                yield [lines._replace(log=title_of(cursor.name))]
            skip = max(0, skip - len(each.data) - each.dropped)
        held.clear()
    if cursor:
        cursor.report()


def _blocks(name: str, pipe: RawIOBase, reading: ReadContext) -> Iterator[Block | None]:
    """Cut a pipe into blocks. None means that it is quiet."""
    cutter = Cutter()
    start: bytes | None = b""  # until it has been sniffed
    while True:
        if not select.select([pipe], [], [], QUIET_SECONDS)[0]:
            yield None
            continue
        data = pipe.read(reading.batch_bytes) or b""
        block = cutter.add(data) if data else cutter.rest()
        if start is not None:
            start += data
            if block or len(start) >= SNIFFED_BYTES:
                if refusal := refusal_of(start):
                    reading.problems.append(f"{title_of(name)} {refusal}")
                    return
                start = None
        if block:
            yield block
        if not data:
            return


def title_of(name: str) -> str:
    """Give a source's name for messages."""
    return "standard input" if name == "-" else name


def open_pipe(path: Path) -> FileIO:
    """Open a pipe without waiting for a writer, since one that has none yet is only quiet."""
    if path == STANDARD_INPUT:
        return FileIO(sys.stdin.fileno(), closefd=False)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return FileIO(descriptor)


def is_pipe(path: Path) -> bool:
    """Whether a path can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()
