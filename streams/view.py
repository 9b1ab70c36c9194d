"""The read side of a state, for the API, the report and the exports."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from footfall.models.defence.blocklist import Blocklist, DefenceState, misspellings
from footfall.models.defence.scopes import Scope
from footfall.models.links.prefetch import may_prefetch
from footfall.models.links.suggestions import Survey
from footfall.models.prediction.clicks import Context
from footfall.models.prediction.predictor import Book, Predictor
from footfall.models.prediction.sources import exits_key
from footfall.models.records import Alert, Next
from footfall.models.robots.reputation import AddressReputation, BlockEntry
from footfall.models.time import HOUR
from footfall.streams.archive.engine import connect, fetch, of_table
from footfall.streams.archive.reader import ARCHIVE, ArchiveReader
from footfall.streams.archive.selection import Selected, Selection
from footfall.streams.decisions import DecisionFile, Decisions, decisions_in
from footfall.streams.export_policy import policy_of, stored_policy, with_stored_policy
from footfall.streams.migrations.census import Census, census_of, old_totals
from footfall.streams.migrations.read_only import with_audiences
from footfall.streams.settings import Settings
from footfall.streams.stages.base import StoredBook
from footfall.streams.stages.site import Reputations, Totals, totals_in
from footfall.streams.stages.sitemap import SiteMap, usages_in
from footfall.streams.stages.traffic import Traffic
from footfall.streams.state.directory import EMBEDDED, read_state, read_states
from footfall.streams.state.store import Saved, Store

# Enough next pages that some are left when the unsafe ones are taken out.
CANDIDATES = 20
# The folders of a worker's read replicas. Each site partition appends its number.
SITE_REPLICA, TRAFFIC_REPLICA = "site-copy", "traffic-copy"


class StateView(NamedTuple):
    """Answers from the last commit. Any thread may ask, and no stage is disturbed."""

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
        """View the state directory of a run, or of a worker that keeps read replicas."""
        sites = read_states(directory, SITE_REPLICA)
        settings, decisions = (
            with_stored_policy(stored_policy(Store(sites[0])), settings),
            decisions_in(directory),
        )
        if (directory / EMBEDDED).exists():
            archive = ArchiveReader.of_directory(directory, sites[0])
            return cls(sites, sites[0], sites[0], settings, archive, decisions)
        traffic, book = (read_state(directory, name) for name in (TRAFFIC_REPLICA, "rulebook"))
        return cls(sites, traffic, book, settings, ArchiveReader.of_directory(directory), decisions)

    def totals(self) -> Totals:
        """Add up the site partitions' totals."""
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
        """Read what a state of format 1 counted of a selection, before it had an archive."""
        return census_of(self.sites, selection, has_archive=self.archive is not None)

    def clock(self, totals: Totals | None = None) -> int:
        """Return the log's time at the last commit, or up to a step more. 0 before any line."""
        now, sessions = (totals or self.totals()).now, self.settings.sessions
        return now and now + sessions.lateness + sessions.step

    def last_line(self) -> int | None:
        """Find the time of the archive's newest request, wrong dates in the future aside."""
        if self.archive is None:
            return None
        with self.archive.open(lambda files: of_table("requests", files)) as db:
            query = f"SELECT max(time) FROM stored_requests WHERE time <= {self.clock() + HOUR:d}"
            [(time,)] = fetch(db, query)
        return None if time is None else int(time)

    def alerts(self) -> list[Alert]:
        """List the latest alerts, oldest first."""
        return self._traffic().alerts

    def firing(self) -> list[Alert]:
        return self._traffic().firing

    def surveys(self) -> list[Survey]:
        """Survey each site's pages and links."""
        return SiteMap(self._site(), self.settings.links).surveys()

    def reputation(self, client: str) -> AddressReputation | None:
        found = (reputations.clients.table.peek(client) for reputations in self._reputations())
        return next(filter(None, found), None)

    def has_site(self, host: str) -> bool:
        return any(usages_in(self._site()).scan(host))

    def mail_proxies(self) -> set[str]:
        """Name the user agents that are labelled as mail proxies."""
        labels = self._traffic().labels
        return {agent for (_, agent), label in labels.items() if label.meaning == "mail_proxy"}

    def entries(self) -> list[BlockEntry]:
        """List the blocklist's candidates, before the policy is applied."""
        found = [
            entry
            for reputations in self._reputations()
            for _, entry in reputations.entries.table.scan()
        ]
        # A crawler's user agent is in every partition that has one of its networks.
        found.sort(key=attrgetter("until"))
        return list({(entry.scope, entry.value): entry for entry in found}.values())

    def scopes(self) -> list[Scope]:
        """List the scopes that are on, whether or not anybody is challenged."""
        now = self.totals().now
        return [scope for scope in self._traffic().scopes if scope.until > now]

    def blocklist(self) -> Blocklist:
        """Apply the policy and the operator's decisions to the entries and the scopes."""
        readers = (each for reputations in self._reputations() for each in reputations.readers())
        found = DefenceState(self.totals().now, self.entries(), self._traffic().scopes, readers)
        policy = policy_of(self.settings, stored_policy(self._site()))
        return Blocklist(found, policy, self.decisions.current())

    def as_last_run(self) -> Self:
        """Switch challenges on if the last run had them. The result is not fit for an export."""
        if self.settings.challenge.secret or not stored_policy(self._site()).has_secret:
            return self
        challenge = replace(self.settings.challenge, secret="a stand-in for the run's")
        return self._replace(settings=replace(self.settings, challenge=challenge))

    def policy_warnings(self) -> list[str]:
        """Warn of export settings that have no effect."""
        export = self.settings.export
        warnings = list(misspellings(self.entries(), export)) if export.actors else []
        wants_challenges = "challenge" in [*export.kinds.values(), *export.actors.values()]
        wants_challenges |= stored_policy(self._site()).has_secret
        if wants_challenges and not self.settings.challenge.secret:
            warnings.append("nobody is challenged, since the export is given no challenge.secret")
        return warnings

    def predict(self, host: str, page: str, client: str = "", visitor: str = "") -> list[Next]:
        """Predict as for a session's first page. Without a client, use everybody's clicks alone."""
        return self.predictor().predict(_entry_at(host, page, client, visitor), self.totals().now)

    def predictor(self) -> Predictor:
        return Predictor(self._book(), self.settings.rules)

    def prefetches(self, host: str, page: str) -> list[str]:
        """Choose the pages to prefetch for any visitor, of those that people went to from here."""
        book, prefetch, usages = self._book(), self.settings.prefetch, usages_in(self._site())
        rules = replace(
            self.settings.rules,
            profile="blended",
            policy="confidence",
            top=CANDIDATES,
            min_confidence=prefetch.min_confidence,
        )
        predicted = Predictor(book, rules).predict(_entry_at(host, page), self.totals().now)
        exits = book.counts(exits_key(host, page))
        pages = (entry.pages[0] for entry in predicted if entry.is_next_page)
        taken = (each for each in pages if exits and each in exits.followers)
        safe = [each for each in taken if may_prefetch(each, usages.peek((host, each)), prefetch)]
        return safe[: prefetch.top]

    def _book(self) -> Book:
        stored, rules = StoredBook(Store(self.book).table), self.settings.rules
        if stored.has_audiences:  # one seek; a run may add them at any commit
            return stored.reader
        return with_audiences(stored.reader, usages_in(self._site()), rules.min_visitors)

    def _site(self) -> Store:
        """Open the first site partition, which has the site map and the policy."""
        return Store(self.sites[0])

    def _traffic(self) -> Traffic:
        return Traffic(Store(self.traffic), self.settings)

    def _reputations(self) -> Iterator[Reputations]:
        return (Reputations(Store(site), self.settings.export) for site in self.sites)


def _entry_at(host: str, page: str, client: str = "", visitor: str = "") -> Context:
    return Context(host, visitor, client, "", (page,), (page,), "entry")
