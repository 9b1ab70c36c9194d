"""Which page a request asks for, if any: by its target, the settings and the traffic."""

import re

from msgspec import Struct

from footfall.models.resources import Resource, resource_of
from footfall.models.settings import Section, check_globs, compile_globs

# Nothing real is longer. Pages are stored and sent in bulk, so they need a bound.
LONGEST_PAGE = 1000  # bytes

# A page's own requests follow each other within this time. No reader is reliably as quick.
LOADING_SECONDS = 2
PAUSE_SECONDS = 5

# A fragment has this many votes, from changing networks, and this many for each one against.
LEAST_VOTES = 8
MAJORITY = 5
# At this many the counts are halved, so that a verdict can follow a site that changes.
MOST_VOTES = 256

_REQUEST = re.compile(r"([A-Z][A-Z_-]*+) (?:https?://[^/ ]*+)?+(.*)", re.DOTALL)
PROTOCOL = re.compile(r"HTTP/[\d.]++")
_PLACEHOLDER = re.compile(r"\{\w+\}")
FEED_QUERY = r"(?<![^?&])feed="
# How a page's scripts ask for another page's content: Next.js, and Remix.
_FRAMEWORK_QUERY = re.compile(r"(?<![^&])_(?:rsc|data)(?![^=&])")


class PageSettings(Section, frozen=True):
    """The `pages` settings."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep_query: tuple[str, ...] = ()
    templates: tuple[str, ...] = ()
    fragments: bool = True

    def __post_init__(self) -> None:
        check_globs([*self.include, *self.exclude, *self.templates])
        for template in self.templates:
            if any(len(_PLACEHOLDER.findall(part)) > 1 for part in template.split("/")):
                raise ValueError(f"{template!r} has two placeholders between two slashes")


class PageClassifier:
    """Tells from a request line what it asks for."""

    def __init__(self, settings: PageSettings) -> None:
        self._include, self._exclude = map(compile_globs, (settings.include, settings.exclude))
        self._kept = settings.keep_query
        self._templates = [(_template(each), each) for each in settings.templates]

    def read(self, request: str) -> tuple[str, str, str, Resource, str]:
        """Give a request line's method, path, query and resource, and its page if any."""
        start, _, protocol = request.rpartition(" ")
        match = _REQUEST.fullmatch(start if PROTOCOL.fullmatch(protocol) else request)
        if match is None:
            return "", "", "", Resource.OTHER, ""
        method, target = match.groups()
        path, _, query = target.partition("?")
        path = path or "/"
        resource = self._resource(path, query)
        if method != "GET" or resource is not Resource.PAGE or " " in target:
            return method, path, query, resource, ""
        page = self._name(path, query)
        return method, path, query, resource, page if len(page.encode()) <= LONGEST_PAGE else ""

    def _resource(self, path: str, query: str) -> Resource:
        resource = resource_of(path)
        if self._exclude.match(path):
            return Resource.API if resource is Resource.PAGE else resource
        if self._include.match(path) and path.startswith("/"):
            return Resource.PAGE
        is_feed = resource is Resource.PAGE and query and re.search(FEED_QUERY, query)
        return Resource.FEED if is_feed else resource

    def _name(self, path: str, query: str) -> str:
        name = next((name for pattern, name in self._templates if pattern.fullmatch(path)), path)
        if not (self._kept and query):
            return name
        pairs = {pair.partition("=")[0]: pair for pair in query.split("&")}
        kept = "&".join(pairs[key] for key in self._kept if key in pairs)
        return f"{name}?{kept}" if kept else name


def is_framework_query(query: str) -> bool:
    """Tell whether a framework asked. It fetches the links in sight, and most are never viewed."""
    return "_" in query and _FRAMEWORK_QUERY.search(query) is not None


def _template(template: str) -> re.Pattern[str]:
    """A placeholder stands for any text within one segment of the path."""
    segments = ("[^/]+".join(map(re.escape, _PLACEHOLDER.split(s))) for s in template.split("/"))
    return re.compile("/".join(f"(?>{segment}(?![^/]))" for segment in segments))


class FragmentVotes(Struct, array_like=True, gc=False):
    """The votes on whether a path is a fragment: a piece that a page loads by itself.

    A fragment is asked for while the page that names it is still loading. A real page is asked for
    after time to read, is opened with no referer, or leads on to other pages.
    """

    host: str
    path: str
    votes: int = 0
    against: int = 0
    last_voter: str = ""

    @property
    def is_fragment(self) -> bool:
        return self.votes >= max(LEAST_VOTES, MAJORITY * self.against)

    def vote(self, network: str) -> None:
        if network != self.last_voter:
            self.votes += 1
            self.last_voter = network
            self._age()

    def vote_against(self) -> None:
        self.against += 1
        self._age()

    def _age(self) -> None:
        if self.votes + self.against >= MOST_VOTES:
            self.votes //= 2
            self.against //= 2
