"""The site map: the pages, links and searches in people's closed sessions."""

from collections import defaultdict
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

from footfall.models.links.settings import LinkSettings
from footfall.models.links.suggestions import Survey
from footfall.models.links.usage import GLANCE_SECONDS, RETURN_SECONDS, Usage
from footfall.models.links.walks import searches_of, steps_of
from footfall.models.prediction.counts import expiry_of
from footfall.models.sessions.closed import ClosedSession, PageView
from footfall.models.settings import compile_globs
from footfall.models.time import DAY
from footfall.models.tokens import has_token
from footfall.streams.site_files import load_site
from footfall.streams.state.store import Store, Table
from footfall.streams.state.ttl import TtlTable

# A page is forgotten once it has not been viewed for as long as its views take to decay.
HALF_LIFE = 30 * DAY
# A longer stay is a break, not reading.
LONGEST_READING = 300
# Nobody opens this many pages and reads none.
SKIMMED_PAGES = 10

PageKey = tuple[str, str]  # site and page
_TABLE = "site.pages"


def usages_in(store: Store) -> Table[PageKey, Usage]:
    """Give the site map's table, for reading."""
    return store.table(_TABLE, PageKey, Usage)


class SiteMap:
    """Keeps the usage of each page."""

    def __init__(self, store: Store, settings: LinkSettings) -> None:
        self._settings = settings
        self._content = compile_globs(settings.content)
        self._known = load_site(Path(settings.site)) if settings.site else None
        self._pages = TtlTable[PageKey, Usage](
            store, _TABLE, PageKey, Usage, lambda _, u: expiry_of(u.time, u.views, HALF_LIFE)
        )

    def surveys(self) -> list[Survey]:
        """Give each site's committed pages, the busiest site first. Tokens are left out."""
        sites: defaultdict[str, dict[str, Usage]] = defaultdict(dict)
        for (host, page), usage in self._pages.table.scan():
            if not has_token(page):
                sites[host][page] = usage
        found = [Survey(host, each, self._known, self._settings) for host, each in sites.items()]
        return sorted(found, key=lambda survey: -survey.searches)

    def learn(self, session: ClosedSession, now: int) -> None:
        """Add a session's views and steps. `now` is the log's time, as its own may be wrong."""
        self._pages.expire(now, self._settings.most_pages)
        runs = groupby(zip(session.pages, session.views, strict=True), itemgetter(0))
        pages, views = zip(*(next(run) for _, run in runs), strict=True)
        stays = [later.time - view.time for view, later in pairwise(views)]
        if session.verdict != "human" and self._is_skimming(stays):
            return
        usages = {page: self._usage(session.host, page, session.end) for page in pages}
        for page, view in zip(pages, views, strict=True):
            usages[page].views += 1
            usages[page].load_seconds += view.load
            if view.is_public:
                usages[page].add_viewer(session.client)
        usages[pages[0]].entries += 1
        for before, page, after, stay in zip(("", *pages), pages, pages[1:], stays, strict=False):
            usages[page].readings += 1
            usages[page].reading_seconds += min(max(0, stay), LONGEST_READING)
            usages[page].glances += stay <= (RETURN_SECONDS if after == before else GLANCE_SECONDS)
        for page in session.redirected:
            if usage := self._pages.table[session.host, page]:
                usage.redirects += 1

        sources = [_source(session, view) for view in views]
        steps = list(steps_of(pages, sources, partial(self._is_link, usages)))
        passages = {(s.source, s.page): s.is_proven for s in steps if s.source is not None}
        if not session.has_referers:
            passages = dict.fromkeys(pairwise(pages), False) | passages
        for (source, page), is_proven in passages.items():
            usages[source].add_exit(page, proven=is_proven, referred=session.has_referers)
        targets = [self._is_target(*each) for each in zip(pages, [*stays, None], strict=True)]
        for step, search in searches_of(steps, targets):
            usages[step.page].add_search(session.visitor, step.source or "", search)

    def _is_skimming(self, stays: list[int]) -> bool:
        """Tell a crawler by its pace, since a log without user agents gives no verdicts."""
        return len(stays) >= SKIMMED_PAGES and max(stays) <= self._settings.reading_seconds

    def _usage(self, host: str, page: str, time: int) -> Usage:
        if (usage := self._pages.table[host, page]) is None:
            self._pages.add((host, page), usage := Usage(time))
        usage.time = max(usage.time, time)
        return usage

    def _is_link(self, usages: dict[str, Usage], source: str, to: str) -> bool:
        if self._known and source in self._known.links:
            return to in self._known.links[source]
        return (exit := usages[source].exits.get(to)) is not None and exit.is_link

    def _is_target(self, page: str, stay: int | None) -> bool:
        """Whether the visitor was looking for this page. The last page, with no stay, counts."""
        if self._settings.content:
            return bool(self._content.match(page))
        return stay is None or stay > self._settings.reading_seconds


def _source(session: ClosedSession, view: PageView) -> str | None:
    if not session.has_referers:
        return None
    return "" if view.source is None else session.pages[view.source]
