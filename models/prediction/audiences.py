"""A page's audience: the first few who opened it. It tells a public page from a private link.

It is kept as a counter whose followers are the members. Crawlers find pages by public links, so
each one is a member too. Two members must always be people.
"""

from zlib import crc32

from msgspec import Struct

from footfall.models.addresses import network_of
from footfall.models.prediction.counts import CountKey, Counts

AUDIENCE = "audience"
# Other robots, such as link previews and assistants, are sent to a page by whoever has its link.
CRAWLER_KINDS = "search_engine", "seo_tool"
LEAST_PEOPLE = 2
_CRAWLER = "+"


class Crawl(Struct, array_like=True, frozen=True, gc=False, tag=20):
    """A crawler has fetched these pages, which few people have opened."""

    time: int
    host: str
    member: str
    pages: list[str]


def audience_key(host: str, page: str) -> CountKey:
    return AUDIENCE, host, "", (page,)


def person(client: str) -> str:
    """Name a member too briefly to tell who it is. An IPv6 device keeps changing its address."""
    return f"{crc32((network_of(client) if ':' in client else client).encode()) & 0xFFFF:x}"


def crawler(name: str) -> str:
    return _CRAWLER + name


def admits(audience: Counts, member: str, size: int) -> bool:
    """Whether this is a new member, and counts towards the `size` that makes a page public."""
    members = audience.followers
    if len(members) >= size or member in members:
        return False
    return member[0] != _CRAWLER or sum(m[0] == _CRAWLER for m in members) < size - LEAST_PEOPLE
