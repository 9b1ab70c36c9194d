"""Robot spikes, each made of its incident's alerts."""

from collections.abc import Iterable

from msgspec import Struct, convert

from footfall.models.records import Alert
from footfall.streams.archive.engine import records
from footfall.streams.archive.selection import Selected

_STORED = """
SELECT start, "end", time, state = 'firing' AS is_firing, unit, value, baseline,
    coalesce(leader->>'name', top->>'$.agents[0].name') AS leader, leader->>'kind' AS leader_kind,
    top->>'$.agents[0].name' AS agent, top->>'$.networks[0].name' AS network,
    top->>'$.owners[0].name' AS owner, top->>'$.paths[0].name' AS path
FROM (SELECT * REPLACE (top::JSON AS top, leader::JSON AS leader) FROM stored_alerts)
UNION ALL BY NAME SELECT *, state = 'firing' AS is_firing FROM stored_spikes"""


class Spike(Struct):
    """An incident as of its last alert. The four names at the end are its largest of each."""

    start: int
    end: int
    time: int  # of that alert
    is_firing: bool
    unit: str
    value: float
    baseline: float
    leader: str | None
    leader_kind: str | None
    agent: str | None
    network: str | None
    owner: str | None
    path: str | None

    @classmethod
    def of(cls, alert: Alert) -> "Spike":
        top, leader = alert.top, alert.leader
        agent, network, owner, path = (
            names[0].name if names else None
            for names in (top.agents, top.networks, top.owners, top.paths)
        )
        start, end, time = (
            int(each.timestamp()) for each in (alert.start, alert.end or alert.time, alert.time)
        )
        return cls(
            start=start,
            end=end,
            time=time,
            is_firing=alert.state == "firing",
            unit=alert.unit,
            value=alert.value,
            baseline=alert.baseline,
            leader=leader.name if leader else agent,
            leader_kind=leader.kind if leader else None,
            agent=agent,
            network=network,
            owner=owner,
            path=path and path.partition("?")[0],
        )


def spikes(selected: Selected, recent: Iterable[Alert]) -> list[Spike]:
    """Give those that overlap the period, oldest first. `recent` may be newer than the archive."""
    known = convert(records(selected.db, _STORED), list[Spike]) + list(map(Spike.of, recent))
    known.sort(key=lambda each: (each.start, not each.is_firing, each.time))
    period = selected.selection
    return [
        each
        for each in {each.start: each for each in known}.values()
        if each.start < period.end and (each.end > period.start or each.is_firing)
    ]
