"""The site stage: all that is known of the site as a whole, for people and servers to read.

It may be spread over partitions. Each has the clients of some networks and the repute of some user
agents, and counts its own share of the census. The first also has the site map.
"""

from footfall.models.addresses import network_of
from footfall.models.census.notices import Flow, Notice, Outcomes, Tick
from footfall.models.exports.conduct import agent_at_stake
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.partitions import partition_of
from footfall.streams.policy import policy_in
from footfall.streams.settings import Settings
from footfall.streams.stages.census import Census
from footfall.streams.stages.roster import Roster
from footfall.streams.stages.sitemap import SiteMap
from footfall.streams.store import Store

News = ClosedSession | Notice | Outcomes | Flow | Tick


def shared_out(news: list[News], count: int) -> list[list[News]]:
    if count == 1:
        return [news]
    shares: list[list[News]] = [[] for _ in range(count)]
    for each in news:
        names = (network_of(each.client), agent_at_stake(each)) if isinstance(each, Notice) else ()
        for number in {partition_of(name, count) for name in names if name} or {0}:
            shares[number].append(each)
    return shares


class Site:
    def __init__(self, store: Store, settings: Settings, number: int = 0, count: int = 1) -> None:
        self._number, self._count = number, count
        policy = policy_in(store)
        policy.export, policy.allow = settings.export, settings.lists.allow
        policy.trusted = settings.proxies.trusted
        self.map = SiteMap(store, settings.links)
        self.census = Census(store)
        self.roster = Roster(store, settings.export)

    def take(self, news: list[News]) -> None:
        totals = self.census.totals
        for each in news:
            if isinstance(each, Notice):
                self._note(each)
            elif isinstance(each, Tick):
                totals.now = max(totals.now, each.now)
                self.roster.expire(totals.now)
            elif isinstance(each, Flow):
                self.census.read(each)
            elif isinstance(each, Outcomes):
                self.census.score(each)
            else:
                self.map.learn(each, totals.now)

    def _note(self, notice: Notice) -> None:
        if self._has(network_of(notice.client)):
            if notice.bill:
                self.census.charge(notice, notice.bill)
            self.roster.add(notice)
        if (agent := agent_at_stake(notice)) and self._has(agent):
            self.roster.add_agent(agent, notice)

    def _has(self, name: str) -> bool:
        return self._count == 1 or partition_of(name, self._count) == self._number
