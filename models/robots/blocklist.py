"""The entries that are in force, under the user's policy."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from ipaddress import ip_network
from typing import NamedTuple

from footfall.models.addresses import network_of
from footfall.models.networks import NAMED, Networks
from footfall.models.robots.lists import Entries
from footfall.models.robots.policy import Action, ExportSettings
from footfall.models.robots.reputation import BlockEntry, Scope

# nginx tries each of them in turn, for every request.
MOST_AGENTS = 500
# By difflib's measure: a slip or two in a name, but not Googlebot-News beside Googlebot.
ALIKE = 0.8
# Request targets that everybody gets: a crawler must be able to learn that it is unwelcome, and a
# certificate to renew. The target is as sent, so `..` and escapes could lead elsewhere.
ALWAYS_SERVED = re.compile(r"^/(robots\.txt(\?|$)|\.well-known/acme-challenge/(?!.*(\.\.|%)))")

_UNSAFE = re.compile(r"[^A-Za-z0-9._]+")


class Listed(NamedTuple):
    scope: Scope
    value: str
    action: Action
    actor: str  # the key that its requests share; safe in a header and in nginx's files
    kind: str
    until: int


class Blocklist:
    def __init__(
        self,
        entries: Iterable[BlockEntry],
        now: int,
        settings: ExportSettings,
        allowed: Entries,
        proxies: tuple[str, ...],
    ) -> None:
        names = *NAMED, *proxies, *allowed.networks
        networks = (each for name in names for each in NAMED.get(name, name).split())
        self.spared_networks = sorted({str(ip_network(each, strict=False)) for each in networks})
        self.spared_agents = allowed.agents
        self._spared = Networks(names)
        current = (entry for entry in entries if entry.until > now and self._can_list(entry))
        listed = (_listed(entry, settings) for entry in current)
        ranked = sorted((each for each in listed if each.action != "allow"), key=_rank)
        agents = [each for each in ranked if each.scope == "agent"][:MOST_AGENTS]
        others = [each for each in ranked if each.scope != "agent"]
        self.entries = (agents + others)[: settings.most_entries]
        self.left_out = len(ranked) - len(self.entries)
        self._by_value = {(each.scope, each.value): each for each in self.entries}

    def find(self, client: str, user_agent: str) -> Listed | None:
        """As the nginx include does, for any target but those that are ALWAYS_SERVED."""
        get = self._by_value.get
        found = (
            get(("address", client))
            or get(("network", network_of(client)))
            or get(("agent", user_agent))
        )
        if found is None or client in self._spared:
            return None
        return None if any(a.lower() in user_agent.lower() for a in self.spared_agents) else found

    def _can_list(self, entry: BlockEntry) -> bool:
        """Host names, hashes and addresses with a zone mean nothing to nginx."""
        if entry.scope == "agent":
            return True
        try:
            network = ip_network(entry.value)
        except ValueError:
            return False
        return "%" not in entry.value and str(network.network_address) not in self._spared


def misspellings(entries: Iterable[BlockEntry], settings: ExportSettings) -> Iterator[str]:
    """Warnings. A name that is like no known actor's gets none: its robot may be yet to come."""
    known = {entry.actor.lower(): entry.actor for entry in entries}
    unnamed = known.keys() - {name.lower() for name in settings.actors}
    for name in settings.actors:
        if name.lower() not in known:
            for near in get_close_matches(name.lower(), unnamed, 1, ALIKE):
                yield f"export.actors: no robot goes by {name}; did you mean {known[near]}?"


def safe_name(actor: str) -> str:
    return _UNSAFE.sub("-", actor).strip("-") or "unnamed"


def _listed(entry: BlockEntry, settings: ExportSettings) -> Listed:
    # Whatever name a scanner or an impostor claims, it gets neither that policy nor that limit.
    if entry.scope == "address" and not (entry.kind == "disguised" and entry.actor):
        action, actor = settings.action(entry.kind, ""), f"{entry.kind}:{entry.value}"
    else:
        action = settings.action(entry.kind, entry.actor, is_declared=entry.is_declared)
        actor = safe_name(entry.actor)
    return Listed(entry.scope, entry.value, action, actor, entry.kind, entry.until)


def _rank(listed: Listed) -> tuple[bool, bool, int, str]:
    """Campaigns stop the most, and then the latest offenders."""
    return listed.scope == "address", listed.kind != "disguised", -listed.until, listed.value
