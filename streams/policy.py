"""The settings that a state was last run with, as far as its exports depend on them."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from footfall.models.robots.lists import Entries
from footfall.models.robots.policy import ExportSettings
from footfall.streams.settings import Settings
from footfall.streams.state.store import Store


class Policy(Struct):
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
