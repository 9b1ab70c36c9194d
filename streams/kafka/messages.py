"""What one stage sends the next, as MessagePack."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Raw, Struct, msgpack

from footfall.models.columns import Columns
from footfall.models.errors import FootfallError
from footfall.streams.kafka.chunks import LARGEST_VALUE
from footfall.streams.state.store import encode_value

MESSAGE_VERSION = 2


class Progress(Struct):
    """How far a task has come in its input, once the items sent with this are counted."""

    now: int = 0  # its clock
    latest: int = 0  # the time to count a quiet spell from; for the rules, see `pace.py`
    quiet: int | None = None  # seconds without a request, if nothing is waiting either
    flush: str = ""  # the token of the last flush it passed
    peers: int = 1  # tasks of its stage


class Batch(Struct):
    version: int
    sender: int  # its partition
    sequence: int  # among the batches from this sender to this receiver
    items: Raw
    progress: Progress | None  # None while more chunks of the same items follow


_decode_batch = msgpack.Decoder(Batch).decode


def batch_in(message: Any) -> Batch:
    batch = _decode_batch(message.value)
    if batch.version > MESSAGE_VERSION:
        raise FootfallError(f"{message.topic} has messages in a newer format; upgrade")
    return batch


def bundles(items: Sequence[object]) -> Iterator[Raw]:
    """Encode the items as one list, or as several that each fit in a message."""
    data = encode_value(items)
    whole: Any = items[0] if len(items) == 1 and isinstance(items[0], Columns) else items
    if len(data) <= LARGEST_VALUE or len(whole) == 1:
        yield Raw(data)
        return
    size = max(1, len(whole) // (len(data) // LARGEST_VALUE + 2))
    for start in range(0, len(whole), size):
        part = whole[start : start + size]
        yield from bundles(part if whole is items else [part.compact()])
