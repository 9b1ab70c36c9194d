"""A page's audience: the first few who opened it. It tells a public page from a private link.

It is kept as a counter whose followers are the members. Some belong to a *group*, whose members
count but never make a page public by themselves.
"""

from zlib import crc32

from msgspec import Struct

from footfall.models.addresses import HASHED, network_of
from footfall.models.prediction.counts import CountKey, Counts

AUDIENCE = "audience"
# Other robots, such as link previews and assistants, are sent to a page by whoever has its link.
CRAWLER_KINDS = "search_engine", "seo_tool"
# One person has a few addresses: at home, at work and on the way.
PUBLIC_AUDIENCE = 4
# Of the members that make a page public, this many must be outside any one group.
OUTSIDERS = 2
_CRAWLERS = "crawler"


class Crawl(Struct, array_like=True, frozen=True, gc=False, tag=20):
    """A crawler has fetched these pages, which few people have opened."""

    time: int
    host: str
    member: str
    pages: list[str]


def audience_key(host: str, page: str) -> CountKey:
    return AUDIENCE, host, "", (page,)


def person(client: str) -> str:
    """Name a member too briefly to tell who it is.

    An IPv6 device keeps changing its address. A pseudonym may stand for one, so its network is a
    group.
    """
    if client.endswith(HASHED):
        return f"{_brief(network_of(client))}:{_brief(client)}"
    return _brief(network_of(client) if ":" in client else client)


def crawler(name: str) -> str:
    """Crawlers find a page by a public link, so each is a member too."""
    return f"{_CRAWLERS}:{_brief(name)}"


def admits(audience: Counts, member: str, size: int) -> bool:
    """Whether this is a new member, and counts towards the `size` that makes a page public."""
    members, (group, colon, _) = audience.followers, member.rpartition(":")
    # A command that reads the state may well have the default setting.
    if len(members) >= max(size, PUBLIC_AUDIENCE) or member in members:
        return False
    room = max(size - OUTSIDERS, group != _CRAWLERS)
    return not colon or sum(each.startswith(group + colon) for each in members) < room


def _brief(name: str) -> str:
    return f"{crc32(name.encode()) & 0xFFFF:x}"
