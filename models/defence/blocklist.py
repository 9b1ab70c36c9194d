"""What is in force: the operator's decisions, the entries under the policy, and the scopes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from ipaddress import ip_network
from typing import NamedTuple

from msgspec import Struct, json

from footfall.models.addresses import NAMED, Networks, address_of, network_of
from footfall.models.defence.crawler_policy import crawler_policy
from footfall.models.defence.decisions import Decision, DecisionIndex
from footfall.models.defence.scopes import Newcomer, Scope
from footfall.models.defence.settings import Action, ChallengeSettings, ExportSettings
from footfall.models.parsing.pages import PageSettings
from footfall.models.robots.crawlers import catalogue
from footfall.models.robots.lists import ListEntries
from footfall.models.robots.reputation import BlockEntry, RecentReader, Target
from footfall.models.settings import compile_globs
from footfall.models.time import HOUR
from footfall.models.traffic.campaigns import folder_of

# nginx tries each of them in turn, for every request.
MOST_AGENTS = 500
# By difflib's measure: a slip or two in a name, but not Googlebot-News beside Googlebot.
ALIKE = 0.8
VERY_ALIKE = 0.9  # for the names of crawlers that have not come, which are many
# Request targets that everybody gets: a crawler must be able to learn that it is unwelcome, and a
# certificate to renew. The target is as sent, so `..` and escapes could lead elsewhere.
ALWAYS_SERVED = re.compile(r"^/(robots\.txt(\?|$)|\.well-known/acme-challenge/(?!.*(\.\.|%)))")
# Targets that count as pages, but that are often a feed, an asset or a call. None is challenged.
LIKELY_CALLS = re.compile(
    r"^(?![^?]*(?:/\.|%2[eEfF]|\.html?(?:\?|$)))"
    r"(?:/(?:[a-z-]{2,5}/api|v\d+|_next|feeds|oembed)(?:[/?]|$)"
    r"|[^?]*/(?:rss|atom|load)\.php(?:\?|$)"
    r"|[^?]*\?.*(?<![^?&])(?:rest_route=|wc-ajax=|format=(?:feed|json|rss|atom)))"
)
# The kind of whoever the operator has blocked.
OPERATOR = "operator"

_UNSAFE = re.compile(r"[^A-Za-z0-9._]+")


class Policy(Struct):
    """The settings that the exports depend on."""

    export: ExportSettings = ExportSettings()
    allow: ListEntries = ListEntries()
    trusted: tuple[str, ...] = ()
    pages: PageSettings = PageSettings()
    challenge: ChallengeSettings = ChallengeSettings()
    # For each name that starts a crawler's: the networks outside which it is an impostor.
    ranges: dict[str, list[str]] = {}
    deny: ListEntries | None = None  # an older state does not tell
    has_secret: bool = False  # a state keeps this in place of the secret


class DefenceState(NamedTuple):
    """The entries and scopes that the traffic has earned by `now`, in the log's time."""

    now: int
    entries: Iterable[BlockEntry]
    scopes: Iterable[Scope]
    readers: Iterable[RecentReader]  # read only if there are scopes


class Listed(NamedTuple):
    """A line of the blocklist, with its action."""

    scope: Target
    value: str
    action: Action
    actor: str  # the key that its requests share in a limit
    kind: str
    until: int


