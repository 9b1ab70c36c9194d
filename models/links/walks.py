"""Retracing a session: the links that it followed, and where it turned back.

After Srikant and Yang, "Mining Web Logs to Improve Website Organization". A browser's cache hides
most steps back, so the *route* of links that led to the current page is kept, and each view is
placed on it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from footfall.models.links.usage import Search

# Nobody who tries more places than this expected the page in the later ones.
MOST_EXPECTED = 5
# After this many more clicks, a visitor is no longer after what it turned back for.
LONGEST_DETOUR = 8
# The pages of a route that a step back may return to.
LONGEST_ROUTE = 32


class Step(NamedTuple):
    """A page view, and how the visitor came to it."""

    page: str
    source: str | None  # the page whose link was followed; None for a step back or a fresh start
    is_proven: bool  # whether nothing but that link explains it
    turns_back: bool  # from the page before
    is_fresh: bool  # typed, bookmarked, or from another site


def steps_of(
    pages: Sequence[str], referers: Sequence[str | None], is_link: Callable[[str, str], bool]
) -> Iterator[Step]:
    """Retrace a session's `pages`, which have no reloads.

    A referer is an earlier page, "" for any other, or None if the session has no referers. Then a
    known link from the page before is the likeliest way, and next one from further back.
    """
    route: list[str] = []
    for page, referer in zip(pages, referers, strict=True):
        last = route[-1] if route else None
        earlier = route[-2::-1]
        if referer is None:
            explains = next((each for each in earlier if is_link(each, page)), None)
            is_forward = last is not None and is_link(last, page)
            source = last if is_forward or explains is None else explains
            is_proven = explains is None and page not in route
        else:
            source, is_proven = referer if referer not in ("", page) else None, True
        if page in route:
            del route[route.index(page) + 1 :]
            yield Step(page, source if source == last else None, is_proven, True, False)
            continue
        if source in route:
            del route[route.index(source) + 1 :]
        else:
            route = [] if source is None else [source]
        route = [*route[1 - LONGEST_ROUTE :], page]
        yield Step(page, source, is_proven, source not in (None, last), source is None)


def searches_of(steps: Sequence[Step], targets: Sequence[bool]) -> Iterator[tuple[Step, Search]]:
    """Yield the last step of each search that followed a link, and where it had turned back."""
    turns: dict[str, int] = {}
    clicks, is_looking = 0, False
    for number, (step, is_target) in enumerate(zip(steps, targets, strict=True)):
        if step.is_fresh:
            turns = {}
        elif step.turns_back and is_looking and len(turns) < MOST_EXPECTED:
            turns.setdefault(steps[number - 1].page, clicks)
        is_hidden_back = step.turns_back and step.source not in (None, steps[number - 1].page)
        clicks += 1 + is_hidden_back
        is_forward = is_hidden_back or not step.turns_back
        if is_target and is_forward:
            turns.pop(step.page, None)
            turns = {page: at for page, at in turns.items() if clicks - at <= LONGEST_DETOUR}
            if step.source is not None:
                yield step, Search(tuple(turns), [clicks - at - 1 for at in turns.values()])
        if is_target:
            turns = {}
        is_looking = is_forward and not (is_target or step.is_fresh)
