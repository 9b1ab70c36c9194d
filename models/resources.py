"""The kinds of resource, and telling them by a path's name."""

import re
from enum import IntEnum


class Resource(IntEnum):
    """What a path asks for. The numbers are stored: add new ones at the end."""

    PAGE = 0
    IMAGE = 1
    STYLE = 2
    SCRIPT = 3
    FONT = 4
    DOCUMENT = 5
    MEDIA = 6
    ARCHIVE = 7
    FEED = 8
    ROBOTS_TXT = 9
    OTHER = 10
    API = 11  # named like a page, but asked for by programs: also health checks and fragments
    PREFETCH = 12  # a page that a browser fetched in case it is wanted


# Where a challenged visitor asks for its pass.
PASS_PATH = "/_footfall/pass"
# What a browser fetches by itself to show a page.
ASSETS = frozenset({Resource.IMAGE, Resource.STYLE, Resource.SCRIPT, Resource.FONT})

_EXTENSIONS = {
    Resource.PAGE: "html htm php asp aspx jsp shtml cgi",
    Resource.IMAGE: "png jpg jpeg gif webp avif svg ico bmp tif tiff xbm heic jxl apng",
    Resource.STYLE: "css",
    Resource.SCRIPT: "js mjs",
    Resource.FONT: "woff woff2 ttf otf eot",
    Resource.DOCUMENT: "pdf ps eps doc docx xls xlsx ppt pptx odt ods odp rtf epub",
    Resource.MEDIA: "mp3 mp4 m4a m4v mpg mpeg mov avi wav ogg ogv opus webm flac wmv m3u8",
    Resource.ARCHIVE: "zip gz tgz bz2 xz zst tar rar 7z",
    Resource.FEED: "rss atom",
}
_BY_EXTENSION = {name: kind for kind, names in _EXTENSIONS.items() for name in names.split()}
_FEED_ENDINGS = ("/feed", "/rss", "/atom", "/rss2", "/feed.php")
_FEED_FILES = ("/feed.xml", "/rss.xml", "/atom.xml", "/index.xml", "/feed.json")
_API_ENDINGS = ("/graphql", "/xmlrpc.php", "/wp-cron.php", "/admin-ajax.php", "/api.php")
_API_FOLDERS = (
    *("/api/", "/rest/", "/ajax/", "/wp-json/", "/.well-known/", "/actuator/", "/-/"),
    "/_footfall/",
)
# Without a slash at the end: /health/ may well be a section of a magazine.
_CHECK = re.compile(
    r"/(?:_?health(?:z|[-_]?check)?|readyz?|livez|ping|up|metrics|(?:nginx|stub)_status"
    r"|server-status|wp-json)"
)


def resource_of(path: str) -> Resource:
    """Classify a path by its name."""
    if not path.startswith("/"):
        return Resource.OTHER
    if path == "/robots.txt":
        return Resource.ROBOTS_TXT
    if path.endswith(_FEED_FILES):
        return Resource.FEED
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    resource = _BY_EXTENSION.get(extension.lower(), Resource.OTHER) if dot else Resource.PAGE
    if resource is not Resource.PAGE:
        return resource
    if (bare := path.removesuffix("/")).endswith(_FEED_ENDINGS):
        return Resource.FEED
    in_api = path.startswith(_API_FOLDERS) and not path.endswith((".html", ".htm"))
    is_call = in_api or bare.endswith(_API_ENDINGS) or _CHECK.fullmatch(path)
    return Resource.API if is_call else resource


def page_patterns() -> list[tuple[str, bool]]:
    """Restate `resource_of` for nginx as (pattern, is a page). The first match decides."""

    def one_of(texts: tuple[str, ...]) -> str:
        return f"(?:{'|'.join(map(re.escape, texts))})"

    extensions = one_of(tuple(_EXTENSIONS[Resource.PAGE].split()))
    return [
        (rf"\.(?!(?i:{extensions})$)[^./]*$", False),
        (f"{one_of(_FEED_ENDINGS + _API_ENDINGS)}/?$", False),
        (rf"^{one_of(_API_FOLDERS)}(?!.*\.html?$)", False),
        (f"^{_CHECK.pattern}$", False),
        ("^/", True),
    ]
