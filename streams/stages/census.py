"""The census: whose the traffic is over time, and which robots cost the most."""

from zlib import crc32

from footfall.models.addresses import network_of
from footfall.models.census.costs import SLOT, Bill, Cost
from footfall.models.census.notices import Flow, Notice, Outcomes, Party
from footfall.models.census.totals import Day, Path, Robots, Totals
from footfall.models.clock import DAY
from footfall.models.requests import LARGEST_SUM
from footfall.models.traffic.crowds import Crowd
from footfall.models.traffic.minutes import LONGEST_NAME
from footfall.streams.heaviest import Heaviest
from footfall.streams.store import Store

SLOTS_A_DAY = DAY // SLOT
# Days share this many rows, so the oldest are overwritten.
KEPT_DAYS = 1024


def totals_in(store: Store) -> Totals:
    return store.cell("census", Totals)


class Census:
    def __init__(self, store: Store) -> None:
        self.totals = totals_in(store)
        self.days = store.table("census.days", int, Day)
        self.actors = Heaviest[Robots](store, "census.actors", Robots)
        self.networks = Heaviest[Robots](store, "census.networks", Robots)
        self.clients = Heaviest[Robots](store, "census.clients", Robots)
        self.paths = Heaviest[Path](store, "census.paths", Path)

    def read(self, flow: Flow) -> None:
        totals = self.totals
        self._count(Party.ALL, flow.slots)
        self._count(Party.UNATTRIBUTABLE, flow.anonymous)
        totals.lacks = totals.lacks if flow.lacks is None else flow.lacks
        totals.reject(flow.rejected)

    def score(self, outcomes: Outcomes) -> None:
        self.totals.clicks.add(outcomes.clicks)
        self.totals.prefetches.add(outcomes.prefetches)

    def charge(self, notice: Notice, bill: Bill) -> None:
        opinion, party = notice.opinion, notice.opinion.party
        self.totals.sessions[party] += notice.final
        self._count(party, bill.slots)
        if opinion.verdict != "robot":
            return
        cost, kind = bill.total, "impostor" if opinion.identity == "impostor" else opinion.kind
        self.totals.kinds.setdefault(kind or "other", Cost()).add(cost)
        for path, each in bill.paths.items():
            self.paths.use(path).cost.add(each)
        # Those that probe borrow many names, and none is theirs.
        name = opinion.actor if kind != "scanner" or opinion.is_only_tagged else None
        actor = self.actors.use(f"{kind} {name or ''}")
        actor.addresses = actor.addresses or Crowd()
        if actor.client != notice.client:
            actor.addresses.add(crc32(notice.client.encode()), 0)
        client, agent = notice.client, (notice.user_agent or "")[:LONGEST_NAME]
        for robots in actor, self.networks.use(network_of(client)), self.clients.use(client):
            robots.cost.add(cost)
            robots.sessions += notice.final
            robots.time, robots.client, robots.user_agent = notice.time, client, agent
            robots.opinion = opinion

    def _count(self, party: Party, slots: dict[int, Cost]) -> None:
        for slot, cost in slots.items():
            self.totals.costs[party].add(cost)
            number = slot // SLOTS_A_DAY
            day = self.days[number % KEPT_DAYS]
            if day is None or day.number < number:
                day = self.days[number % KEPT_DAYS] = Day(number)
            if day.number == number:
                counts = day.slots.get(slot) or day.slots.setdefault(slot, [0] * 2 * len(Party))
                counts[2 * party] += cost.requests
                counts[2 * party + 1] = min(counts[2 * party + 1] + cost.size, LARGEST_SUM)
