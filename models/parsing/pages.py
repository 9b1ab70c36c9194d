"""What a request asks for, and which page that is, as far as the settings and its target tell."""

import re

from footfall.models.globs import any_of, check_globs
from footfall.models.resources import Resource, resource_of
from footfall.models.sections import Section

# Nothing real is longer. Pages are stored and sent in bulk, so they need a bound.
LONGEST_PAGE = 1000  # bytes

_REQUEST = re.compile(r"([A-Z][A-Z_-]*+) (?:https?://[^/ ]*+)?+(.*)", re.DOTALL)
PROTOCOL = re.compile(r"HTTP/[\d.]++")
_PLACEHOLDER = re.compile(r"\{\w+\}")
FEED_QUERY = r"(?<![^?&])feed="
# How a page's scripts ask for another page's content: Next.js, and Remix.
_FRAMEWORK_QUERY = re.compile(r"(?<![^&])_(?:rsc|data)(?![^=&])")


class PageSettings(Section, frozen=True):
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


class Pages:
    def __init__(self, settings: PageSettings) -> None:
        self._include, self._exclude = any_of(settings.include), any_of(settings.exclude)
        self._kept = settings.keep_query
        self._templates = [(_template(each), each) for each in settings.templates]

    def read(self, request: str) -> tuple[str, str, str, Resource, str]:
        """A request line's method, path, query and resource, and its page, if it asks for one.

        >>> Pages(PageSettings(keep_query=("p",))).read("GET /?utm=x&p=12 HTTP/1.1")[-1]
        '/?p=12'
        """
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
        return Resource.FEED if resource is Resource.PAGE and _is_feed(query) else resource

    def _name(self, path: str, query: str) -> str:
        name = next((name for pattern, name in self._templates if pattern.fullmatch(path)), path)
        if not (self._kept and query):
            return name
        pairs = {pair.partition("=")[0]: pair for pair in query.split("&")}
        kept = "&".join(pairs[key] for key in self._kept if key in pairs)
        return f"{name}?{kept}" if kept else name


def is_frameworks(query: str) -> bool:
    """Whether a framework asked. It fetches the links in sight, and so most are never viewed."""
    return "_" in query and _FRAMEWORK_QUERY.search(query) is not None


def _is_feed(query: str) -> bool:
    return bool(query and re.search(FEED_QUERY, query))


def _template(template: str) -> re.Pattern[str]:
    """A placeholder stands for any text within one segment of the path."""
    segments = ("[^/]+".join(map(re.escape, _PLACEHOLDER.split(s))) for s in template.split("/"))
    return re.compile("/".join(f"(?>{segment}(?![^/]))" for segment in segments))
