"""When an address, a network or a user agent has earned a place on the blocklist.

A verdict may be wrong now and then; an entry turns people away. So an entry needs more evidence
than a verdict, and any sign of a person behind it takes it off the list.
"""

from typing import Literal

from msgspec import Struct, field

from footfall.models.census.notices import Notice, Opinion
from footfall.models.clock import DAY
from footfall.models.robots.rulings import FRAMED_PAGES
from footfall.models.traffic.crowds import Crowd
from footfall.models.traffic.signs import Signature, campaign_name

# What is known of an address lasts this long, and of a network or an agent twice as long.
STANDING_SECONDS = 7 * DAY
# A crawler that says what it is needs no fresh evidence, and some come only once a month.
DECLARED_SECONDS = 35 * DAY

# One page may have had its assets over the other IP version. These many, or sessions, did not.
BARE_PAGES = 4
STRIKES = 3
# Robots' addresses that it takes to list their network, and their user agent.
NETWORK_ADDRESSES = 12
AGENT_ADDRESSES = 200
# Some robots of a campaign load a page's assets. Where more do, the agent has people.
SHOWN_SHARE = 0.005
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


class Standing(Struct, array_like=True, gc=False):
    """Of one address."""

    time: int = 0
    opinion: Opinion = field(default_factory=Opinion)  # the last that was not undecided, if any
    user_agent: str | None = None
    strikes: int = 0
    spared_until: int = 0

    def add(self, notice: Notice, lasts: int) -> BlockEntry | None:
        """Gives the entry that this notice earns it."""
        self.time, opinion = max(self.time, notice.time), notice.opinion
        if opinion.verdict != "undecided" or self.opinion.verdict == "undecided":
            self.opinion, self.user_agent = opinion, notice.user_agent
        if is_innocent(notice):
            self.spared_until = self.time + STANDING_SECONDS
        if (kind := offence_of(notice)) == "denied":
            self.spared_until = 0
        if kind is None or not opinion.is_sure or self.spared_until > self.time:
            return None
        self.strikes += notice.final
        is_plain = kind in ("scanner", "impostor", "denied", "image_harvester")
        if is_plain or notice.pages >= BARE_PAGES or self.strikes >= STRIKES:
            return BlockEntry(
                "address", notice.client, kind, opinion.actor or "", self.time + lasts
            )
        return None


class Repute(Struct, array_like=True, gc=False):
    """Of a network, or of a user agent that names no crawler."""

    time: int = 0
    robots: float = 0  # sessions, halved every STANDING_SECONDS
    shown: float = 0
    addresses: Crowd = field(default_factory=Crowd)  # of the robots
    spared_until: int = 0

    def add(
        self, signature: Signature, notice: Notice, address: int, lasts: int
    ) -> BlockEntry | None:
        """`address` is a checksum of the client."""
        (facet, value), time = signature, max(self.time, notice.time)
        if time // DAY != self.time // DAY:
            left = 0.5 ** ((time // DAY - self.time // DAY) * DAY / STANDING_SECONDS)
            self.robots, self.shown = self.robots * left, self.shown * left
            self.addresses.forget(time - STANDING_SECONDS)
        self.time = time
        if is_innocent(notice):
            # A swarm spreads one page's assets over its addresses, so those alone show no person.
            self.shown += notice.final and notice.pages > 0
            if facet == "network" or notice.browsed or not notice.rendered:
                self.spared_until = time + 2 * STANDING_SECONDS
        elif offence_of(notice) in ("disguised", "scanner"):
            self.robots += notice.final
            self.addresses.add(address, time)
            least = NETWORK_ADDRESSES if facet == "network" else AGENT_ADDRESSES
            if self.addresses.size >= least and not self.is_shared:
                scope: Scope = "network" if facet == "network" else "agent"
                return BlockEntry(scope, value, "disguised", campaign_name(signature), time + lasts)
        return None

    @property
    def is_shared(self) -> bool:
        return self.spared_until > self.time or self.shown > SHOWN_SHARE * self.robots


def declared_entry(notice: Notice) -> BlockEntry | None:
    """For the user's policy to decide on."""
    opinion, agent = notice.opinion, notice.user_agent or ""
    if opinion.verdict == "robot" and opinion.is_declared and len(agent.encode()) <= LONGEST_AGENT:
        until = notice.time + DECLARED_SECONDS
        return BlockEntry("agent", agent, opinion.kind or "other", opinion.actor or "", until)
    return None


def agent_at_stake(notice: Notice) -> str | None:
    """Its user agent, if that names no crawler and the notice speaks for it or against it."""
    agent = notice.user_agent
    if not agent or notice.opinion.identity or len(agent.encode()) > LONGEST_AGENT:
        return None
    return agent if offence_of(notice) or is_innocent(notice) else None


def is_innocent(notice: Notice) -> bool:
    """A browser that shows its few pages gets the benefit of the doubt, whatever its verdict."""
    opinion = notice.opinion
    is_doubtful = offence_of(notice) == "disguised" and notice.distinct_pages < FRAMED_PAGES
    return notice.listed != "deny" and (
        opinion.verdict == "human"
        or (notice.rendered and (opinion.verdict != "robot" or is_doubtful))
        or opinion.kind in ("mail_proxy", "sync_client")
        or opinion.identity == "verified"
        or (opinion.is_declared and opinion.kind in ("search_engine", "feed_reader"))
    )


def offence_of(notice: Notice) -> str | None:
    """The kind under which its address may be listed."""
    opinion = notice.opinion
    if opinion.verdict != "robot":
        return None
    if notice.listed == "deny":
        return "denied"
    if opinion.identity == "impostor":
        return "impostor"
    return None if opinion.is_declared else opinion.kind
