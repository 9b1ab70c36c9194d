"""What one stage sends the next, as MessagePack."""

from collections.abc import Iterator, Sequence

from msgspec import Raw, Struct, msgpack

from footfall.streams.kafka.parts import LARGEST_VALUE

MESSAGE_VERSION = 1


class Progress(Struct):
    """How far a task has come in its input, once the items sent with this are counted."""

    now: int = 0  # its clock
    latest: int = 0  # the time to count a quiet spell from
    quiet: int | None = None  # seconds without a request, if nothing is waiting either
    flush: str = ""  # the token of the last flush it passed
    peers: int = 1  # tasks of its stage


class Pack(Struct):
    version: int
    sender: int  # its partition
    sequence: int  # among the packs from this sender to this receiver
    items: Raw
    progress: Progress | None  # None while more packs of the same batch follow


def bundles(items: Sequence[object]) -> Iterator[Raw]:
    """The items, encoded as one list or as several that each fit in a message."""
    data = msgpack.encode(items)
    if len(data) <= LARGEST_VALUE or len(items) == 1:
        yield Raw(data)
        return
    size = max(1, len(items) // (len(data) // LARGEST_VALUE + 2))
    for start in range(0, len(items), size):
        yield from bundles(items[start : start + size])
