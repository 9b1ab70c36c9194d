"""A page that was prefetched is not asked for again, so only a later referer shows its view."""

from msgspec.structs import replace

from footfall.models.requests import Request, path_of
from footfall.models.resources import Resource
from footfall.models.sessions.visitors import Trail

# Browsers keep about as many.
MOST_WAITING = 10


def implied_view(trail: Trail, request: Request) -> Request | None:
    """Note a prefetch, or give the view of an earlier one that this request's referer shows."""
    waiting = trail.prefetched
    if request.is_speculative:
        if request.prefetched:
            waiting[request.path] = replace(request)
            if len(waiting) > MOST_WAITING:
                del waiting[next(iter(waiting))]
        return None
    if request.page:
        waiting.pop(request.path, None)  # it was fetched again, so the copy went to waste
    if not (request.referer and (prefetch := waiting.pop(path_of(request.referer), None))):
        return None
    return replace(
        prefetch,
        time=request.time,
        session=request.session,
        late=request.late,
        resource=Resource.PAGE,
        page=prefetch.prefetched,
        prefetched="",
        is_implied=True,
    )
