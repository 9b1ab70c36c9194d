"""Whether a client is the crawler that it names."""

from footfall.models.robots.agents import Crawler
from footfall.models.robots.rulings import Identity
from footfall.models.sections import Section


class CrawlerSettings(Section, frozen=True):
    @property
    def needs_addresses(self) -> bool:
        return False


class Identities:
    def __init__(self, settings: CrawlerSettings) -> None:
        self._settings = settings

    def of(self, client: str, crawler: Crawler) -> Identity:
        return "unverified"
