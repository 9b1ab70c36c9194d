"""Answers from what was last committed. Any thread may ask, and no stage is disturbed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self, cast

from msgspec.structs import replace

from footfall.models.defence.blocklist import Blocklist, Findings, misspellings
from footfall.models.defence.scopes import Scope
from footfall.models.links.advice import Survey
from footfall.models.links.prefetch import may_prefetch
from footfall.models.prediction.context import Context
from footfall.models.prediction.predictor import Predictor
from footfall.models.prediction.sources import exits_key
from footfall.models.records import Alert, Next
from footfall.models.robots.reputation import AddressReputation, BlockEntry
from footfall.models.time import HOUR
from footfall.streams.archive.engine import connect, of_table
from footfall.streams.archive.reader import ARCHIVE, ArchiveReader
from footfall.streams.archive.selection import Selected, Selection
from footfall.streams.decisions import DecisionFile, Decisions, decisions_in
from footfall.streams.migrations.audiences import with_audiences
from footfall.streams.migrations.census import Census, census_of, old_totals
from footfall.streams.policy import policy_in, policy_of, under
from footfall.streams.settings import Settings
from footfall.streams.stages.reputation import Reputations
from footfall.streams.stages.site import Totals, totals_in
from footfall.streams.stages.sitemap import SiteMap, usages_in
from footfall.streams.stages.traffic import Traffic
from footfall.streams.state.book import StoredBook
from footfall.streams.state.directory import EMBEDDED, read_state, read_states
from footfall.streams.state.store import Saved, Store

# Enough next pages that some are left when the unsafe ones are taken out.
CANDIDATES = 20
# The folders of a worker's copies of two stages. Each of the site's partitions adds its number.
SITE_REPLICA, TRAFFIC_REPLICA = "site-copy", "traffic-copy"


class View(NamedTuple):
    sites: Sequence[Saved]  # one for each partition of that stage
    traffic: Saved
    book: Saved
    settings: Settings
    archive: ArchiveReader | None = None
    decisions: Decisions = Decisions()

    @classmethod
    def of_run(cls, saved: Saved, settings: Settings, directory: Path | None = None) -> Self:
        """View the embedded runner's one database, and the archive in its state directory."""
        archive = ArchiveReader(saved, directory / ARCHIVE) if directory else None
        decisions = DecisionFile(directory) if directory else Decisions()
        return cls([saved], saved, saved, settings, archive, decisions)

    @classmethod
    def of_directory(cls, directory: Path, settings: Settings) -> Self:
        """A run's, or that of any worker that keeps copies."""
        sites = read_states(directory, SITE_REPLICA)
        settings, decisions = under(policy_in(Store(sites[0])), settings), decisions_in(directory)
        if (directory / EMBEDDED).exists():
            archive = ArchiveReader.of_directory(directory, sites[0])
            return cls(sites, sites[0], sites[0], settings, archive, decisions)
        traffic, book = (read_state(directory, name) for name in (TRAFFIC_REPLICA, "rulebook"))
        return cls(sites, traffic, book, settings, ArchiveReader.of_directory(directory), decisions)

    def totals(self) -> Totals:
        totals = Totals()
        for site in self.sites:
            totals.add(old_totals(Store(site)))
            totals.add(totals_in(Store(site)))
        return totals

    @contextmanager
    def select(self, selection: Selection) -> Iterator[Selected]:
        """Open some of the archive's traffic. A state that has no archive yet gives none."""
        with self.archive.open(selection.files) if self.archive else connect(Path(), [], {}) as db:
            yield Selected(db, selection)

    def census(self, selection: Selection) -> Census:
        """Give what the state counted of a selection before it had an archive."""
        return census_of(self.sites, selection, has_archive=self.archive is not None)

    def clock(self) -> int:
        """Give the log's time at the last commit, or up to a step more. 0 before the first line."""
        now, sessions = self.totals().now, self.settings.sessions
        return now and now + sessions.lateness + sessions.step

    def last_line(self) -> int | None:
        """Give the time of the archive's newest request, wrong dates in the future aside."""
        if self.archive is None:
            return None
        with self.archive.open(lambda files: of_table("requests", files)) as db:
            query = f"SELECT max(time) FROM stored_requests WHERE time <= {self.clock() + HOUR:d}"
            [(time,)] = db.execute(query).fetchall()
        return cast(int | None, time)

    def alerts(self) -> list[Alert]:
        """The last ones, oldest first."""
        return self._traffic().alerts

    def firing(self) -> list[Alert]:
        return self._traffic().firing

    def surveys(self) -> list[Survey]:
        return SiteMap(Store(self.sites[0]), self.settings.links).surveys()

    def reputation(self, client: str) -> AddressReputation | None:
        found = (reputations.clients.table.peek(client) for reputations in self._reputations())
        return next(filter(None, found), None)

    def knows(self, host: str) -> bool:
        return any(usages_in(Store(self.sites[0])).scan(host))

    def mail_proxies(self) -> set[str]:
        """Their user agents."""
        labels = self._traffic().labels
        return {agent for (_, agent), label in labels.items() if label.meaning == "mail_proxy"}

    def entries(self) -> list[BlockEntry]:
        """All that could be listed, before the policy is applied."""
        found = [
            entry
            for reputations in self._reputations()
            for _, entry in reputations.entries.table.scan()
        ]
        # A crawler's user agent is in every partition that has one of its networks.
        found.sort(key=attrgetter("until"))
        return list({(entry.scope, entry.value): entry for entry in found}.values())

    def scopes(self) -> list[Scope]:
        """Those that are on, whether or not anybody is challenged."""
        now = self.totals().now
        return [scope for scope in self._traffic().scopes if scope.until > now]

    def blocklist(self) -> Blocklist:
        readers = (each for reputations in self._reputations() for each in reputations.readers())
        found = Findings(self.totals().now, self.entries(), self._traffic().scopes, readers)
        policy = policy_of(self.settings, policy_in(Store(self.sites[0])))
        return Blocklist(found, policy, self.decisions.current())

    def as_run(self) -> "View":
        """Give a view that challenges if the state's last run did. It cannot make an export."""
        if self.settings.challenge.secret or not policy_in(Store(self.sites[0])).has_secret:
            return self
        challenge = replace(self.settings.challenge, secret="a stand-in for the run's")
        return self._replace(settings=replace(self.settings, challenge=challenge))

    def policy_warnings(self) -> list[str]:
        export = self.settings.export
        warnings = list(misspellings(self.entries(), export)) if export.actors else []
        wants_challenges = "challenge" in [*export.kinds.values(), *export.actors.values()]
        wants_challenges |= policy_in(Store(self.sites[0])).has_secret
        if wants_challenges and not self.settings.challenge.secret:
            warnings.append("nobody is challenged, since the export is given no challenge.secret")
        return warnings

    def predict(self, host: str, page: str, client: str = "", visitor: str = "") -> list[Next]:
        """As for the first page of a session. Without a client, from everybody's clicks alone."""
        context = Context(host, visitor, client, "", (page,), (page,), "entry")
        return self.predictor().predict(context, self.totals().now)

    def predictor(self) -> Predictor:
        stored, rules = StoredBook(Store(self.book).table), self.settings.rules
        if stored.has_audiences:
            return Predictor(stored.reader, rules)
        usages = usages_in(Store(self.sites[0]))
        return Predictor(with_audiences(stored.reader, usages, rules.min_visitors), rules)

    def prefetches(self, host: str, page: str) -> list[str]:
        """The same for every visitor. Only pages that people went to from this one are named."""
        prefetch, usages = self.settings.prefetch, usages_in(Store(self.sites[0]))
        rules = replace(
            self.settings.rules,
            profile="blended",
            policy="confidence",
            top=CANDIDATES,
            min_confidence=prefetch.min_confidence,
        )
        predicted = self._replace(settings=replace(self.settings, rules=rules)).predict(host, page)
        exits = StoredBook(Store(self.book).table).reader.counts(exits_key(host, page))
        pages = (entry.pages[0] for entry in predicted if entry.is_next_page)
        taken = (each for each in pages if exits and each in exits.followers)
        safe = [each for each in taken if may_prefetch(each, usages.peek((host, each)), prefetch)]
        return safe[: prefetch.top]

    def _traffic(self) -> Traffic:
        return Traffic(Store(self.traffic), self.settings)

    def _reputations(self) -> Iterator[Reputations]:
        return (Reputations(Store(site), self.settings.export) for site in self.sites)
