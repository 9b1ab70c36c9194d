"""The operator's allow list and deny list."""

import numpy as np

from footfall.models.addresses import Networks
from footfall.models.columns import Column, objects, together
from footfall.models.request import Requests
from footfall.models.settings import Section, check_globs, compile_globs

# A session's listing is the highest of its requests', so the allow list wins.
LISTINGS = objects([None, "deny", "allow"])


class ListEntries(Section, frozen=True):
    """The entries of one list."""

    networks: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()  # text that the user agent holds, in any case
    paths: tuple[str, ...] = ()  # patterns; one request is enough for the whole session

    def __post_init__(self) -> None:
        Networks(self.networks)
        if not all(self.agents):
            raise ValueError("an empty text would match every user agent")
        check_globs(self.paths)


class ListSettings(Section, frozen=True):
    """The `[lists]` section."""

    allow: ListEntries = ListEntries()
    deny: ListEntries = ListEntries()


class Lists:
    """Matches requests against both lists."""

    def __init__(self, settings: ListSettings) -> None:
        given = enumerate([settings.deny, settings.allow], 1)
        self._lists = [(listing, _List(each)) for listing, each in given if each != ListEntries()]

    def listings(self, requests: Requests) -> Column:
        """Give each request's place in LISTINGS."""
        listings = np.zeros(len(requests), np.int64)
        for listing, entries in self._lists:
            who = together(requests.client, requests.user_agent)
            has_path = requests.path.map(entries.has_path, bool)
            listings[who.map(entries.has_visitor, bool) | has_path] = listing
        return listings


class _List:
    def __init__(self, entries: ListEntries) -> None:
        self._networks = Networks(entries.networks)
        self._agents = [text.casefold() for text in entries.agents]
        self.has_path = compile_globs(entries.paths).match

    def has_visitor(self, who: tuple[str, str | None]) -> bool:
        client, agent = who[0], (who[1] or "").casefold()
        return any(text in agent for text in self._agents) or client in self._networks
