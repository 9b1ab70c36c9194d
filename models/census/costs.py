"""What requests cost the server."""

from msgspec import Struct

from footfall.models.requests import LARGEST_SUM, Request
from footfall.models.traffic.signs import folder_of

# Traffic over time is counted in slots of this many seconds.
SLOT = 300
# A bill names this many paths, then as many folders, and lumps the rest together.
MOST_PATHS = 32
LONGEST_PATH = 200


class Cost(Struct, array_like=True, gc=False):
    requests: int = 0
    size: int = 0
    errors: int = 0  # 5xx
    upstream_seconds: float = 0

    def count(self, request: Request) -> None:
        self.requests += 1
        self.size += request.size
        if request.status >= 500:
            self.errors += 1
        if request.upstream_seconds:
            self.upstream_seconds += request.upstream_seconds

    def add(self, other: "Cost") -> None:
        self.requests += other.requests
        self.size = min(self.size + other.size, LARGEST_SUM)
        self.errors += other.errors
        self.upstream_seconds += other.upstream_seconds


class Prefetches(Struct, array_like=True, gc=False):
    pages: int = 0
    size: int = 0
    hits: int = 0  # pages that were then viewed
    hit_size: int = 0

    def add(self, other: "Prefetches") -> None:
        self.pages += other.pages
        self.size += other.size
        self.hits += other.hits
        self.hit_size += other.hit_size


class Bill(Struct, array_like=True, gc=False):
    """The requests of a session that have yet to be put down to people or to robots."""

    slots: dict[int, Cost] = {}
    paths: dict[str, Cost] = {}  # none once it is a person's

    def add(self, request: Request, *, by_path: bool) -> None:
        slot = request.time // SLOT
        (self.slots.get(slot) or self.slots.setdefault(slot, Cost())).count(request)
        if by_path:
            paths, path = self.paths, request.path[:LONGEST_PATH]
            if len(paths) >= MOST_PATHS and path not in paths:
                path = f"{folder_of(path) if len(paths) < 2 * MOST_PATHS else ''}*"
            (paths.get(path) or paths.setdefault(path, Cost())).count(request)

    @property
    def total(self) -> Cost:
        if len(self.slots) == 1:
            return next(iter(self.slots.values()))
        total = Cost()
        for cost in self.slots.values():
            total.add(cost)
        return total
