"""What requests cost the server."""

from msgspec import Struct
from msgspec.structs import replace

from footfall.models.requests import Request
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

    def add(self, other: "Cost") -> None:
        self.requests += other.requests
        self.size += other.size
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
        cost = Cost(1, request.size, int(request.status >= 500), request.upstream_seconds or 0)
        if known := self.slots.get(slot := request.time // SLOT):
            known.add(cost)
        else:
            self.slots[slot] = replace(cost)
        if by_path:
            paths, path = self.paths, request.path[:LONGEST_PATH]
            if len(paths) >= MOST_PATHS and path not in paths:
                path = f"{folder_of(path) if len(paths) < 2 * MOST_PATHS else ''}*"
            if known := paths.get(path):
                known.add(cost)
            else:
                paths[path] = cost

    @property
    def total(self) -> Cost:
        total = Cost()
        for cost in self.slots.values():
            total.add(cost)
        return total
