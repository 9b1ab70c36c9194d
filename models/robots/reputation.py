"""When an address, a network or a user agent has earned a place on the blocklist.

A verdict may be wrong now and then; an entry turns people away. So an entry needs more evidence
than a verdict, and any sign of a person behind it takes it off the list.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from footfall.models.robots.rules import FRAMED_PAGES
from footfall.models.robots.verdict import Verdict
from footfall.models.time import DAY, decay
from footfall.models.traffic.campaigns import GroupKey, campaign_name
from footfall.models.traffic.distinct import DistinctCounter

# What is known of an address lasts this long, and of a network or an agent twice as long.
REPUTATION_SECONDS = 7 * DAY
# A crawler that says what it is needs no fresh evidence, and some come only once a month.
DECLARED_SECONDS = 35 * DAY

# One page may have had its assets over the other IP version. These many, or sessions, did not.
BARE_PAGES = 4
STRIKES = 3
# Robots' addresses that it takes to list their network, and their user agent.
NETWORK_ADDRESSES = 12
AGENT_ADDRESSES = 200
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
    strikes: int = 0
    spared_until: int = 0

    def add(self, verdict: Verdict, lasts: int) -> BlockEntry | None:
        """Gives the entry that this verdict earns it."""
        self.time = max(self.time, verdict.time)
        if verdict.verdict != "undecided" or self.verdict.verdict == "undecided":
            self.verdict = replace(verdict, features=b"")
        if is_innocent(verdict):
            self.spared_until = self.time + REPUTATION_SECONDS
        if (kind := offence_of(verdict)) == "denied":
            self.spared_until = 0
        if kind is None or not verdict.is_sure or self.spared_until > self.time:
            return None
        self.strikes += verdict.final
        is_plain = kind in ("scanner", "impostor", "denied", "image_harvester")
        if is_plain or verdict.pages >= BARE_PAGES or self.strikes >= STRIKES:
            return BlockEntry(
                "address", verdict.client, kind, verdict.actor or "", self.time + lasts
            )
        return None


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
        elif offence_of(verdict) in ("disguised", "scanner"):
            self.robots += verdict.final
            self.addresses.add(address, time)
            least = NETWORK_ADDRESSES if facet == "network" else AGENT_ADDRESSES
            if self.addresses.size >= least and not self.is_shared:
                scope: Scope = "network" if facet == "network" else "agent"
                return BlockEntry(scope, value, "disguised", campaign_name(group), time + lasts)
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
    return agent if offence_of(verdict) or is_innocent(verdict) else None


def is_innocent(verdict: Verdict) -> bool:
    """A browser that shows its few pages gets the benefit of the doubt, whatever its verdict."""
    is_doubtful = offence_of(verdict) == "disguised" and verdict.distinct_pages < FRAMED_PAGES
    return verdict.listed != "deny" and (
        verdict.verdict == "human"
        or (verdict.loaded_assets and (verdict.verdict != "robot" or is_doubtful))
        or verdict.kind in ("mail_proxy", "sync_client")
        or verdict.identity == "verified"
        or (verdict.is_declared and verdict.kind in ("search_engine", "feed_reader"))
    )


def offence_of(verdict: Verdict) -> str | None:
    """The kind under which its address may be listed."""
    if verdict.verdict != "robot":
        return None
    if verdict.listed == "deny":
        return "denied"
    if verdict.identity == "impostor":
        return "impostor"
    return None if verdict.is_declared else verdict.kind
