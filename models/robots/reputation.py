"""When an address, a network or a user agent has earned a place on the blocklist.

A verdict may be wrong now and then; an entry turns people away. So an entry needs more evidence
than a verdict, and any sign of a person behind it takes it off the list.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from footfall.models.robots.features import FRAMED_PAGES
from footfall.models.robots.verdict import Verdict
from footfall.models.time import DAY, decay
from footfall.models.traffic.campaigns import GroupKey, campaign_name
from footfall.models.traffic.distinct import DistinctCounter

# What is known of an address lasts this long, and of a network or an agent twice as long.
REPUTATION_SECONDS = 7 * DAY
# A crawler that says what it is needs no fresh evidence, and some come only once a month.
DECLARED_SECONDS = 35 * DAY

# Robots' addresses that it takes to list their network, and their user agent.
NETWORK_ADDRESSES = 12
AGENT_ADDRESSES = 200
# Unless they are sure ones, a network also takes this many sessions: more than warm caches make.
NETWORK_SESSIONS = 200
# Some robots of a campaign load a page's assets. Where more do, the agent has people.
LOADED_SHARE = 0.005
# An nginx directive has to fit in 4 kB, escapes included.
LONGEST_AGENT = 500  # bytes

Scope = Literal["address", "network", "agent"]


class BlockEntry(Struct, array_like=True, frozen=True, gc=False):
    scope: Scope
    value: str
    kind: str
    actor: str
    until: int

    @property
    def is_declared(self) -> bool:
        """Whether it is a crawler's own user agent, and not a campaign's."""
        return self.scope == "agent" and self.kind != "disguised"


class AddressReputation(Struct, array_like=True, gc=False):
    """What one address has done lately."""

    time: int = 0
    verdict: Verdict = field(default_factory=Verdict)  # the last that was not undecided, if any
    spared_until: int = 0
    spared_by: str = ""  # the session, if only one speaks for it

    def is_retracted_by(self, verdict: Verdict) -> bool:
        """Whether this revises the verdict that listed it."""
        last = self.verdict
        was_sure = last.session == verdict.session and last.verdict == "robot" and last.is_sure
        return was_sure and not (verdict.verdict == "robot" and verdict.is_sure)

    def add(self, verdict: Verdict, lasts: int) -> BlockEntry | None:
        """Gives the entry that this verdict earns it."""
        self.time = max(self.time, verdict.time)
        is_revision = verdict.session == self.verdict.session
        if verdict.verdict != "undecided" or self.verdict.verdict == "undecided" or is_revision:
            self.verdict = replace(verdict, features=b"")
        if is_innocent(verdict):
            is_only = self.spared_until <= self.time or self.spared_by == verdict.session
            self.spared_by = verdict.session if is_only else ""
            self.spared_until = self.time + REPUTATION_SECONDS
            return None
        if (kind := offence_of(verdict)) is None or not verdict.is_sure:
            return None
        if kind == "denied" or self.spared_by == verdict.session:
            self.spared_until = 0
        if self.spared_until > self.time:
            return None
        return BlockEntry("address", verdict.client, kind, verdict.actor or "", self.time + lasts)


class GroupReputation(Struct, array_like=True, gc=False):
    """What a network, or a user agent that names no crawler, has done lately."""

    time: int = 0
    robots: float = 0  # sessions, halved every REPUTATION_SECONDS
    loaded: float = 0  # sessions that loaded a page's assets
    addresses: DistinctCounter = field(default_factory=DistinctCounter)  # of the robots
    spared_until: int = 0

    def add(self, group: GroupKey, verdict: Verdict, address: int, lasts: int) -> BlockEntry | None:
        """`address` is a checksum of the client."""
        (facet, value), time = group, max(self.time, verdict.time)
        if time // DAY != self.time // DAY:
            left = decay((time // DAY - self.time // DAY) * DAY, REPUTATION_SECONDS)
            self.robots, self.loaded = self.robots * left, self.loaded * left
            self.addresses.forget(time - REPUTATION_SECONDS)
        self.time = time
        if is_innocent(verdict):
            # A swarm spreads one page's assets over its addresses, so those alone show no person.
            self.loaded += verdict.final and verdict.pages > 0
            if facet == "network" or verdict.browsed or not verdict.loaded_assets:
                self.spared_until = time + 2 * REPUTATION_SECONDS
        elif counts_against_groups(verdict):
            self.robots += verdict.final
            self.addresses.add(address, time)
            least = NETWORK_ADDRESSES if facet == "network" else AGENT_ADDRESSES
            has_volume = verdict.is_sure or facet != "network" or self.robots >= NETWORK_SESSIONS
            if self.addresses.size >= least and has_volume and not self.is_shared:
                scope: Scope = "network" if facet == "network" else "agent"
                actor = campaign_name(group, verdict.owner if facet == "network" else "")
                return BlockEntry(scope, value, "disguised", actor, time + lasts)
        return None

    @property
    def is_shared(self) -> bool:
        return self.spared_until > self.time or self.loaded > LOADED_SHARE * self.robots


def declared_entry(verdict: Verdict) -> BlockEntry | None:
    """Give a declared crawler's entry. The user's policy decides what becomes of it."""
    agent = verdict.user_agent or ""
    if verdict.verdict == "robot" and verdict.is_declared and len(agent.encode()) <= LONGEST_AGENT:
        until = verdict.time + DECLARED_SECONDS
        return BlockEntry("agent", agent, verdict.kind or "other", verdict.actor or "", until)
    return None


def agent_at_stake(verdict: Verdict) -> str | None:
    """Its user agent, if that names no crawler and the verdict speaks for it or against it."""
    agent = verdict.user_agent
    if not agent or verdict.identity or len(agent.encode()) > LONGEST_AGENT:
        return None
    return agent if counts_against_groups(verdict) or is_innocent(verdict) else None


def is_innocent(verdict: Verdict) -> bool:
    """A browser that shows its few pages gets the benefit of the doubt, whatever its verdict."""
    if verdict.listed == "deny":
        return False
    if verdict.verdict != "robot":
        is_person = verdict.verdict == "human" and (verdict.final or verdict.is_sure)
        return is_person or verdict.loaded_assets or verdict.kind in ("mail_proxy", "sync_client")
    if verdict.identity:
        is_welcome = verdict.kind in ("search_engine", "feed_reader", "service")
        return verdict.identity == "verified" or (is_welcome and verdict.is_declared)
    has_few_pages = verdict.distinct_pages <= FRAMED_PAGES
    return verdict.loaded_assets and verdict.kind == "disguised" and has_few_pages


def counts_against_groups(verdict: Verdict) -> bool:
    """A few pages that came by a link do not: warm caches and prefetch proxies look the same."""
    is_enough = verdict.is_sure or (verdict.final and not verdict.by_link)
    return is_enough and offence_of(verdict) in ("disguised", "scanner")


def offence_of(verdict: Verdict) -> str | None:
    """The kind under which its address may be listed."""
    if verdict.verdict != "robot":
        return None
    if verdict.listed == "deny":
        return "denied"
    if verdict.identity == "impostor":
        return "impostor"
    return None if verdict.is_declared else verdict.kind
