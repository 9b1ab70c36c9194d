"""What the blend knows: the counters that a click adds to, and the sources that are asked."""

from collections.abc import Iterator
from itertools import pairwise

from footfall.models.prediction.context import Click, Context
from footfall.models.prediction.counts import CountKey
from footfall.models.prediction.profiles import Profile
from footfall.models.prediction.weights import ALWAYS

# These counters fade this many times faster than the rest: in a day and in six hours, by default.
DECAY = {"recent": 30, "popular": 120}

# Whose clicks a source draws on. For the rest, everybody's.
PROFILES: dict[str, Profile] = {
    "cluster": "clustered",
    "visitor": "personal",
    "favourites": "personal",
    "session": "personal",
}


def gone_key(host: str, page: str) -> CountKey:
    return "gone", host, "", (page,)


def exits_key(host: str, page: str) -> CountKey:
    return "page", host, "", (page,)


def known_keys(host: str, page: str) -> list[CountKey]:
    """A page has one of these counters once a click has led to it or from it."""
    return [(counter, host, "", (page,)) for counter in ("reverse", "page")]


def habit_key(context: Context) -> CountKey:
    return "visitor", context.host, context.visitor, (context.page,)


def favourites_key(context: Context) -> CountKey:
    return "favourites", context.host, context.visitor, ()


def counted(click: Click, cluster: str) -> Iterator[tuple[CountKey, str]]:
    """Each counter that the click adds to, and for which page."""
    context, host = click.context, click.context.host
    for key in _situations(context, cluster):
        yield key, click.page
    yield ("reverse", host, "", (click.page,)), context.page
    if click.came_from not in ("", click.page):
        yield ("links", host, "", (click.came_from,)), click.page


def asked(context: Context, cluster: str) -> Iterator[tuple[str, CountKey]]:
    """Each source that draws on a counter, and that counter."""
    host, page = context.host, (context.page,)
    for key in _situations(context, cluster):
        yield key[0], key
    yield "reverse", ("reverse", host, "", page)
    yield "links", ("links", host, "", page)
    if parent := context.route[-2:-1] or context.recent[-2:-1]:
        yield "siblings", ("links", host, "", parent)


def in_session(context: Context) -> dict[str, float]:
    """Where the visitor went from this page before, in the pages that the context holds."""
    followers: dict[str, float] = {}
    for before, after in pairwise(context.recent):
        if before == context.page:
            followers[after] = followers.get(after, 0) + 1
    return followers


def traits(context: Context) -> dict[str, list[str]]:
    """What sets apart the pages that the visitor has seen already."""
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
    """What about the session bears on the worth of each source and trait."""
    is_retracing = len(set(context.recent)) < len(context.recent)
    return (ALWAYS, context.move, "retracing") if is_retracing else (ALWAYS, context.move)


def _situations(context: Context, cluster: str) -> Iterator[CountKey]:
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
