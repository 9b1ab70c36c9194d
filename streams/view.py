"""Answers from what was last committed. Any thread may ask, and no stage is disturbed."""

from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from footfall.models.exports.blocklist import Blocklist
from footfall.models.exports.conduct import Entry, Standing
from footfall.models.exports.prefetch import may_prefetch
from footfall.models.records import Alert, Next
from footfall.models.rules.context import Context
from footfall.models.rules.predictor import Predictor
from footfall.models.site.advice import Survey
from footfall.streams.book import StoredBook
from footfall.streams.directory import read_state
from footfall.streams.settings import Settings
from footfall.streams.stages.census import Census
from footfall.streams.stages.roster import Roster
from footfall.streams.stages.site import policy_in
from footfall.streams.stages.sitemap import SiteMap, usages_in
from footfall.streams.stages.traffic import Traffic
from footfall.streams.store import Saved, Store

# Enough next pages that some are left when the unsafe ones are taken out.
CANDIDATES = 20


class View(NamedTuple):
    site: Saved
    traffic: Saved
    book: Saved
    settings: Settings

    @classmethod
    def of_directory(cls, directory: Path, settings: Settings) -> Self:
        """A run's, or any worker's."""
        site, traffic, book = (read_state(directory, n) for n in ("site", "traffic", "rulebook"))
        return cls(site, traffic, book, policy_in(Store(site)).under(settings))

    def census(self) -> Census:
        return Census(Store(self.site))

    def alerts(self) -> list[Alert]:
        """The last ones, oldest first."""
        return Traffic(Store(self.traffic), self.settings.alerts).alerts

    def surveys(self) -> list[Survey]:
        return SiteMap(Store(self.site), self.settings.links).surveys()

    def standing(self, client: str) -> Standing | None:
        return Roster(Store(self.site), self.settings.export).clients.table.peek(client)

    def knows(self, host: str) -> bool:
        return any(usages_in(Store(self.site)).scan(host))

    def mail_proxies(self) -> set[str]:
        """Their user agents."""
        signs = Traffic(Store(self.traffic), self.settings.alerts).signs
        return {agent for (_, agent), sign in signs.items() if sign.meaning == "mail_proxy"}

    def entries(self) -> list[Entry]:
        """All that could be listed, before the policy is applied."""
        return [
            each for _, each in Roster(Store(self.site), self.settings.export).entries.table.scan()
        ]

    def blocklist(self) -> Blocklist:
        settings = self.settings
        return Blocklist(
            self.entries(),
            self.census().totals.now,
            settings.export,
            settings.lists.allow,
            settings.proxies.trusted,
        )

    def predict(self, host: str, page: str, client: str = "", visitor: str = "") -> list[Next]:
        """As for the first page of a session. Without a client, from everybody's clicks alone."""
        predictor = Predictor(StoredBook(Store(self.book).table).reader, self.settings.rules)
        context = Context(host, visitor, client, "", (page,), (page,), "entry")
        return predictor.predict(context, self.census().totals.now)

    def prefetches(self, host: str, page: str) -> list[str]:
        """The same for every visitor."""
        prefetch, usages = self.settings.prefetch, usages_in(Store(self.site))
        rules = replace(
            self.settings.rules,
            profile="blended",
            policy="confidence",
            top=CANDIDATES,
            min_confidence=prefetch.min_confidence,
        )
        predicted = self._replace(settings=replace(self.settings, rules=rules)).predict(host, page)
        pages = (entry.pages[0] for entry in predicted if entry.is_next_page)
        safe = [each for each in pages if may_prefetch(each, usages.peek((host, each)), prefetch)]
        return safe[: prefetch.top]
