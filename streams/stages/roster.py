"""The roster: each client's standing, and who has earned a place on the blocklist."""

from zlib import crc32

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.census.notices import Notice
from footfall.models.exports.conduct import (
    LONGEST_AGENT,
    MEMORY_SECONDS,
    Entry,
    Repute,
    Scope,
    Standing,
    declared_entry,
    is_innocent,
    offence_of,
)
from footfall.models.exports.settings import ExportSettings
from footfall.models.traffic.signs import Signature
from footfall.streams.fading import Fading
from footfall.streams.store import Store

EntryKey = tuple[Scope, str]


class Roster:
    def __init__(self, store: Store, settings: ExportSettings) -> None:
        self._most, self._lasts = settings.most_clients, settings.hours * 3600
        self.clients = Fading[str, Standing](store, "roster.clients", str, Standing, _client_expiry)
        self._reputes = Fading[Signature, Repute](
            store, "roster.reputes", Signature, Repute, _repute_expiry
        )
        self.entries = Fading[EntryKey, Entry](
            store, "roster.entries", EntryKey, Entry, lambda _, entry: entry.until
        )

    def add(self, notice: Notice) -> None:
        if notice.final and notice.opinion.identity == "unverified" and notice.opinion.is_declared:
            return  # most sessions; its first request said all this
        client, agent, innocent = notice.client, notice.user_agent, is_innocent(notice)
        standing = self.clients.table[client] or Standing()
        is_new = not standing.time
        self._enter(standing.add(notice, self._lasts))
        if is_new:
            self.clients.add(client, standing)
        self._enter(declared_entry(notice))
        if innocent:
            self._withdraw(("address", client))
        elif not offence_of(notice):
            return
        self._weigh(("network", network_of(client)), "network", notice)
        if agent and len(agent.encode()) <= LONGEST_AGENT and notice.opinion.identity is None:
            self._weigh(("agent", agent), "agent", notice)

    def expire(self, now: int) -> None:
        for table in self.clients, self._reputes, self.entries:
            table.expire(now, self._most)

    def _weigh(self, signature: Signature, scope: Scope, notice: Notice) -> None:
        repute = self._reputes.table[signature] or Repute()
        is_new, address = not repute.time, crc32(notice.client.encode())
        self._enter(repute.add(signature, notice, address, self._lasts))
        if is_new:
            self._reputes.add(signature, repute)
        if repute.is_shared:
            self._withdraw((scope, signature[1]))

    def _enter(self, entry: Entry | None) -> None:
        if entry is None:
            return
        if self.entries.table.peek(key := (entry.scope, entry.value)):
            self.entries.table[key] = entry
        else:
            self.entries.add(key, entry)

    def _withdraw(self, key: EntryKey) -> None:
        if (entry := self.entries.table.peek(key)) and entry.until:
            self.entries.table[key] = replace(entry, until=0)


def _client_expiry(_: str, standing: Standing) -> int:
    return standing.time + MEMORY_SECONDS


def _repute_expiry(_: Signature, repute: Repute) -> int:
    """What people use is kept the longer, and so is the last to make room."""
    return max(repute.time + MEMORY_SECONDS, repute.spared_until)
