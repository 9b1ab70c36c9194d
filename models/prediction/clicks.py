"""A visitor's context at a page view, and the events that the blend learns from."""

from typing import Literal

from msgspec import Struct

from footfall.models.prediction.patterns import Pages

# The pages that a context looks back on. It is stored with every open session.
RECENT_PAGES = 16

# How the visitor came to the page: `unseen_back` is by a link on an earlier page than the last, so
# from another tab or after a step back that the browser's cache hid.
Move = Literal["entry", "link", "unseen_back", "back", "jump"]


class Context(Struct, array_like=True, frozen=True, gc=False):
    """Who views a page, and how it got there."""

    host: str
    visitor: str
    client: str
    origin: str  # the site that the session came from
    recent: Pages  # the last pages, the current one last
    route: Pages  # the links that led to it, without the dead ends
    move: Move

    @property
    def page(self) -> str:
        return self.recent[-1]

    def after(self, page: str, source: str) -> "Context":
        """Give the context one view later. `source` is the page that its referer names."""
        route = self.route
        move: Move = "link" if source == self.page else "jump"
        if page in route:
            move, route = "back", route[: route.index(page)]
        elif source in self.recent and source != self.page:
            move = "unseen_back"
            route = route[: route.index(source) + 1] if source in route else (*route[:-1], source)
        recent, route = ((*pages[1 - RECENT_PAGES :], page) for pages in (self.recent, route))
        return Context(self.host, self.visitor, self.client, self.origin, recent, route, move)


class Click(Struct, array_like=True, frozen=True, gc=False, tag=1):
    """A visitor's move to another page."""

    time: int
    context: Context
    page: str
    came_from: str  # the page that its referer names


class PageStatus(Struct, array_like=True, frozen=True, gc=False, tag=2):
    """An event: a page has begun to answer 404 or 410, or has stopped."""

    time: int
    host: str
    page: str
    gone: bool
