"""Values of any size, in records that Kafka accepts."""

from collections.abc import Iterator

from footfall.streams.state.store import Changes, Saved

# Half of Kafka's default limit on a message.
LARGEST_VALUE = 512 * 1024

# A larger value is cut into chunks under keys of their own. In its place stands this byte, which
# starts no MessagePack value, and the number of chunks.
_IN_CHUNKS = b"\xc1"


class Chunked:
    def __init__(self, records: Saved) -> None:
        self._records = records

    def get(self, key: bytes) -> bytes | None:
        value = self._records.get(key)
        return value and self._join(key, value)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return ((key, self._join(key, value)) for key, value in self._records.scan(prefix))

    def split(self, changes: Changes) -> Changes:
        """The records that make these changes, less those that would change nothing."""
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
        return (
            b"".join([self._records.get(each) or b"" for each in _chunk_keys(key, value)]) or value
        )


def _chunk_keys(key: bytes, value: bytes | None) -> list[bytes]:
    count = int(value[1:]) if value and value.startswith(_IN_CHUNKS) else 0
    return [b"~%d/%b" % (number, key) for number in range(count)]
