"""Noticing that a page is gone, and that it is back."""

from collections.abc import Iterator

from msgspec import Struct

from footfall.models.requests import Request
from footfall.models.rules.book import Book
from footfall.models.rules.context import PageStatus
from footfall.models.rules.sources import gone_key, known_keys
from footfall.streams.store import Store

REMEMBERED_REPORTS = 100


class _Reports(Struct):
    """The latest pages reported gone. One may be back before the rule book has heard."""

    pages: dict[tuple[str, str], None] = {}


class GonePages:
    def __init__(self, store: Store, book: Book) -> None:
        self._counts = book.counts
        self._reported = store.cell("gone", _Reports).pages

    def news(self, requests: list[Request]) -> Iterator[PageStatus]:
        """Scanners ask for endless pages that never were, so only known pages count."""
        counts, reported = self._counts, self._reported
        for request in requests:
            if page := request.page:
                host = request.host
                if (host, page) in reported or counts(gone_key(host, page)):
                    reported.pop((host, page), None)
                    yield PageStatus(request.time, host, page, gone=False)
            elif request.gone and any(map(counts, known_keys(request.host, request.gone))):
                reported[request.host, request.gone] = None
                if len(reported) > REMEMBERED_REPORTS:
                    del reported[next(iter(reported))]
                yield PageStatus(request.time, request.host, request.gone, gone=True)
