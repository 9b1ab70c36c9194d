"""Which partition of a stage keeps the state for a name."""

from zlib import crc32


def partition_of(name: str, count: int) -> int:
    """Hash a name to a partition. The stored state depends on this hash, so it cannot change."""
    return crc32(name.encode()) % count
