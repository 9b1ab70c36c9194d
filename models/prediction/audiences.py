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
    """A crawler's fetch of pages that few people have opened."""

    time: int
    host: str
    member: str
    pages: list[str]


def audience_key(host: str, page: str) -> CountKey:
    """Give the key of a page's audience."""
    return AUDIENCE, host, "", (page,)


def person_member(client: str) -> str:
    """Name a client as a member, by a hash too short to tell who it is.

    An IPv6 device keeps changing its address. A pseudonym may stand for one, so its network is a
    group.
    """
    if client.endswith(HASHED):
        return f"{_short_hash(network_of(client))}:{_short_hash(client)}"
    return _short_hash(network_of(client) if ":" in client else client)


def crawler_member(name: str) -> str:
    """Name a crawler as a member. Crawlers count, since they find a page by a public link."""
    return f"{_CRAWLERS}:{_short_hash(name)}"


def admits(audience: Counts, member: str, size: int) -> bool:
    """Tell whether this is a new member, and counts towards the `size` that makes a page public."""
    members, (group, colon, _) = audience.followers, member.rpartition(":")
    # A command that reads the state may well have the default setting.
    if len(members) >= max(size, PUBLIC_AUDIENCE) or member in members:
        return False
    room = max(size - OUTSIDERS, group != _CRAWLERS)
    return not colon or sum(each.startswith(group + colon) for each in members) < room


def _short_hash(name: str) -> str:
    return f"{crc32(name.encode()) & 0xFFFF:x}"
