"""The site stage: all that is known of the site as a whole, for people and servers to read."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from footfall.models.census.notices import Flow, Notice, Tick
from footfall.models.exports.settings import ExportSettings
from footfall.models.robots.lists import Entries
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.settings import Settings
from footfall.streams.stages.census import Census
from footfall.streams.stages.roster import Roster
from footfall.streams.stages.sitemap import SiteMap
from footfall.streams.store import Store

News = ClosedSession | Notice | Flow | Tick


class Policy(Struct):
    """The settings that the last run would export under."""

    export: ExportSettings = ExportSettings()
    allow: Entries = Entries()
    trusted: tuple[str, ...] = ()

    def under(self, settings: Settings) -> Settings:
        """What `settings` leave at its default is as it was, and lists are joined."""
        export, allow = settings.export, settings.lists.allow
        given = {k: v for k, v in asdict(export).items() if v != getattr(ExportSettings(), k)}
        given |= {"kinds": self.export.kinds | export.kinds}
        given |= {"actors": self.export.actors | export.actors}
        joined = Entries(allow.networks + self.allow.networks, allow.agents + self.allow.agents)
        return replace(
            settings,
            export=replace(self.export, **given),
            lists=replace(settings.lists, allow=joined),
            proxies=replace(settings.proxies, trusted=settings.proxies.trusted + self.trusted),
        )


def policy_in(store: Store) -> Policy:
    return store.cell("policy", Policy)


class Site:
    def __init__(self, store: Store, settings: Settings) -> None:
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
                if each.bill:
                    self.census.charge(each, each.bill)
                self.roster.add(each)
            elif isinstance(each, Tick):
                totals.now = max(totals.now, each.now)
                self.roster.expire(totals.now)
            elif isinstance(each, Flow):
                self.census.read(each)
            else:
                self.census.close(each)
                self.map.learn(each)
