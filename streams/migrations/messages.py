"""Reading the batches of format 1 that were still on their topics at an upgrade."""

from typing import Any

from msgspec import Raw, Struct, msgpack, structs

from footfall.models.addresses import network_of
from footfall.models.prediction.clicks import Click, PageStatus
from footfall.models.robots.labels import Example
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import ClosedSession
from footfall.models.time import Tick
from footfall.streams.archive.rows import Row
from footfall.streams.migrations import format1
from footfall.streams.stages.base import Stream, partition_of
from footfall.streams.stages.site import InputQuality, Outcomes, Rejected
from footfall.streams.topology import Place


class _VerdictEvent(Struct, array_like=True, tag=3):
    time: int
    client: str
    user_agent: str | None
    opinion: format1.OldVerdict
    cost: format1.PendingCost | None
    final: bool
    pages: int
    distinct_pages: int
    loaded_assets: bool
    browsed: bool
    listed: str | None

    def upgraded(self, session: str) -> Verdict:
        same = "client user_agent time final pages distinct_pages loaded_assets browsed listed"
        fields = {name: getattr(self, name) for name in same.split()}
        return self.opinion.upgraded(session=session, start=self.time, **fields)


class _InputEvent(Struct, array_like=True, tag=4):
    slots: Raw
    anonymous: dict[int, tuple[int, int, int, float]]
    rejected: dict[str, Rejected]
    lacks: tuple[str, ...] | None


def upgrade_items(
    stream: Stream, items: Raw, name: str, place: Place
) -> tuple[list[Any], list[Row]]:
    """Give a batch's items as they are today, and the archive's rows for what they cost.

    `name` is the batch's own, and stands in for the session ids that format 1 did not send.
    """
    if stream is Stream.REQUESTS:
        return [format1.upgraded_requests(msgpack.decode(items, type=list[format1.OldRequest]))], []
    if stream is Stream.TRAFFIC:
        minutes = msgpack.decode(items, type=list[format1.OldMinute])
        return [item for minute in minutes for item in minute.upgraded()], []
    if stream is Stream.EXAMPLES:
        return msgpack.decode(items, type=list[Example]), []
    if stream is Stream.RULE_UPDATES:
        return msgpack.decode(items, type=list[Click | PageStatus | ClosedSession]), []
    events: list[Any] = []
    rows: list[Row] = []
    for each in msgpack.decode(
        items, type=list[ClosedSession | Outcomes | _VerdictEvent | _InputEvent | Tick]
    ):
        if isinstance(each, _VerdictEvent):
            events.append(verdict := each.upgraded(f"{name}-{len(events)}"))
            # The partition of its user agent has had it too.
            is_own = partition_of(network_of(each.client), place.partitions) == place.number
            if each.cost and is_own:
                # A verdict of no requests gives the cost a class, and counts as no session.
                requests = each.final * max(1, sum(slot[0] for slot in each.cost.slots.values()))
                rows.append(structs.replace(verdict, final=True, requests=requests))
                rows += each.cost.upgraded(verdict.session)
        elif isinstance(each, _InputEvent):
            events.append(InputQuality(each.rejected, each.lacks))
            rows += format1.PendingCost(each.anonymous).upgraded("")
        elif not isinstance(each, Tick):
            events.append(each)
    # Outcomes had no time and no site. The sessions and verdicts beside them tell the time.
    times = [e.end for e in events if isinstance(e, ClosedSession)]
    times = times or [e.time for e in events if isinstance(e, Verdict)]
    rows += [e.row(max(times, default=0), "") for e in events if isinstance(e, Outcomes)]
    return events, rows
