"""What sessions from many addresses have in common, and what that has been found to mean."""

from typing import Literal
from zlib import crc32

from msgspec import Struct

# What is shared: a user agent, a network, or the first folder of the path where they enter.
Facet = Literal["agent", "network", "folder"]
Signature = tuple[Facet, str]


class Sign(Struct, gc=False):
    meaning: Literal["campaign", "mail_proxy"]
    addresses: int  # that bore the signature lately; an estimate
    bare: int  # of their sessions, those that asked for pages and showed none
    shown: int  # those that showed a page, as a person's would
    browsed: int  # those that also followed a link
    seen: int  # the log's time when these were counted


def campaign_name(signature: Signature) -> str:
    return f"campaign-{crc32(' '.join(signature).encode()):08x}"


def folder_of(path: str) -> str:
    """
    >>> folder_of("/calendar/2031/05"), folder_of("/about")
    ('/calendar/', '/')
    """
    return path[: path.find("/", 1) + 1][:100] or "/"
