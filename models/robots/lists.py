"""The user's own word on who is welcome."""

from typing import Literal

from footfall.models.globs import any_of, check_globs
from footfall.models.networks import Networks
from footfall.models.sections import Section

Listing = Literal["allow", "deny"]


class Entries(Section, frozen=True):
    networks: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()  # text that the user agent holds, in any case
    paths: tuple[str, ...] = ()  # patterns; one request is enough for the whole session

    def __post_init__(self) -> None:
        Networks(self.networks)
        if not all(self.agents):
            raise ValueError("an empty text would match every user agent")
        check_globs(self.paths)


class ListSettings(Section, frozen=True):
    allow: Entries = Entries()
    deny: Entries = Entries()


class _List:
    def __init__(self, entries: Entries) -> None:
        self._networks = Networks(entries.networks)
        self._agents = [text.casefold() for text in entries.agents]
        self.has_path = any_of(entries.paths).match

    def has_visitor(self, client: str, user_agent: str | None) -> bool:
        if self._agents and any(text in (user_agent or "").casefold() for text in self._agents):
            return True
        return client in self._networks


class Lists:
    """Where both lists match, the allow list wins."""

    def __init__(self, settings: ListSettings) -> None:
        self._allow, self._deny = _List(settings.allow), _List(settings.deny)
        self._is_empty = settings == ListSettings()
        self.has_paths = bool(settings.allow.paths or settings.deny.paths)

    def of_visitor(self, client: str, user_agent: str | None) -> Listing | None:
        if self._is_empty:
            return None
        if self._allow.has_visitor(client, user_agent):
            return "allow"
        return "deny" if self._deny.has_visitor(client, user_agent) else None

    def with_path(self, so_far: Listing | None, path: str) -> Listing | None:
        if self._allow.has_path(path):
            return "allow"
        return so_far or ("deny" if self._deny.has_path(path) else None)
