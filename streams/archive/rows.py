"""The rows that the stages send to the archive."""

from typing import Self

from msgspec import Struct, structs

from footfall.models.columns import Columns, Floats, Ints, Texts
from footfall.models.parsing.pages import LONGEST_PAGE
from footfall.models.records import Alert, Culprit
from footfall.models.request import Requests
from footfall.models.robots.verdict import Verdict


class RequestRows(Columns, tag=8):
    """Requests, each with its session. None of their text has a query string."""

    time: Ints
    session: Texts  # "" where the line names no client
    client: Texts
    user_agent: Texts  # None where the log has none
    host: Texts
    method: Texts
    path: Texts
    referer: Texts  # None where the log has none
    resource: Ints
    status: Ints
    size: Ints
    upstream_seconds: Floats
    request_seconds: Floats
    owner: Texts

    @classmethod
    def from_requests(cls, r: Requests, sessions: Texts) -> Self:
        """Make the rows of the requests that were really logged."""
        who = r.time, sessions, r.client, r.user_agent, r.host
        what = r.method, r.path.recode(_short), r.referer.recode(_short)
        answer = r.resource, r.status, r.size, r.upstream_seconds, r.seconds
        rows = cls(*who, *what, *answer, r.owner)
        return (rows[~r.is_implied] if r.is_implied.any() else rows).compact()


def _short(url: str | None) -> str | None:
    return url and url[:LONGEST_PAGE].partition("?")[0].partition("#")[0]


class SessionPages(Struct, array_like=True, gc=False, tag=9):
    """The pages of a closed session. Its final verdict has the rest of its record."""

    session: str
    time: int  # of its last request
    pages: list[str]
    pages_cut: bool


class Merge(Struct, array_like=True, gc=False, tag=10):
    """Two sessions that a late line joined. The requests of `session` now belong to `into`."""

    time: int
    session: str
    into: str


class CarriedCost(Struct, array_like=True, gc=False, tag=11):
    """The sums of a session's requests that have no rows. They count under its verdict."""

    time: int
    session: str
    requests: int
    size: int
    errors: int
    upstream_seconds: float


class OutcomeRow(Struct, array_like=True, gc=False, tag=20):
    """How some predictions and prefetches of one minute fared. A minute may have many rows."""

    time: int
    host: str
    clicks: int  # these three count at their session's end
    first: int
    listed: int
    prefetches: int
    prefetch_size: int
    hits: int
    hit_size: int


class AlertRow(Struct, array_like=True, gc=False, tag=12):
    """An alert."""

    alert: Alert

    def without_queries(self) -> "AlertRow":
        """Cut the query strings off the alert's paths."""

        def cut(paths: list[Culprit]) -> list[Culprit]:
            return [structs.replace(each, name=each.name.partition("?")[0]) for each in paths]

        top, leader = self.alert.top, self.alert.leader
        top = structs.replace(top, paths=cut(top.paths))
        leader = leader and structs.replace(leader, paths=cut(leader.paths))
        return AlertRow(structs.replace(self.alert, top=top, leader=leader))


Row = RequestRows | Verdict | SessionPages | Merge | CarriedCost | OutcomeRow | AlertRow
