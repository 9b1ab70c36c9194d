"""The rows of the page's tables. Their texts are a stranger's: masked, cut and made printable."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from footfall.models.defence.blocklist import Blocklist, safe_name
from footfall.models.robots.verdict import TrafficClass
from footfall.models.tokens import masked
from footfall.streams.archive.statistics import Group
from footfall.tools.terminal import printable

LONGEST_TEXT = 200
# A longer name would not fit in an address, so its row does not open.
LONGEST_KEY = 2000
_PATH = re.compile(r"\A/.*|(?<!\S)/\S*", re.DOTALL)

Data = dict[str, Any]


def shown(value: Any) -> Any:
    """Turn a record into plain data, with every text in it fit to be shown."""
    if isinstance(value, Struct):
        value = asdict(value)
    if isinstance(value, dict):
        return {name: shown(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(shown, value))
    return printable(_without_tokens(value), LONGEST_TEXT) if isinstance(value, str) else value


def keyed(record: Struct | Data, *fields: str) -> Data:
    """Show a record. `keys` has those of these fields that a link needs as they were."""
    exact = asdict(record) if isinstance(record, Struct) else record
    row: Data = shown(exact)
    changed = {name: exact[name] for name in fields if exact[name] != row[name]}
    keys = {name: text if _may_open(text) else "" for name, text in changed.items()}
    return row | {"keys": keys} if keys else row


def _may_open(name: str) -> bool:
    return len(name) <= LONGEST_KEY and _without_tokens(name) == name


def _without_tokens(text: str) -> str:
    """Mask them in paths alone, since ids and hashed clients look the same."""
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
