"""The site that synthetic traffic visits: its pages, their links and their assets."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

ORIGIN = "https://example.org"
HOME = "/"

_SECTIONS = {
    "guides": "getting-started soil sowing watering pruning compost pests harvest",
    "plants": "tomatoes basil chillies beans lettuce strawberries potatoes garlic mint squash",
    "shop": "seeds tools pots gift-cards basket checkout",
    "blog": "spring-checklist balcony-garden saving-seeds first-frost bees rain-barrels",
    "about": "team contact delivery",
}
# Where the readers of a page tend to go, when that is not the next page of its section.
_SEE_ALSO = {
    "/guides/sowing": "/shop/seeds",
    "/guides/pruning": "/shop/tools",
    "/plants/tomatoes": "/guides/pruning",
    "/plants/lettuce": "/guides/pests",
    "/shop/seeds": "/shop/basket",
    "/shop/tools": "/shop/basket",
    "/shop/pots": "/shop/basket",
    "/shop/checkout": "/about/delivery",
    "/blog/balcony-garden": "/shop/pots",
    "/blog/rain-barrels": "/guides/watering",
}
_SHARED_ASSETS = ("/static/site.css", "/static/site.js", "/static/logo.svg", "/static/text.woff2")


class Page(NamedTuple):
    """What a page links to and loads."""

    links: tuple[str, ...]  # the most prominent first
    assets: tuple[str, ...]


# Pages by path, the most popular first. It has a page at `HOME`, and no broken link.
Site = Mapping[str, Page]


def garden_site() -> Site:
    """Build a gardening shop: a home page, sections, and articles that lead on to each other."""
    pages = {HOME: Page(tuple(f"/{name}/" for name in _SECTIONS), _SHARED_ASSETS)}
    for section, names in _SECTIONS.items():
        index = f"/{section}/"
        articles = [index + name for name in names.split()]
        pages[index] = Page((*articles, HOME), (*_SHARED_ASSETS, f"/images/{section}.jpg"))
        for place, path in enumerate(articles):
            see_also = [_SEE_ALSO[path]] if path in _SEE_ALSO else []
            links = (*see_also, *articles[place + 1 : place + 2], index, HOME)
            pages[path] = Page(links, (*_SHARED_ASSETS, f"/images{path}.jpg"))
    return pages


def size_of(path: str) -> int:
    """Give a size in bytes that is arbitrary, but always the same for one path."""
    least = 40_000 if path.endswith(".jpg") else 4_000
    return least + crc32(path.encode()) % (3 * least)
