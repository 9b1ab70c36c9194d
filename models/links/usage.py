"""How people use one page: their views, exits and searches, in bounded size."""

from zlib import crc32

from msgspec import Struct

from footfall.models.prediction.patterns import Pages
from footfall.models.trimming import with_room

# Past these, the rarer half is forgotten.
MOST_EXITS = 300
MOST_SEARCHES = 200
# A page that this many have fetched is nobody's own.
VIEWERS = 3
# Whoever goes on within the first time, or back within the second, has not read the page.
GLANCE_SECONDS, RETURN_SECONDS = 3, 10
# Of the clicks to a page that is read, at least this share is followed by a stay and another page.
READ_SHARE = 0.1
# A session seldom begins with an action: only where a tab has stood open for long.
LANDING_SHARE = 0.3
# A link acts if this share of the clicks on it is redirected.
REDIRECTED_SHARE = 0.1
# A visitor's search counts again only after this many others have made one.
RECENT_SEEKERS = 16
# In a log without referers, one passage in this many must be proven to make a link.
PROOF_RATIO = 20
# There, a way that fewer of a page's visitors take is a typed address. One that this many take is
# no step back, since those scatter over many pages.
STRAY = 0.02
USUAL = 0.25


class Exit(Struct, array_like=True, gc=False):
    """The passages from one page to another."""

    passages: int = 0  # to that page, by a link or perhaps by a hidden step back
    proofs: int = 0  # those that only a link explains
    is_referred: bool = False  # a referer proves the link

    @property
    def is_link(self) -> bool:
        return self.is_referred or self.proofs * PROOF_RATIO >= self.passages


class Search(Struct, array_like=True, gc=False):
    """One look for a target, or the sum of several that turned back at the same pages."""

    expected: Pages  # where the visitor turned back, in order
    saved: list[int]  # the clicks that a link on each would have saved
    count: int = 1


class Usage(Struct, array_like=True, gc=False):
    """The counts of one page."""

    time: int = 0  # of its last view
    views: int = 0
    load_seconds: float = 0  # over all views
    readings: int = 0  # views that another followed
    reading_seconds: int = 0
    exits: dict[str, Exit] = {}
    visits: int = 0  # searches that ended here
    actual: dict[str, int] = {}  # where they found the link
    searches: dict[Pages, Search] = {}  # those that turned back
    seekers: list[str] = []
    entries: int = 0  # sessions that began here
    viewers: list[int] = []  # checksums of the first few clients that it was public to
    glances: int = 0  # readings that were too short to be one
    redirects: int = 0  # sessions in which a link to it was answered with one

    @property
    def mean_reading(self) -> float | None:
        return self.reading_seconds / self.readings if self.readings else None

    @property
    def is_content(self) -> bool:
        """Whether people read it or land on it. What an action shows is left or skipped."""
        reads = self.readings - self.glances
        is_read = reads > 0 and reads >= READ_SHARE * (self.views - self.entries)
        is_landed_on = self.entries >= max(VIEWERS, LANDING_SHARE * self.views)
        # Format 1 counted no glances.
        is_skipped = self.glances > reads or self.reading_seconds < GLANCE_SECONDS * self.readings
        is_redirected = self.redirects >= REDIRECTED_SHARE * self.views
        is_shared = len(self.viewers) >= VIEWERS
        return is_shared and (is_read or is_landed_on) and not (is_skipped or is_redirected)

    def add_viewer(self, client: str) -> None:
        if len(self.viewers) < VIEWERS and (viewer := crc32(client.encode())) not in self.viewers:
            self.viewers.append(viewer)

    def possible_links(self) -> list[str]:
        """List the pages that it may link to. Without referers, a passage may be a step back."""
        total = sum(exit.passages for exit in self.exits.values())
        is_dead_end = 2 * sum(exit.proofs for exit in self.exits.values()) < total

        def is_ruled_out(exit: Exit) -> bool:
            is_step_back = is_dead_end and not exit.proofs and exit.passages < USUAL * total
            return not exit.is_referred and (is_step_back or exit.passages < STRAY * total)

        return [to for to, exit in self.exits.items() if not is_ruled_out(exit)]

    def add_exit(self, to: str, *, proven: bool, referred: bool) -> None:
        self.exits = with_room(self.exits, MOST_EXITS, lambda each: each.passages)
        exit = self.exits.setdefault(to, Exit())
        exit.passages += 1
        exit.proofs += proven
        exit.is_referred |= referred

    def add_search(self, visitor: str, actual: str, search: Search) -> None:
        """Count a search that ended here, by a link on the page `actual`."""
        if visitor in self.seekers:
            return
        self.seekers = [*self.seekers[1 - RECENT_SEEKERS :], visitor]
        self.visits += 1
        self.actual = with_room(self.actual, MOST_SEARCHES, int)
        self.actual[actual] = self.actual.get(actual, 0) + 1
        if known := self.searches.get(search.expected):
            known.count += 1
            known.saved = [sum(pair) for pair in zip(known.saved, search.saved, strict=True)]
        elif search.expected:
            self.searches = with_room(self.searches, MOST_SEARCHES, lambda each: each.count)
            self.searches[search.expected] = search
