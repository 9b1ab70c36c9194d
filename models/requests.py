"""A request: one usable log line, as every stage after intake sees it."""

from msgspec import Struct

from footfall.models.resources import Resource
from footfall.models.rules.context import Context

# No real answer is larger than a tebibyte, and sums of sizes are stored in 64 bits.
LARGEST_SIZE = 1 << 40
LARGEST_SUM = (1 << 63) - 1


class Request(Struct, array_like=True, gc=False):
    """Stored and sent as an array: add new fields at the end, with a default.

    Text that the line leaves blank is "". None means that the log's format has no such field.
    """

    time: int  # seconds since 1970, UTC
    visitor: str  # a digest of site, client and user agent; "" when the client is "-"
    host: str  # the site; "" where the log names none
    client: str
    method: str  # "" when the request is not HTTP, and then so is the path
    path: str
    query: str
    resource: Resource
    page: str  # the page viewed; "" unless this is a page view
    status: int
    size: int  # bytes sent
    referer: str | None
    user_agent: str | None
    line: int  # its number in its source
    cookie: bool | None = None  # whether it carried one
    seconds: float | None = None  # to answer it
    upstream_seconds: float | None = None
    signed_in: bool = False  # it named a user, and was not turned away
    came_from: str = ""  # of a page view: the page that its referer names
    gone: str = ""  # the page that it asked for, if the answer was 404 or 410
    is_speculative: bool | None = None  # by Sec-Purpose: fetched in case it is wanted
    prefetched: str = ""  # the page, if it is one that was fetched so

    # Filled in by the visitors stage on arrival.
    session: str = ""
    late: bool = False
    rank: int | None = None  # a click's place in the prediction before it, from 1; 0 is a miss
    context: Context | None = None  # of a click: where the visitor stood
    is_implied: bool = False  # no line of the log, but the view of a page that was prefetched

    def __post_init__(self) -> None:
        """Here, so that it also holds for a request that was stored."""
        if self.size > LARGEST_SIZE:
            self.size = LARGEST_SIZE


def in_time_order(request: Request) -> tuple[object, ...]:
    """A sort key. Logs count whole seconds, and ties must not be left to the order of arrival."""
    return (
        request.time,
        request.visitor,
        request.resource,
        len(request.path),
        request.path,
        request.status,
        request.referer or "",
        request.method,
        request.query,
    )


def path_of(url: str) -> str:
    """
    >>> path_of("https://example.org/docs/?page=2"), path_of("https://example.org")
    ('/docs/', '/')
    """
    return "/" + url.partition("?")[0].partition("//")[2].partition("/")[2]
