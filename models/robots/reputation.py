"""When an address or a crawler's user agent has earned a place on the blocklist.

A verdict may be wrong now and then; an entry turns people away. So an entry needs more evidence
than a verdict, and any trace of a person behind it takes it off the list.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from footfall.models.robots.cases import EARLY_PAGES
from footfall.models.robots.features import FRAMED_PAGES
from footfall.models.robots.verdict import Verdict
from footfall.models.time import DAY, HOUR

# What is known of an address lasts this long.
REPUTATION_SECONDS = 7 * DAY
# A crawler that says what it is needs no fresh evidence, and some come only once a month.
DECLARED_SECONDS = 35 * DAY
# A mere suspect is challenged for this long after its last verdict.
SUSPECT_SECONDS = HOUR
# An nginx directive has to fit in 4 kB, escapes included.
LONGEST_AGENT = 500  # bytes

# What is listed. A BlockEntry has one of the first three.
Target = Literal["address", "network", "agent", "scope", "decision"]


class BlockEntry(Struct, array_like=True, frozen=True, gc=False):
    """An address, network or user agent that has earned a place on the blocklist."""

    scope: Target
    value: str
    kind: str
    actor: str
    until: int
    is_suspect: bool = False  # the evidence is enough for a challenge and no more

    @property
    def is_declared(self) -> bool:
        """Whether it is a crawler's own user agent, and not a campaign's."""
        return self.scope == "agent" and self.kind != "disguised"

    @property
    def may_be_a_person(self) -> bool:
        """Whether people may share it, as they do the campaigns' entries in an older state."""
        return self.is_suspect or not (self.scope == "address" or self.is_declared)


class RecentReader(Struct, array_like=True, gc=False):
    """A visitor that has loaded a page's assets lately, and so is no newcomer."""

    client: str
    user_agent: str
    since: int
    until: int = 0


class AddressReputation(Struct, array_like=True, gc=False):
    """What one address has done lately."""

    time: int = 0
    verdict: Verdict = field(default_factory=Verdict)  # the last that was not undecided, if any
    spared_until: int = 0
    spared_by: str = ""  # the session that cleared it, if only one did

    def is_retracted_by(self, verdict: Verdict) -> bool:
        """Whether this revises the verdict that listed it."""
        last = self.verdict
        return last.session == verdict.session and _severity(verdict) < _severity(last)

    def add(self, verdict: Verdict, lasts: int) -> BlockEntry | None:
        """Record a verdict, and give the entry that it earns."""
        self.time = max(self.time, verdict.time)
        is_revision = verdict.session == self.verdict.session
        if verdict.verdict != "undecided" or self.verdict.verdict == "undecided" or is_revision:
            self.verdict = replace(verdict, features=b"")
        if is_innocent(verdict):
            is_only = self.spared_until <= self.time or self.spared_by == verdict.session
            self.spared_by = verdict.session if is_only else ""
            self.spared_until = self.time + REPUTATION_SECONDS
            return None
        if (kind := _offence(verdict)) is None or not _severity(verdict):
            return None
        if verdict.is_sure and (kind == "denied" or self.spared_by == verdict.session):
            self.spared_until = 0
        if self.spared_until > self.time:
            return None
        until, actor = self.time + (lasts if verdict.is_sure else SUSPECT_SECONDS), verdict.actor
        return BlockEntry("address", verdict.client, kind, actor or "", until, not verdict.is_sure)


def declared_entry(verdict: Verdict) -> BlockEntry | None:
    """Give a declared crawler's entry. The user's policy decides what becomes of it."""
    agent = verdict.user_agent or ""
    if verdict.verdict == "robot" and verdict.is_declared and len(agent.encode()) <= LONGEST_AGENT:
        until = verdict.time + DECLARED_SECONDS
        return BlockEntry("agent", agent, verdict.kind or "other", verdict.actor or "", until)
    return None


def is_innocent(verdict: Verdict) -> bool:
    """Tell whether a verdict clears its address. A browser that loads its few pages does."""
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


def _severity(verdict: Verdict) -> int:
    """Give 2 for a verdict that can block its address, 1 if it is enough for a challenge, or 0."""
    if verdict.verdict != "robot":
        return 0
    is_scraping = verdict.kind == "disguised" and verdict.distinct_pages >= EARLY_PAGES
    return 2 if verdict.is_sure else int(is_scraping)


def _offence(verdict: Verdict) -> str | None:
    """Give the kind under which its address may be listed."""
    if verdict.verdict != "robot":
        return None
    if verdict.listed == "deny":
        return "denied"
    if verdict.identity == "impostor":
        return "impostor"
    return None if verdict.is_declared else verdict.kind
