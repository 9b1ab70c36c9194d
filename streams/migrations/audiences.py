"""Telling which pages are public in a state of format 1, which did not count their audiences."""

from collections import defaultdict
from collections.abc import Iterator

from footfall.models.links.usage import VIEWERS, Usage
from footfall.models.prediction.audiences import AUDIENCE, person
from footfall.models.prediction.book import Book, BookChanges
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.profiles import OCCASIONAL
from footfall.streams.stages.base import Output, Stream
from footfall.streams.stages.rules import Rules
from footfall.streams.stages.sitemap import PageKey
from footfall.streams.state.store import Table


def count_audiences(stage: Rules, size: int) -> Iterator[Output]:
    """Go by the visitors' own rules. A rare page starts anew, or its visitors could count twice."""
    if any(stage.clicks.counts.table.scan(AUDIENCE)):
        return
    found = defaultdict[PageKey, dict[str, int]](dict)
    for (profile, who, host, _, after), tally in stage.tallies.scan("personal"):
        for page in after if (profile, who) != OCCASIONAL else ():
            found[host, page][person(who)] = tally.time
    for (host, page), members in found.items():
        for member, time in members.items() if len(members) >= size else ():
            stage.clicks.show(host, [page], member, time)
    if stage.clicks.has_changed:
        yield Stream.RULE_BOOK, [BookChanges([], *stage.clicks.changes())]


def with_audiences(book: Book, usages: Table[PageKey, Usage], size: int) -> Book:
    """Guess them from the site map, for a state that is only read."""

    def counts(key: CountKey) -> Counts | None:
        if key[0] != AUDIENCE:
            return book.counts(key)
        if (usage := usages.peek((key[1], key[3][0]))) is None:
            return None
        people = min(size, usage.views) if len(usage.viewers) >= VIEWERS else 1
        return Counts(usage.time, 1, people, dict.fromkeys(map(str, range(people)), 1))

    return book._replace(counts=counts)
