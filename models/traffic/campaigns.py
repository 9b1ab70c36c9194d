"""What sessions from many addresses have in common, and what that has been found to mean."""

from functools import lru_cache
from typing import Literal
from zlib import crc32

from msgspec import Struct, field

from footfall.models.owners import is_hosting, organisation_of

# What is shared: a user agent, a network, its owner, or the first folder of the path where they
# enter. "pages_of" is a network too, whose assets go to another.
Facet = Literal["agent", "network", "owner", "folder", "pages_of"]
GroupKey = tuple[Facet, str]


class Label(Struct, gc=False):
    meaning: Literal["campaign", "mail_proxy", "dual_stack"]
    addresses: int  # in the group lately; an estimate
    bare: int  # of their sessions, those that asked for pages and loaded no assets
    loaded: int = field(name="shown")  # those that loaded a page's assets, as a person's would
    browsed: int  # those that also followed a link
    seen: int  # the log's time when these were counted


@lru_cache(1024)
def campaign_name(group: GroupKey, owner: str = "") -> str:
    """Name the actor behind a member. What one owner's networks or servers do is one actor's.

    >>> campaign_name(("network", "192.0.2.0/24"), "AS64496 Example"), campaign_name(("agent", ""))
    ('Example', 'campaign-67f4ab20')
    """
    if owner and (group[0] in ("network", "owner") or is_hosting(owner)):
        return organisation_of(owner)
    return f"campaign-{crc32(' '.join(group).encode()):08x}"


def folder_of(path: str) -> str:
    """
    >>> folder_of("/calendar/2031/05"), folder_of("/about")
    ('/calendar/', '/')
    """
    return path[: path.find("/", 1) + 1][:100] or "/"
