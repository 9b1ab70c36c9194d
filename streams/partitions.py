"""Which partition of a stage keeps the state for a name."""

from zlib import crc32


def partition_of(name: str, count: int) -> int:
    """Part of the stored format: another function would send a name away from its state."""
    return crc32(name.encode()) % count
