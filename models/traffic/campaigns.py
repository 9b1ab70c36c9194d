"""What sessions from many addresses have in common, and what that has been found to mean."""

from functools import lru_cache
from typing import Literal
from zlib import crc32

from msgspec import Struct, field

# What is shared: a user agent, a network, or the first folder of the path where they enter.
Facet = Literal["agent", "network", "folder"]
GroupKey = tuple[Facet, str]


class Label(Struct, gc=False):
    meaning: Literal["campaign", "mail_proxy"]
    addresses: int  # in the group lately; an estimate
    bare: int  # of their sessions, those that asked for pages and loaded no assets
    loaded: int = field(name="shown")  # those that loaded a page's assets, as a person's would
    browsed: int  # those that also followed a link
    seen: int  # the log's time when these were counted


@lru_cache(1024)
def campaign_name(group: GroupKey) -> str:
    return f"campaign-{crc32(' '.join(group).encode()):08x}"


def folder_of(path: str) -> str:
    """
    >>> folder_of("/calendar/2031/05"), folder_of("/about")
    ('/calendar/', '/')
    """
    return path[: path.find("/", 1) + 1][:100] or "/"
