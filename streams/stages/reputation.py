"""Each client's reputation, and who has earned a place on the blocklist."""

from zlib import crc32

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.robots.policy import ExportSettings
from footfall.models.robots.reputation import (
    REPUTATION_SECONDS,
    AddressReputation,
    BlockEntry,
    GroupReputation,
    Scope,
    counts_against_groups,
    declared_entry,
    is_innocent,
)
from footfall.models.robots.verdict import Verdict
from footfall.models.time import HOUR
from footfall.models.traffic.campaigns import GroupKey
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import TtlTable

EntryKey = tuple[Scope, str]


class Reputations:
    def __init__(self, store: Store, settings: ExportSettings) -> None:
        self._most, self._lasts = settings.most_clients, settings.hours * HOUR
        self.clients = TtlTable[str, AddressReputation](
            store, "roster.clients", str, AddressReputation, _client_expiry, version=2
        )
        self._groups = TtlTable[GroupKey, GroupReputation](
            store, "roster.reputes", GroupKey, GroupReputation, _group_expiry
        )
        self.entries = TtlTable[EntryKey, BlockEntry](
            store, "roster.entries", EntryKey, BlockEntry, lambda _, entry: entry.until
        )

    def add(self, verdict: Verdict) -> None:
        """Update the reputation of the session's address and of its network."""
        if verdict.final and verdict.identity == "unverified" and verdict.is_declared:
            return  # most sessions; its first request said all this
        innocent = is_innocent(verdict)
        if innocent or not verdict.is_repeat:
            self._add_address(verdict, innocent)
        # A swarm seldom uses a network twice, so its first robot is not worth an entry.
        is_crowd = verdict.has_neighbours or verdict.is_sure
        if innocent or (is_crowd and counts_against_groups(verdict)):
            self._weigh(("network", network_of(verdict.client)), "network", verdict)

    def add_agent(self, agent: str, verdict: Verdict) -> None:
        self._weigh(("agent", agent), "agent", verdict)

    def expire(self, now: int) -> None:
        for table in self.clients, self._groups, self.entries:
            table.expire(now, self._most)

    def _add_address(self, verdict: Verdict, innocent: bool) -> None:
        reputation = self.clients.table[verdict.client] or AddressReputation()
        is_new, is_retracted = not reputation.time, reputation.is_retracted_by(verdict)
        self._enter(reputation.add(verdict, self._lasts))
        if is_new:
            self.clients.add(verdict.client, reputation)
        self._enter(declared_entry(verdict))
        if innocent or is_retracted:
            self._withdraw(("address", verdict.client))

    def _weigh(self, group: GroupKey, scope: Scope, verdict: Verdict) -> None:
        reputation = self._groups.table[group] or GroupReputation()
        is_new, address = not reputation.time, crc32(verdict.client.encode())
        self._enter(reputation.add(group, verdict, address, self._lasts))
        if is_new:
            self._groups.add(group, reputation)
        if reputation.is_shared:
            self._withdraw((scope, group[1]))

    def _enter(self, entry: BlockEntry | None) -> None:
        if entry is None:
            return
        if self.entries.table.peek(key := (entry.scope, entry.value)):
            self.entries.table[key] = entry
        else:
            self.entries.add(key, entry)

    def _withdraw(self, key: EntryKey) -> None:
        if (entry := self.entries.table.peek(key)) and entry.until:
            self.entries.table[key] = replace(entry, until=0)


def _client_expiry(_: str, reputation: AddressReputation) -> int:
    return reputation.time + REPUTATION_SECONDS


def _group_expiry(_: GroupKey, reputation: GroupReputation) -> int:
    """What people use is kept the longer, and so is the last to make room."""
    return max(reputation.time + REPUTATION_SECONDS, reputation.spared_until)
