"""The roster: each client's standing, and who has earned a place on the blocklist."""

from zlib import crc32

from msgspec.structs import replace

from footfall.models.addresses import network_of
from footfall.models.census.notices import Notice
from footfall.models.clock import HOUR
from footfall.models.exports.conduct import (
    STANDING_SECONDS,
    BlockEntry,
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
        self._most, self._lasts = settings.most_clients, settings.hours * HOUR
        self.clients = Fading[str, Standing](store, "roster.clients", str, Standing, _client_expiry)
        self._reputes = Fading[Signature, Repute](
            store, "roster.reputes", Signature, Repute, _repute_expiry
        )
        self.entries = Fading[EntryKey, BlockEntry](
            store, "roster.entries", EntryKey, BlockEntry, lambda _, entry: entry.until
        )

    def add(self, notice: Notice) -> None:
        """For its address and its network."""
        if notice.final and notice.opinion.identity == "unverified" and notice.opinion.is_declared:
            return  # most sessions; its first request said all this
        client, innocent = notice.client, is_innocent(notice)
        standing = self.clients.table[client] or Standing()
        is_new = not standing.time
        self._enter(standing.add(notice, self._lasts))
        if is_new:
            self.clients.add(client, standing)
        self._enter(declared_entry(notice))
        if innocent:
            self._withdraw(("address", client))
        if innocent or offence_of(notice):
            self._weigh(("network", network_of(client)), "network", notice)

    def add_agent(self, agent: str, notice: Notice) -> None:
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


def _client_expiry(_: str, standing: Standing) -> int:
    return standing.time + STANDING_SECONDS


def _repute_expiry(_: Signature, repute: Repute) -> int:
    """What people use is kept the longer, and so is the last to make room."""
    return max(repute.time + STANDING_SECONDS, repute.spared_until)
