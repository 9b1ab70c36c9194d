"""The records of format 1 that have changed since, and what each becomes. These are frozen."""

from typing import Any

import numpy as np
from msgspec import Struct, convert, structs

from footfall.models.prediction.clicks import Click, Context
from footfall.models.request import Request, Requests
from footfall.models.resources import Resource
from footfall.models.robots import behaviour
from footfall.models.robots.context import History
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, PageView, Prefetches
from footfall.models.traffic import minutes
from footfall.models.traffic.campaigns import GroupKey, Observation
from footfall.streams.archive.rows import CarriedCost

# The census counted traffic over time in slots of this many seconds.
SLOT = 300
# Followed the key of a visitor's second record, for lines from before its open session.
BACKLOG = "~"
_BEHAVIOUR = """hits robots_txt start end size resources heads writes referred cookies client_errors
server_errors not_modified probes hostile signed_in syncs calls gap referer beat second_hits
peak_second_hits paths repeats directory same_directory depths depth_squares pages distinct_pages
first_page entered_by_link referred_pages self_referred_pages clicks page_time minute_start
minute_pages peak_minute_pages referred_assets referred_images prompt_assets trickled_assets
assets_before_page icons awaits_assets pages_with_assets opening"""
_RESOURCES = "page_requests images styles scripts fonts documents media archives"


class OldRequest(Struct, array_like=True):
    """A request, before they were columns."""

    time: int
    visitor: str
    host: str
    client: str
    method: str
    path: str
    query: str
    resource: Resource
    page: str
    status: int
    size: int
    referer: str | None
    user_agent: str | None
    line: int
    cookie: bool | None
    seconds: float | None
    upstream_seconds: float | None
    signed_in: bool
    came_from: str
    gone: str
    is_speculative: bool | None
    prefetched: str
    session: str
    late: bool
    rank: int | None
    context: Context | None  # before its click
    is_implied: bool

    def upgraded(self) -> Request:
        fields: dict[str, Any] = structs.asdict(self) | {
            "visitor": self.visitor.removesuffix(BACKLOG),
            "resource": int(self.resource),
            "is_whole": self.page == (f"{self.path}?{self.query}" if self.query else self.path),
            "cookie": bool(self.cookie),
            "seconds": np.nan if self.seconds is None else self.seconds,
            "upstream_seconds": np.nan if self.upstream_seconds is None else self.upstream_seconds,
            "is_speculative": bool(self.is_speculative),
        }
        return Request(**{name: fields[name] for name in Request._fields if name in fields})


def upgraded_requests(requests: list[OldRequest]) -> Requests:
    """Make columns of old requests."""
    return Requests.of([request.upgraded() for request in requests])


class OldVerdict(Struct, array_like=True):
    """A verdict without its session."""

    verdict: str
    score: float
    kind: str | None
    actor: str | None
    campaign: GroupKey | None
    identity: str | None
    reasons: tuple[str, ...]
    is_sure: bool

    def upgraded(self, **fields: Any) -> Verdict:
        return Verdict(**structs.asdict(self), **fields)


class PendingCost(Struct, array_like=True):
    """Requests that the census had yet to put down to people or to robots."""

    slots: dict[int, tuple[int, int, int, float]]

    def upgraded(self, session: str) -> list[CarriedCost]:
        return [CarriedCost(slot * SLOT, session, *cost) for slot, cost in self.slots.items()]


class OldSession(Struct, array_like=True):
    """An open session."""

    id: str
    visitor: str
    host: str
    client: str
    user_agent: str | None
    start: int
    end: int
    folder: str
    requests: int
    size: int
    pages: list[str]
    views: list[PageView]
    page_characters: int
    pages_cut: bool
    last_view: int
    last_referer: str
    behaviour: list[Any]
    clicks: Clicks
    verdict: str
    kind: str | None
    opinion: OldVerdict | None
    cost: PendingCost
    prefetches: Prefetches | None
    listed: str | None
    looks: int
    held_until: int
    referer: str
    held_clicks: tuple[Click, ...]

    def counts(self) -> tuple[bytes, bytes, bytes]:
        """Give its row of Behaviour, that row before its first click, and its paths."""
        fields = dict(zip(_BEHAVIOUR.split(), self.behaviour, strict=True))
        opening = self._row(fields["opening"]) if fields["opening"] else b""
        return self._row(self.behaviour), opening, np.array(fields["paths"], "<u4").tobytes()

    def _row(self, counts: list[Any]) -> bytes:
        fields = dict(zip(_BEHAVIOUR.split(), counts, strict=True))
        fields |= zip(_RESOURCES.split(), fields["resources"], strict=False)
        fields |= zip(
            ("prefetches", "prefetch_size", "used_prefetches", "used_prefetch_size"),
            structs.astuple(self.prefetches or Prefetches()),
            strict=True,
        )
        fields |= {"requests": self.requests, "earliest": self.start, "latest": self.end}
        fields |= {"sent": self.size}
        row = (fields.get(name, 0) for name in behaviour.Behaviour.__struct_fields__)
        return np.array([min(max(n, 0), behaviour.LARGEST_TOTAL) for n in row], "<i8").tobytes()


class Trail(Struct, array_like=True):
    """A visitor's latest session, including requests that were not yet counted."""

    session: str
    start: int
    end: int
    robot: bool
    context: Context | None
    expected: tuple[str, ...]
    prefetched: dict[str, OldRequest]


class OldVisitor(Struct, array_like=True):
    """A visitor, with one open session at most."""

    trail: Trail | None
    session: OldSession | None
    history: History
    views: int
    closed: int
    last_id: str
    last_end: int
    watched: bool
    is_expiring: bool


class OldReputation(Struct, array_like=True):
    """An address's reputation."""

    time: int
    opinion: OldVerdict
    user_agent: str | None
    strikes: int
    spared_until: int


class OldMinute(Struct):
    """A minute's summary, which had the observations in it."""

    start: int
    robots: tuple[minutes.Load, minutes.Load]
    suspects: tuple[minutes.Load, minutes.Load]
    people: int
    tops: minutes.Tops
    sightings: list[list[Any]]

    def upgraded(self) -> list[minutes.Minute | Observation]:
        minute = minutes.Minute(self.start, self.robots, self.suspects, self.people, self.tops)
        seen = [[14, self.start, look, who, *groups] for who, look, *groups in self.sightings]
        return [minute, *convert(seen, list[Observation])]
