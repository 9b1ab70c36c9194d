"""Answers from what was last committed. Any thread may ask, and no stage is disturbed."""

from collections.abc import Iterator, Sequence
from operator import add, attrgetter
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from footfall.models.census.totals import Totals
from footfall.models.exports.blocklist import Blocklist, misspellings
from footfall.models.exports.conduct import BlockEntry, Standing
from footfall.models.exports.prefetch import may_prefetch
from footfall.models.records import Alert, Next
from footfall.models.rules.context import Context
from footfall.models.rules.predictor import Predictor
from footfall.models.site.advice import Survey
from footfall.streams.book import StoredBook
from footfall.streams.directory import EMBEDDED, read_state, read_states
from footfall.streams.policy import policy_in
from footfall.streams.settings import Settings
from footfall.streams.stages.census import Census, totals_in
from footfall.streams.stages.roster import Roster
from footfall.streams.stages.sitemap import SiteMap, usages_in
from footfall.streams.stages.traffic import Traffic
from footfall.streams.store import Saved, Store

# Enough next pages that some are left when the unsafe ones are taken out.
CANDIDATES = 20
# The folders of a worker's copies of two stages. Each of the site's partitions adds its number.
SITE_COPY, TRAFFIC_COPY = "site-copy", "traffic-copy"


class View(NamedTuple):
    sites: Sequence[Saved]  # one for each partition of that stage
    traffic: Saved
    book: Saved
    settings: Settings

    @classmethod
    def of_run(cls, saved: Saved, settings: Settings) -> Self:
        """The embedded runner keeps every stage in one database."""
        return cls([saved], saved, saved, settings)

    @classmethod
    def of_directory(cls, directory: Path, settings: Settings) -> Self:
        """A run's, or that of any worker that keeps copies."""
        sites = read_states(directory, SITE_COPY)
        settings = policy_in(Store(sites[0])).under(settings)
        if (directory / EMBEDDED).exists():
            return cls.of_run(sites[0], settings)
        traffic, book = (read_state(directory, name) for name in (TRAFFIC_COPY, "rulebook"))
        return cls(sites, traffic, book, settings)

    def censuses(self) -> list[Census]:
        return [Census(Store(site)) for site in self.sites]

    def totals(self) -> Totals:
        totals = Totals()
        for site in self.sites:
            totals.add(totals_in(Store(site)))
        return totals

    def slots(self) -> dict[int, list[int]]:
        """In each slot of time, each party's requests and bytes."""
        slots: dict[int, list[int]] = {}
        for _, day in (entry for census in self.censuses() for entry in census.days.scan()):
            for slot, counts in day.slots.items():
                slots[slot] = list(map(add, slots[slot], counts)) if slot in slots else counts
        return slots

    def alerts(self) -> list[Alert]:
        """The last ones, oldest first."""
        return self._traffic().alerts

    def firing(self) -> list[Alert]:
        return self._traffic().firing

    def surveys(self) -> list[Survey]:
        return SiteMap(Store(self.sites[0]), self.settings.links).surveys()

    def standing(self, client: str) -> Standing | None:
        found = (roster.clients.table.peek(client) for roster in self._rosters())
        return next(filter(None, found), None)

    def knows(self, host: str) -> bool:
        return any(usages_in(Store(self.sites[0])).scan(host))

    def mail_proxies(self) -> set[str]:
        """Their user agents."""
        signs = self._traffic().signs
        return {agent for (_, agent), sign in signs.items() if sign.meaning == "mail_proxy"}

    def entries(self) -> list[BlockEntry]:
        """All that could be listed, before the policy is applied."""
        found = [entry for roster in self._rosters() for _, entry in roster.entries.table.scan()]
        # A crawler's user agent is in every partition that has one of its networks.
        found.sort(key=attrgetter("until"))
        return list({(entry.scope, entry.value): entry for entry in found}.values())

    def blocklist(self) -> Blocklist:
        settings = self.settings
        return Blocklist(
            self.entries(),
            self.totals().now,
            settings.export,
            settings.lists.allow,
            settings.proxies.trusted,
        )

    def policy_warnings(self) -> list[str]:
        export = self.settings.export
        return list(misspellings(self.entries(), export)) if export.actors else []

    def predict(self, host: str, page: str, client: str = "", visitor: str = "") -> list[Next]:
        """As for the first page of a session. Without a client, from everybody's clicks alone."""
        predictor = Predictor(StoredBook(Store(self.book).table).reader, self.settings.rules)
        context = Context(host, visitor, client, "", (page,), (page,), "entry")
        return predictor.predict(context, self.totals().now)

    def prefetches(self, host: str, page: str) -> list[str]:
        """The same for every visitor."""
        prefetch, usages = self.settings.prefetch, usages_in(Store(self.sites[0]))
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

    def _traffic(self) -> Traffic:
        return Traffic(Store(self.traffic), self.settings.alerts)

    def _rosters(self) -> Iterator[Roster]:
        return (Roster(Store(site), self.settings.export) for site in self.sites)
