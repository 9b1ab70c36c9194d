"""The site stage: all that is known of the site as a whole, for people and servers to read."""

from collections.abc import Iterable

from footfall.models.census.notices import Flow, Notice
from footfall.models.sessions import ClosedSession
from footfall.streams.settings import Settings
from footfall.streams.stages.census import Census
from footfall.streams.stages.roster import Roster
from footfall.streams.stages.sitemap import SiteMap
from footfall.streams.store import Store

News = ClosedSession | Notice | Flow


class Site:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.map = SiteMap(store, settings.links)
        self.census = Census(store)
        self.roster = Roster(store, settings.export)

    @property
    def evicted(self) -> int:
        return self.map.evicted + self.roster.evicted

    def take(self, news: Iterable[News], now: int) -> None:
        """`now` is the log's time."""
        for each in news:
            if isinstance(each, Notice):
                self.census.charge(each)
                self.roster.add(each)
            elif isinstance(each, Flow):
                self.census.read(each)
            elif each.teaches_rules:
                self.census.close(each)
                self.map.learn(each)
        totals = self.census.totals
        totals.now = max(totals.now, now)
        self.roster.expire(totals.now)
