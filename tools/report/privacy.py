"""Which paths a report may name when it is a file, and so may be passed on."""

from collections.abc import Iterable

from footfall.models.parsing.pages import Pages
from footfall.streams.archive.statistics import Group
from footfall.streams.view import View

# Link previews and mail scanners follow a private link, but not this often.
MOST_PREVIEWS = 50


class Privacy:
    def __init__(self, view: View, hosts: Iterable[str]) -> None:
        self._predictor, self._pages = view.predictor(), Pages(view.settings.pages)
        self._hosts = {"", *hosts}

    def is_public(self, host: str, path: str) -> bool:
        return self._predictor.is_public(host, self._page_of(path))

    def without_private(self, paths: list[Group]) -> list[Group]:
        """Leave out the robots' paths that are the private pages of a few people."""
        return [
            each
            for each in paths
            if each.requests > MOST_PREVIEWS or not self._is_private(each.name)
        ]

    def _is_private(self, path: str) -> bool:
        page = self._page_of(path)
        return any(self._predictor.is_private(host, page) for host in self._hosts)

    def _page_of(self, path: str) -> str:
        return self._pages.read(f"GET {path}")[-1]
