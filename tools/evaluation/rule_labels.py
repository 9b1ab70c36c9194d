"""Rule labels: who is a declared robot, and who is an evident human."""

from collections.abc import Container, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from crawleruseragents import is_crawler  # type: ignore[import-untyped,unused-ignore]
from msgspec.structs import replace

from footfall.models.parsing.pages import PageSettings
from footfall.streams.settings import Settings
from footfall.tools.evaluation.reading import requests_in
from footfall.tools.evaluation.terms import ScorerSession, ScorerVisitor, entries_from, sessions_of

# They are on the list of crawlers, but fetch images for people.
MAIL_PROXIES = ("GoogleImageProxy", "YahooMailProxy")
# Scripts borrow the "Mozilla/" of a browser more often than they name an engine.
ENGINES = ("Gecko", "AppleWebKit", "Trident")
# One asset may be a link preview's thumbnail; two are a browser rendering a page.
ASSETS_OF_A_PAGE = 2
# Anything quicker may be a redirect or a frame.
SECONDS_TO_CLICK = 3


@cache
def is_declared_robot(user_agent: str) -> bool:
    """Tell whether a user agent is on the public list of crawlers, and is no mail proxy."""
    return not any(name in user_agent for name in MAIL_PROXIES) and is_crawler(user_agent)


def is_browser(user_agent: str) -> bool:
    """Tell whether a user agent claims to be a browser."""
    has_engine = any(engine in user_agent for engine in ENGINES)
    return user_agent.startswith("Mozilla/") and has_engine and not is_declared_robot(user_agent)


def loads_assets(session: ScorerSession) -> bool:
    """Tell whether a session loads assets as a browser does."""
    return session.referred_assets >= ASSETS_OF_A_PAGE


def browses(session: ScorerSession) -> bool:
    """Tell whether a session loads assets, and follows a link after a pause."""
    return loads_assets(session) and any(
        second.referred
        and second.page != first.page
        and second.time - first.time >= SECONDS_TO_CLICK
        for first, second in pairwise(session.views)
    )


def evident_humans(sessions: Sequence[ScorerSession]) -> set[ScorerVisitor]:
    """Find the browsers that browsed in some session, and never fetched robots.txt."""
    browsing = {s.visitor for s in sessions if browses(s)}
    crawling = {s.visitor for s in sessions if any(entry.robots_txt for entry in s.entries)}
    return {visitor for visitor in browsing - crawling if is_browser(visitor.user_agent)}


class LabelledLog:
    """A log's sessions as the scorer sees them, and its evident humans.

    The robots.txt requests of declared robots are left out, as they are once masked: losing one
    can split a session in two.
    """

    def __init__(self, path: Path, settings: Settings, not_pages: Container[str]) -> None:
        self.path = path
        requests = requests_in([path], replace(settings, pages=PageSettings()))
        entries = list(entries_from(requests, not_pages=not_pages))
        self.declared = set(
            filter(is_declared_robot, {entry.visitor.user_agent for entry in entries})
        )
        self.sessions = sessions_of(
            e for e in entries if not (e.robots_txt and e.visitor.user_agent in self.declared)
        )
        self.humans = evident_humans(self.sessions)
