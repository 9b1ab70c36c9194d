"""The blend's sources: the counters that a click adds to, by how much, and those to ask."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from footfall.models.prediction.clicks import Click, Context
from footfall.models.prediction.counts import CountKey
from footfall.models.prediction.profiles import Profile

# These counters decay this many times faster than the rest: in a day and in six hours, by default.
DECAY = {"recent": 30, "popular": 120}

# The situation that every page view is in.
ALWAYS = "always"

# Whose clicks a source draws on. For the rest, everybody's.
PROFILES: dict[str, Profile] = {
    "cluster": "clustered",
    "visitor": "personal",
    "favourites": "personal",
    "session": "personal",
}


# A visitor's clicks count in full up to so many, from one page and in all. Beyond that they count
# less and less, and all the rest together for less than as many again.
FROM_A_PAGE = 5
IN_ALL = 20
# Past these, a visitor's clicks no longer move the weights.
TEACHING_REPEATS = 10
TEACHING_CLICKS = 60


def gone_key(host: str, page: str) -> CountKey:
    """Give the key of the mark that a page answers 404 or 410."""
    return "gone", host, "", (page,)


def exits_key(host: str, page: str) -> CountKey:
    """Give the key of everybody's clicks from a page."""
    return "page", host, "", (page,)


def known_keys(host: str, page: str) -> list[CountKey]:
    """Give the keys of which a page has one, once a click has led to it or from it."""
    return [(counter, host, "", (page,)) for counter in ("reverse", "page")]


def habit_key(context: Context) -> CountKey:
    """Give the key of the visitor's clicks from the current page."""
    return "visitor", context.host, context.visitor, (context.page,)


def favourites_key(context: Context) -> CountKey:
    """Give the key of all the visitor's clicks."""
    return "favourites", context.host, context.visitor, ()


def keys_to_count(click: Click, cluster: str) -> Iterator[tuple[CountKey, str]]:
    """Yield each counter that the click adds to, and for which page."""
    context, host = click.context, click.context.host
    for key in _forward_keys(context, cluster):
        yield key, click.page
    yield ("reverse", host, "", (click.page,)), context.page
    if click.came_from not in ("", click.page):
        yield ("links", host, "", (click.came_from,)), click.page


def keys_to_ask(context: Context, cluster: str) -> Iterator[tuple[str, CountKey]]:
    """Yield each source that draws on a counter, and that counter."""
    host, page = context.host, (context.page,)
    for key in _forward_keys(context, cluster):
        yield key[0], key
    yield "reverse", ("reverse", host, "", page)
    yield "links", ("links", host, "", page)
    if parent := context.route[-2:-1] or context.recent[-2:-1]:
        yield "siblings", ("links", host, "", parent)


def in_session(context: Context) -> dict[str, float]:
    """Count where the visitor went from this page before, among its recent pages."""
    followers: dict[str, float] = {}
    for before, after in pairwise(context.recent):
        if before == context.page:
            followers[after] = followers.get(after, 0) + 1
    return followers


def traits(context: Context) -> dict[str, list[str]]:
    """List the traits of each page that the visitor has seen already."""
    recent = context.recent
    found = {page: ["was_seen"] for page in recent[:-1]}
    for page in found:
        marks = {
            "was_last": page == recent[-2],
            "was_often": recent.count(page) > 1,
            "was_parent": (page,) == context.route[-2:-1],
            "was_on_route": page in context.route,
            "was_first": page == context.route[0],
        }
        found[page] += [name for name, holds in marks.items() if holds]
    return found


def situations(context: Context) -> tuple[str, ...]:
    """Name what about the session bears on the weight of each source and trait."""
    is_retracing = len(set(context.recent)) < len(context.recent)
    return (ALWAYS, context.move, "retracing") if is_retracing else (ALWAYS, context.move)


def _forward_keys(context: Context, cluster: str) -> Iterator[CountKey]:
    host, page = context.host, (context.page,)
    yield exits_key(host, context.page)
    yield "recent", host, "", page
    yield "pair", host, "", context.recent[-2:]
    yield "origin", host, context.origin, page
    yield "cluster", host, cluster, page
    yield habit_key(context)
    yield "folder", host, "", (context.page.rstrip("/").rpartition("/")[0] + "/",)
    yield "popular", host, "", ()
    yield favourites_key(context)


class WeightCap(NamedTuple):
    """Caps the weight of one visitor's clicks, so that nobody can steer others' predictions."""

    # Its earlier clicks, decayed.
    repeats: float  # between the same two pages
    from_page: float
    to_page: float
    in_all: float

    @property
    def teaches_weights(self) -> bool:
        return self.repeats < TEACHING_REPEATS and self.in_all < TEACHING_CLICKS

    def in_counter(self, key: CountKey, click: Click) -> float:
        """Give the weight of a click in one counter."""
        counter, _, _, after = key
        if PROFILES.get(counter) == "personal":
            return 1
        if counter != "folder" and after[-1:] == (click.context.page,):
            return _damping(self.repeats, 1) * _damping(self.from_page, FROM_A_PAGE)
        return _damping(max(self.repeats, self.to_page), 1) * _damping(self.in_all, IN_ALL)


def _damping(earlier: float, allowed: int) -> float:
    return min(1, (allowed / (earlier + 1)) ** 2)
