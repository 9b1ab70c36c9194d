"""Standard input and named pipes. A pipe cannot be rewound, and is known by its first line."""

import select
from collections.abc import Iterator
from io import RawIOBase

from footfall.streams.sources.blocks import Block, Cutter
from footfall.streams.sources.cursors import Cursor, Reading
from footfall.streams.sources.positions import head_of
from footfall.streams.sources.refusals import SNIFFED_BYTES, refusal_of
from footfall.streams.stages.intake import Lines

# A source with nothing to say for this long is quiet.
QUIET_SECONDS = 0.25


def piped(name: str, pipe: RawIOBase, reading: Reading) -> Iterator[list[Lines]]:
    """An empty batch stands for a quiet moment."""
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
                yield [cursor.take_all()._replace(log=title_of(name) if name == "-" else "")]
            skip = max(0, skip - len(each.data) - each.dropped)
        held.clear()
    if cursor:
        cursor.report()


def _blocks(name: str, pipe: RawIOBase, reading: Reading) -> Iterator[Block | None]:
    """None stands for a quiet moment."""
    cutter = Cutter()
    start: bytes | None = b""  # until it has been judged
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
    return "standard input" if name == "-" else name
