"""Making records fit for the page: a stranger's text is masked, cut and made printable."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from footfall.models.defence.blocklist import Blocklist, safe_name
from footfall.models.parsing.pages import PageClassifier
from footfall.models.robots.verdict import TrafficClass
from footfall.models.tokens import masked
from footfall.streams.archive.groups import Group
from footfall.streams.view import StateView
from footfall.tools.terminal import printable

LONGEST_TEXT = 200
# A longer name would not fit in a URL, so its row has no link.
LONGEST_KEY = 2000
# Link previews and mail scanners follow a private link, but not this often.
MOST_PREVIEWS = 50
_PATH = re.compile(r"\A/.*|(?<!\S)/\S*", re.DOTALL)

Data = dict[str, Any]


def displayed(value: Any) -> Any:
    """Turn a record into plain data, with every text in it fit for the page."""
    if isinstance(value, Struct):
        value = asdict(value)
    if isinstance(value, dict):
        return {name: displayed(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(displayed, value))
    return printable(_without_tokens(value), LONGEST_TEXT) if isinstance(value, str) else value


def keyed(record: Struct | Data, *fields: str) -> Data:
    """Display a record. For links, `keys` keeps the exact text of those `fields` that changed."""
    exact = asdict(record) if isinstance(record, Struct) else record
    row: Data = displayed(exact)
    changed = {name: exact[name] for name in fields if exact[name] != row[name]}
    keys = {name: text if _may_link(text) else "" for name, text in changed.items()}
    return row | {"keys": keys} if keys else row


def _may_link(name: str) -> bool:
    return len(name) <= LONGEST_KEY and _without_tokens(name) == name


def _without_tokens(text: str) -> str:
    """Mask tokens in paths alone, since ids and hashed clients look the same."""
    return _PATH.sub(lambda path: masked(path[0]), text)


class GroupRows:
    """Makes the rows of groups, each with what the blocklist now says of it."""

    def __init__(self, blocklist: Blocklist) -> None:
        self._blocklist = blocklist
        self._actions = {e.actor: e.action for e in blocklist.entries if e.scope != "address"}
        self._actions |= {safe_name(each.actor): "challenge" for each in blocklist.scopes}
        self._networks = {e.value: e.action for e in blocklist.entries if e.scope == "network"}

    def row(self, dimension: str, group: Group) -> Data:
        main = group.main and keyed(group.main, "actor", "owner")
        return keyed(group, "name") | {"main": main, "action": self._action(dimension, group)}

    def _action(self, dimension: str, group: Group) -> str | None:
        if group.main is None:
            return None
        if dimension == "client":
            listed = self._blocklist.find(group.name, group.main.agent or "")
            return listed.action if listed else None
        if dimension == "network":
            return self._networks.get(group.name)
        kind, _, name = group.name.partition(" ")
        is_its_own = group.main.traffic_class == TrafficClass.DECLARED or kind == "disguised"
        is_named = dimension == "actor" and name and is_its_own
        return self._actions.get(safe_name(name)) if is_named else None


class Privacy:
    """Tells which paths a report may name when it is a file, and so may be passed on."""

    def __init__(self, view: StateView, hosts: Iterable[str]) -> None:
        self._predictor, self._pages = view.predictor(), PageClassifier(view.settings.pages)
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
