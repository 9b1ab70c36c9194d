"""Requests: usable log lines, as every stage after intake sees them."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import starmap
from typing import NamedTuple

from footfall.models.columns import Columns, Flags, Floats, Ints, Texts

# No real answer is larger than a tebibyte, and sums of sizes are stored in 64 bits.
LARGEST_SIZE = 1 << 40
LARGEST_SUM = (1 << 63) - 1


class Trait(IntEnum):
    """A mark of a browser's requests, where the log has it. The numbers are stored, as bits."""

    MULTIPLEXED = 1  # HTTP/2 or HTTP/3
    LANGUAGE = 2  # Accept-Language
    FETCH_METADATA = 4  # Sec-Fetch-*


class Request(NamedTuple):
    """One row of `Requests`.

    Text that the line leaves blank is "". None or NaN means that the log has no such field.
    """

    time: int  # seconds since 1970, UTC
    visitor: str  # a digest of site, client and user agent; "" when the client is "-"
    host: str  # the site; "" where the log names none
    client: str
    user_agent: str | None
    method: str  # "" when the request is not HTTP, and then so is the path
    path: str
    query: str
    resource: int  # a Resource
    page: str  # the page viewed; "" unless this is a page view
    is_whole: bool  # its page is named by all of its target, and by no template
    status: int
    size: int  # bytes sent
    referer: str | None
    cookie: bool  # whether it carried one
    seconds: float  # to answer it
    upstream_seconds: float
    signed_in: bool  # it named a user, and was not turned away
    came_from: str  # of a page view: the page that its referer names
    gone: str  # the page that it asked for, if the answer was 404 or 410
    is_speculative: bool  # by Sec-Purpose: fetched in case it is wanted
    prefetched: str  # the page, if it was fetched so or by a framework
    owner: str = ""  # of its client's network, if known
    traits: int = 0  # a bit for each Trait
    is_cross_site: bool = False  # by Sec-Fetch-Site: another site's page caused it
    is_implied: bool = False  # no line of the log, but the view of a page that was prefetched
    clock: int = 0  # the log's time when it arrived
    watermark: int = 0  # likewise; a request from before it is late
    closing: int = 0  # sessions that end by then had closed; the watermark, or a guess at it


class Requests(Columns):
    """Requests in the order of their arrival. Stored and sent as an array of these columns."""

    time: Ints
    visitor: Texts
    host: Texts
    client: Texts
    user_agent: Texts
    method: Texts
    path: Texts
    query: Texts
    resource: Ints
    page: Texts
    is_whole: Flags
    status: Ints
    size: Ints
    referer: Texts
    cookie: Flags
    seconds: Floats
    upstream_seconds: Floats
    signed_in: Flags
    came_from: Texts
    gone: Texts
    is_speculative: Flags
    prefetched: Texts
    owner: Texts
    traits: Ints
    is_cross_site: Flags
    is_implied: Flags
    clock: Ints
    watermark: Ints
    closing: Ints

    def rows(self) -> Iterator[Request]:
        return starmap(Request, self.tuples())


def path_of(url: str) -> str:
    """Take the path out of a URL.

    >>> path_of("https://example.org/docs/?page=2"), path_of("https://example.org")
    ('/docs/', '/')
    """
    return "/" + url.partition("?")[0].partition("//")[2].partition("/")[2]
