"""What Kafka's messages hold: batches between stages, and stored values cut into chunks."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Raw, Struct, msgpack

from footfall.models.columns import Columns
from footfall.models.errors import FootfallError
from footfall.streams.state.store import Changes, Saved, encode_value

MESSAGE_VERSION = 2
# Half of Kafka's default limit on a message.
LARGEST_VALUE = 512 * 1024

# A larger value is cut into chunks under keys of their own. In its place stands this byte, which
# starts no MessagePack value, and the number of chunks.
_IN_CHUNKS = b"\xc1"


class Progress(Struct):
    """How far a task has come in its input, once the items sent with this are counted."""

    now: int = 0  # its clock
    latest: int = 0  # the time to count a quiet spell from; for the rules, see `pace.py`
    quiet: int | None = None  # seconds without a request, if nothing is waiting either
    flush: str = ""  # the token of the last flush it passed
    peers: int = 1  # tasks of its stage


class Batch(Struct):
    """A message from one stage to the next, in MessagePack."""

    version: int
    sender: int  # its partition
    sequence: int  # among the batches from this sender to this receiver
    items: Raw
    progress: Progress | None  # None while more chunks of the same items follow


_decode_batch = msgpack.Decoder(Batch).decode


def batch_in(message: Any) -> Batch:
    """Decode a message, and refuse a newer format."""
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


class Chunked:
    """Stores values of any size in records that Kafka accepts."""

    def __init__(self, records: Saved) -> None:
        self._records = records

    def get(self, key: bytes) -> bytes | None:
        value = self._records.get(key)
        return value and self._join(key, value)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return ((key, self._join(key, value)) for key, value in self._records.scan(prefix))

    def split(self, changes: Changes) -> Changes:
        """Give the records that make these changes, less those that would change nothing."""
        records: Changes = {}
        for key, value in changes.items():
            old = self._records.get(key)
            if value == old:
                continue
            records |= dict.fromkeys(_chunk_keys(key, old))
            if value is not None and len(value) > LARGEST_VALUE:
                starts = range(0, len(value), LARGEST_VALUE)
                chunks = [value[start : start + LARGEST_VALUE] for start in starts]
                value = _IN_CHUNKS + b"%d" % len(chunks)
                records |= dict(zip(_chunk_keys(key, value), chunks, strict=True))
            records[key] = value
        return records

    def _join(self, key: bytes, value: bytes) -> bytes:
        chunks = [self._records.get(each) or b"" for each in _chunk_keys(key, value)]
        return b"".join(chunks) or value


def _chunk_keys(key: bytes, value: bytes | None) -> list[bytes]:
    count = int(value[1:]) if value and value.startswith(_IN_CHUNKS) else 0
    return [b"~%d/%b" % (number, key) for number in range(count)]
