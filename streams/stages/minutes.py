"""Summing up each minute of settled requests, for the traffic stage."""

from collections.abc import Callable

from footfall.models.requests import Request
from footfall.models.sessions import Session
from footfall.models.traffic.minutes import Minute
from footfall.models.visitors import Visitor
from footfall.streams.store import Store


class Minutes:
    def __init__(
        self,
        store: Store,
        visitor_of: Callable[[str], Visitor | None],
        shows_assets: Callable[[Session], bool],
    ) -> None:
        self._visitor_of = visitor_of

    def add(self, requests: list[Request]) -> None:
        """They are in their sessions, whose verdicts are up to date."""

    def close(self, until: int) -> list[Minute]:
        """The minutes that have ended by `until`."""
        return []
