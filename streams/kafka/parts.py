"""Values of any size, in records that Kafka accepts."""

from collections.abc import Iterator

from footfall.streams.store import Changes, Saved

# Half of Kafka's default limit on a message.
LARGEST_VALUE = 512 * 1024

# A larger value is cut into parts under keys of their own. In its place stands this byte, which
# starts no MessagePack value, and the number of parts.
_IN_PARTS = b"\xc1"


class Parts:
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
            records |= dict.fromkeys(_part_keys(key, old))
            if value is not None and len(value) > LARGEST_VALUE:
                starts = range(0, len(value), LARGEST_VALUE)
                parts = [value[start : start + LARGEST_VALUE] for start in starts]
                value = _IN_PARTS + b"%d" % len(parts)
                records |= dict(zip(_part_keys(key, value), parts, strict=True))
            records[key] = value
        return records

    def _join(self, key: bytes, value: bytes) -> bytes:
        return (
            b"".join([self._records.get(part) or b"" for part in _part_keys(key, value)]) or value
        )


def _part_keys(key: bytes, value: bytes | None) -> list[bytes]:
    count = int(value[1:]) if value and value.startswith(_IN_PARTS) else 0
    return [b"~%d/%b" % (number, key) for number in range(count)]
