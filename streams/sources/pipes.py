"""Standard input and named pipes. A pipe cannot be rewound, and is known by its first line."""

import select
from collections.abc import Iterator
from io import RawIOBase

from footfall.streams.sources.blocks import Cutter
from footfall.streams.sources.cursors import Cursor, Reading
from footfall.streams.sources.positions import head_of
from footfall.streams.stages.intake import Lines

# A source with nothing to say for this long is quiet.
QUIET_SECONDS = 0.25


def piped(name: str, pipe: RawIOBase, reading: Reading) -> Iterator[list[Lines]]:
    """An empty batch stands for a quiet moment."""
    cutter, cursor, skip = Cutter(), None, 0
    while True:
        if not select.select([pipe], [], [], QUIET_SECONDS)[0]:
            yield []
            continue
        data = pipe.read(reading.batch_bytes) or b""
        if block := cutter.add(data) if data else cutter.rest():
            if cursor is None:
                head = head_of(block.data.split(b"\n", 1)[:1])
                known = reading.positions.alike(head) or [reading.positions.new(head)]
                cursor, skip = Cursor(name, known[0], reading), known[0].offset
            if skip < len(block.data) + block.dropped:
                cursor.add(block.after(skip))
                yield [cursor.take_all()._replace(log="standard input" if name == "-" else "")]
            skip = max(0, skip - len(block.data) - block.dropped)
        if not data:
            break
    if cursor:
        cursor.report()