class Blocklist:
    """Decides what nginx does with a visitor, as the export does but for ALWAYS_SERVED."""

    def __init__(
        self, found: DefenceState, policy: Policy, decisions: Sequence[Decision] = ()
    ) -> None:
        self.policy, self.now, settings = policy, found.now, policy.export
        self.spared_networks, self._spared = _spared(
            *NAMED, *policy.trusted, *policy.allow.networks
        )
        deny = policy.deny
        self._denied = Networks(deny.networks) if deny and not (deny.agents or deny.paths) else None
        self.decisions = [each for each in decisions if each.client]
        self.decided = DecisionIndex(decisions)
        self.crawlers = crawler_policy(json.encode(settings))
        self.challenges = policy.challenge.is_on and all(d.action != "lift" for d in decisions)

        current = (e for e in found.entries if e.until > found.now and self._can_list(e))
        ranked = sorted(filter(self._acts, (_listed(e, settings) for e in current)), key=_rank)
        agents = [each for each in ranked if each.scope == "agent"][:MOST_AGENTS]
        others = [each for each in ranked if each.scope != "agent"]
        self.entries = (agents + others)[: settings.most_entries]
        self.left_out = len(ranked) - len(self.entries)
        self._by_value = {(each.scope, each.value): each for each in self.entries}

        self.scopes = [
            scope
            for scope in found.scopes
            if self.challenges and scope.until > found.now
            if settings.given(scope.kind, scope.actor) != "allow"
        ]
        self.readers = self._readers_in_scope(found.readers) if self.scopes else set()
        self._ranges = {name: Networks(ranges) for name, ranges in policy.ranges.items()}

    def find(self, client: str, user_agent: str) -> Listed | None:
        """Give what a visitor is listed under. A block or a limit comes before a challenge."""
        if decision := self.decided.find(client, user_agent):
            return listed_by(decision) if decision.blocks else None
        found = [
            self._by_value.get(("address", client)),
            self._by_value.get(("network", network_of(client))),
            self._by_value.get(("agent", user_agent)) or self._by_pattern(user_agent),
        ]
        acting = [each for each in found if each and each.action != "allow"]
        if not acting or self._is_spared(client, user_agent):
            return None
        return min(acting, key=lambda each: each.action == "challenge")

    def challenge(self, client: str, user_agent: str, target: str) -> Listed | None:
        """Tell why a GET of this page is challenged, if it has no pass. It may have a query."""
        path = target.partition("?")[0]
        if listed := self.find(client, user_agent):
            listed = listed if listed.action == "challenge" else None
        elif self.scopes and client not in self.readers:
            newcomer = Newcomer(user_agent, network_of(client), folder_of(path))
            for scope in (each for each in self.scopes if each.covers(newcomer)):
                actor = safe_name(scope.actor or scope.cause)
                listed = Listed("scope", str(scope), "challenge", actor, scope.kind, scope.until)
        is_exempt = listed and (
            self._is_spared(client, user_agent)
            or self.decided.find(client, user_agent)
            or compile_globs(self.policy.challenge.exclude).match(path)
            or LIKELY_CALLS.match(target)
            or (self.crawlers.is_welcome(user_agent) and not self._is_impostor(client, user_agent))
        )
        return None if is_exempt else listed

    def _by_pattern(self, user_agent: str) -> Listed | None:
        found = self.crawlers.find(user_agent) if self.crawlers.patterns else None
        if found is None or (found.action == "challenge" and not self.challenges):
            return None
        name, kind = found.crawler
        return Listed("agent", user_agent, found.action, safe_name(name), kind, self.now)

    def _acts(self, listed: Listed) -> bool:
        """Tell whether to list it. An allowed agent is listed if a pattern would catch it."""
        if listed.action == "allow":
            return listed.scope == "agent" and self._by_pattern(listed.value) is not None
        return listed.action != "challenge" or self.challenges

    def _is_spared(self, client: str, user_agent: str) -> bool:
        agent = user_agent.lower()
        return client in self._spared or any(a.lower() in agent for a in self.policy.allow.agents)

    def _is_impostor(self, client: str, user_agent: str) -> bool:
        for name in sorted(self._ranges, key=len, reverse=True):
            if re.search(claim_pattern(name), user_agent):
                return client not in self._ranges[name]
        return False

    def _readers_in_scope(self, readers: Iterable[RecentReader]) -> set[str]:
        """Give the readers that a scope would cover. Later ones wait an hour, to spare reloads."""
        cutoff = max(self.now - self.now % HOUR, *(scope.began for scope in self.scopes))
        conditions = [scope.conditions for scope in self.scopes]
        agents = {agent for each in conditions for agent in each.get("agent", ())}
        networks = {network for each in conditions for network in each.get("network", ())}
        is_wide = any(not ({"agent", "network"} & each.keys()) for each in conditions)
        return {
            each.client
            for each in readers
            if each.since < cutoff < each.until and _is_address(each.client)
            if is_wide or each.user_agent in agents or network_of(each.client) in networks
        }

    def _can_list(self, entry: BlockEntry) -> bool:
        if entry.scope == "agent":
            return True
        if entry.kind == "denied" and self._denied is not None and entry.value not in self._denied:
            return False  # it has been taken off the list
        first = entry.value.partition("/")[0]
        return _is_address(first) and first not in self._spared


def listed_by(decision: Decision) -> Listed:
    """Give the line for a decision that blocks."""
    value, until = decision.client or "", int(decision.until.timestamp())
    return Listed("decision", value, "block", f"{OPERATOR}:{value}", OPERATOR, until)


def claim_pattern(name: str) -> str:
    """Match the user agents of the crawlers whose name starts so."""
    return rf"(?i:(?<![\w.-]){re.escape(name)})"


def misspellings(entries: Iterable[BlockEntry], settings: ExportSettings) -> Iterator[str]:
    """Warn of likely slips in `export.actors`. A name like no known one may be yet to come."""
    seen = {entry.actor.lower(): entry.actor for entry in entries}
    known = {each.crawler.name.lower(): each.crawler.name for each in catalogue()} | seen
    named = {name.lower() for name in settings.actors}
    for name in settings.actors:
        if name.lower() not in known:
            near = get_close_matches(name.lower(), seen.keys() - named, 1, ALIKE)
            near = near or get_close_matches(name.lower(), known.keys() - named, 1, VERY_ALIKE)
            for other in near:
                yield f"export.actors: no robot goes by {name}; did you mean {known[other]}?"


def safe_name(actor: str) -> str:
    """Make an actor's name safe in a header and in nginx's files."""
    return _UNSAFE.sub("-", actor).strip("-") or "unnamed"


@lru_cache(4)
def _spared(*names: str) -> tuple[list[str], Networks]:
    networks = (each for name in names for each in NAMED.get(name, name).split())
    return sorted({str(ip_network(each, strict=False)) for each in networks}), Networks(names)


def _is_address(client: str) -> bool:
    """Host names, hashes and addresses with a zone mean nothing to nginx."""
    return bool(address_of(client)) and "%" not in client


def _listed(entry: BlockEntry, settings: ExportSettings) -> Listed:
    # Whatever name a scanner or an impostor claims, it gets neither that policy nor that limit.
    if entry.scope == "address" and not (entry.kind == "disguised" and entry.actor):
        action, actor = settings.action(entry.kind, ""), f"{entry.kind}:{entry.value}"
    else:
        action = settings.action(entry.kind, entry.actor, is_declared=entry.is_declared)
        actor = safe_name(entry.actor)
    if entry.may_be_a_person and action != "allow":
        action = "challenge"
    return Listed(entry.scope, entry.value, action, actor, entry.kind, entry.until)


def _rank(listed: Listed) -> tuple[bool, bool, int, str]:
    """Sort what is sure first, then scrapers, and then the latest offenders."""
    return listed.action == "challenge", listed.kind != "disguised", -listed.until, listed.value
