"""What the site stage is told: of sessions by the visitors stage, and of lines by intake."""

from collections import Counter
from enum import IntEnum
from itertools import groupby
from operator import attrgetter
from typing import Self

from msgspec import Struct

from footfall.models.census.costs import SLOT, Bill, Cost, Prefetches
from footfall.models.records import Reject
from footfall.models.requests import Request
from footfall.models.sessions.closed import Clicks, ClosedSession
from footfall.models.traffic.signs import Signature

# Enough of a rejected line to recognise it.
SHOWN_CHARACTERS = 300

_size = attrgetter("size")


class Party(IntEnum):
    """Whose traffic it is. The numbers are stored."""

    PEOPLE = 0
    DECLARED = 1
    DISGUISED = 2
    MAIL_PROXIES = 3
    UNATTRIBUTABLE = 4
    ALL = 5  # counted on arrival: what the others lack of it is in open sessions


class Opinion(Struct, array_like=True, gc=False):
    """A session's latest verdict."""

    verdict: str = "undecided"
    score: float = 0.5
    kind: str | None = None
    actor: str | None = None
    signature: Signature | None = None  # of its campaign
    identity: str | None = None
    reasons: tuple[str, ...] = ()
    is_sure: bool = False  # enough to act on

    @property
    def is_only_tagged(self) -> bool:
        """Whether only the crawler list calls it a scanner, as it does certificate authorities."""
        return self.kind == "scanner" and not self.is_sure

    @property
    def is_declared(self) -> bool:
        """Whether it is the crawler that it names, as far as anything tells."""
        has_probed = self.kind == "scanner" and self.is_sure
        return self.identity in ("verified", "unverified") and not has_probed

    @property
    def party(self) -> Party:
        if self.verdict == "robot":
            return Party.DECLARED if self.is_declared else Party.DISGUISED
        if self.verdict == "human":
            return Party.PEOPLE
        return Party.MAIL_PROXIES if self.kind == "mail_proxy" else Party.UNATTRIBUTABLE


class Notice(Struct, array_like=True, gc=False, tag=3):
    """A session has a new verdict, or has run up a bill under its old one."""

    time: int
    client: str
    user_agent: str | None
    opinion: Opinion
    bill: Bill | None
    final: bool
    pages: int
    distinct_pages: int
    rendered: bool
    browsed: bool
    listed: str | None


class Outcomes(Struct, array_like=True, gc=False, tag=6):
    """How the predictions and prefetches of some sessions fared."""

    clicks: Clicks
    prefetches: Prefetches

    @classmethod
    def of(cls, sessions: list[ClosedSession]) -> Self:
        outcomes = cls(Clicks(), Prefetches())
        for session in sessions:
            outcomes.clicks.add(session.clicks)
            outcomes.prefetches.add(session.prefetches)
        return outcomes


class Tick(Struct, array_like=True, gc=False, tag=5):
    now: int  # the log's time


class Rejected(Struct, array_like=True, gc=False):
    count: int
    source: str  # of an example
    line: int
    text: str


class Flow(Struct, array_like=True, gc=False, tag=4):
    """Some lines, as they were read."""

    slots: dict[int, Cost]
    anonymous: dict[int, Cost]  # requests that name no client
    rejected: dict[str, Rejected]  # by reason
    lacks: tuple[str, ...] | None  # fields of the log's format; None if no line tells

    @classmethod
    def of(cls, requests: list[Request], rejects: list[Reject]) -> Self:
        counts = Counter(reject.reason for reject in rejects)
        rejected = {
            each.reason: Rejected(
                counts[each.reason], each.source, each.line, each.text[:SHOWN_CHARACTERS]
            )
            for each in reversed(rejects)
        }
        anonymous = [request for request in requests if not request.visitor]
        lacks = _lacks(requests[-1]) if requests else None
        return cls(_by_slot(requests), _by_slot(anonymous), rejected, lacks)


def _by_slot(requests: list[Request]) -> dict[int, Cost]:
    slots: dict[int, Cost] = {}
    for slot, group in groupby(requests, lambda request: request.time // SLOT):
        sizes = list(map(_size, group))
        slots.setdefault(slot, Cost()).add(Cost(len(sizes), sum(sizes)))
    return slots


def _lacks(request: Request) -> tuple[str, ...]:
    fields = {
        "http_user_agent": request.user_agent,
        "http_referer": request.referer,
        "http_sec_purpose": request.is_speculative,
    }
    return tuple(name for name, value in fields.items() if value is None)
