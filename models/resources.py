"""What a path asks for, judged by its name."""

from enum import IntEnum


class Resource(IntEnum):
    """The numbers are stored: add new ones at the end."""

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
_FEED_ENDINGS = ("/feed", "/rss", "/atom")


def resource_of(path: str) -> Resource:
    """
    >>> resource_of("/docs/"), resource_of("/logo.PNG")
    (<Resource.PAGE: 0>, <Resource.IMAGE: 1>)
    """
    if not path.startswith("/"):
        return Resource.OTHER
    if path == "/robots.txt":
        return Resource.ROBOTS_TXT
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    if dot:
        return _BY_EXTENSION.get(extension.lower(), Resource.OTHER)
    return Resource.FEED if path.removesuffix("/").endswith(_FEED_ENDINGS) else Resource.PAGE
