"""Erasing a client: naming it without spelling its address, and recognising its entries."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from zlib import crc32

from msgspec import Struct, structs

from footfall.models.addresses import HASHED, canonical_client, network_of
from footfall.models.parsing.clients import PrivacySettings

# Takes the place of a host name where it stood for a network, so that the sums around it stay.
FORGOTTEN = "forgotten"
# A visitor's key, which starts the ids of its sessions.
VISITOR = re.compile(r"[0-9a-f]{16}")

_WORD = re.compile(r"[\w.:-]+", re.ASCII)
_NETWORK_FIELDS = "network", "last_voter", "last_reader"


class Erasure(Struct, frozen=True):
    """A request to forget one client."""

    time: int  # by the real clock
    names: frozenset[str] = frozenset()  # digests: the client's, and of groups that only it is in
    checksum: int = -1  # of the client, as samples of addresses store it
    visitors: frozenset[str] = frozenset()  # the keys of its visitors, as far as known
    key: str | None = None  # the privacy key's fingerprint, unless a pseudonym was given


def erasure_of(client: str, recorded: str, privacy: PrivacySettings, time: int) -> Erasure:
    """Make an erasure. `client` is as the operator gave it, and `recorded` as in the records."""
    names = [recorded]
    if recorded != client:
        own = [f"cluster {client.lower()}{bits}" for bits in ("", "/32", "/128")]
        if network_of(client) == client:
            own += [f"{part} {client.lower()}" for part in ("client", "network")]
            own += [f"network {client}"]
        names += [privacy.digest(text) + HASHED for text in own]
    key = None if client.endswith(HASHED) else privacy.fingerprint
    return Erasure(time, frozenset(map(digest_of, names)), crc32(recorded.encode()), key=key)


@lru_cache(1 << 15)
def digest_of(name: str) -> str:
    """Give the digest of a client, a network or a cluster.

    A pseudonym goes by its first part, since its last changes with `rules.clusters`.

    >>> digest_of("PC.example.net") == digest_of("pc.example.net")
    True
    >>> [digest_of("192.0.2.1") == digest_of(name) for name in ("192.0.2.1/32", "192.0.2.10")]
    [True, False]
    """
    own = name.partition(".")[0] if name.endswith(HASHED) else name.lower()
    own = own.removesuffix("/128" if ":" in own else "/32")
    return blake2b(own.encode(), digest_size=16).hexdigest()


class Trace:
    """Recognises one client's entries, learns its visitors' keys, and counts what is erased."""

    def __init__(self, erasure: Erasure) -> None:
        self.erasure, self.visitors = erasure, set(erasure.visitors)
        self.checksums, self.erased = {erasure.checksum}, Counter[str]()

    def is_named(self, name: str) -> bool:
        if is_named := digest_of(name) in self.erasure.names:
            self.checksums.add(crc32(name.encode()))  # the state may spell it in another way
        return is_named

    def is_quoted(self, line: str) -> bool:
        """Tell whether a log line has the client, in any spelling, with or without a port."""
        words = (part for word in _WORD.findall(line) for part in (word, *word.rsplit(":", 1)))
        return any(self.is_named(canonical_client(word) or "") for word in words)

    def learn(self, ids: Iterable[str]) -> None:
        """Note the visitors of some of its sessions."""
        self.visitors.update(found[0] for id in ids if (found := VISITOR.match(id)))

    def count(self, what: str, number: int = 1) -> None:
        if number:
            self.erased[what] += number

    def unnamed(self, value: Any) -> Any:
        """Copy a summary of traffic without the client's name. A host name is its own network.

        In a plain tuple, a network is always the second part.
        """
        if isinstance(value, Struct):
            return type(value)(**self._fields(structs.asdict(value)))
        if isinstance(value, list):
            return list(map(self.unnamed, value))
        if isinstance(value, dict):
            return {k: self.unnamed(v) for k, v in value.items() if self.unnamed(k) == k}
        if not isinstance(value, tuple):
            return value
        if hasattr(value, "_asdict"):
            return type(value)(**self._fields(value._asdict()))
        return tuple(
            self._network(part) if place == 1 and isinstance(part, str) else self.unnamed(part)
            for place, part in enumerate(value)
        )

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        named = _NETWORK_FIELDS + ("name",) * (fields.get("kind") == "network")
        new: dict[str, Any] = {
            k: self._network(v) if k in named else self.unnamed(v) for k, v in fields.items()
        }
        if isinstance(networks := new.get("networks"), dict):
            new["networks"] = {self._network(name): load for name, load in networks.items()}
        elif networks:
            new["networks"] = [structs.replace(c, name=self._network(c.name)) for c in networks]
        return new

    def _network(self, name: str) -> str:
        return FORGOTTEN if self.is_named(name) else name
