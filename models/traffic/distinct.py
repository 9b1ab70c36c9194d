"""Counting different things in bounded memory, by sampling their checksums."""

from msgspec import Struct

# Exact up to this many, and within about a fifth beyond.
MOST_KEPT = 64


class DistinctCounter(Struct, array_like=True, gc=False):
    """
    >>> counter = DistinctCounter()
    >>> for member in [*range(1024), *range(1024)]:
    ...     counter.add(member, time=0)
    >>> counter.size, len(counter.seen)
    (1024, 64)
    """

    seen: dict[int, int] = {}  # when, by checksum
    stride: int = 1  # only its multiples are kept

    @property
    def size(self) -> int:
        return len(self.seen) * self.stride

    def add(self, checksum: int, time: int) -> None:
        if checksum % self.stride == 0:
            self.seen[checksum] = time
            while len(self.seen) > MOST_KEPT:
                self.stride *= 2
                self.seen = {c: t for c, t in self.seen.items() if c % self.stride == 0}

    def join(self, other: "DistinctCounter") -> None:
        seen, self.seen, self.stride = self.seen | other.seen, {}, max(self.stride, other.stride)
        for checksum, time in seen.items():
            self.add(checksum, time)

    def forget(self, before: int) -> None:
        if self.seen:
            self.seen = {checksum: time for checksum, time in self.seen.items() if time >= before}
        if len(self.seen) < MOST_KEPT // 8:
            self.stride = max(1, self.stride // 2) if self.seen else 1
