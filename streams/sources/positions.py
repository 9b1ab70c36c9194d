"""How far each log has been read.

A log is known by its content, not its name: by its first lines, and by the bytes just before the
place where reading stopped. So it may be renamed, copied or compressed, and a new log under the
old name is read from its start.
"""

from itertools import islice
from zlib import crc32

from msgspec import Struct

from footfall.models.parsing.w3c import is_directive
from footfall.streams.state.store import Store

HEAD_LINES = 32
# Enough to hold a line's time, however long its user agent.
TAIL_BYTES = 2048


class Position(Struct):
    """Reading resumes after the last line that was handed out."""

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
    """A W3C log's directives are left out, since all logs of a server start with the same."""
    own = (line for line in lines if not is_directive(line.decode(errors="replace")))
    return [crc32(line.rstrip(b"\r\n")) for line in islice(own, HEAD_LINES)]


def agree(head: list[int], other: list[int]) -> bool:
    """Whether two logs start alike, as far as the shorter goes."""
    return all(a == b for a, b in zip(head, other, strict=False))


class Positions:
    def __init__(self, store: Store) -> None:
        self._by_first_line = store.table("positions", int, list[Position])
        self._begun: set[int] = set()  # first lines of the logs that this command began

    def alike(self, head: list[int]) -> list[Position]:
        """Of the logs that start so. One in which nothing could be read gets another chance.

        That is for a later command, which may have been given the right format.
        """
        known, is_begun = self._by_first_line.peek(head[0]) or (), head[0] in self._begun
        return [each for each in known if (each.usable or is_begun) and agree(head, each.head)]

    def new(self, head: list[int]) -> Position:
        self._begun.add(head[0])
        known = self._by_first_line.ensure(head[0], list)
        failed = (each.index for each in known if not each.usable and agree(head, each.head))
        index = next(failed, len(known))
        known[index : index + 1] = [position := Position(head, index)]
        return position

    def current(self, position: Position) -> Position:
        """The stored object, to be changed in place."""
        return self._by_first_line.ensure(position.head[0], list)[position.index]
