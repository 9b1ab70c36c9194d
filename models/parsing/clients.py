"""Finding the client behind trusted proxies, and replacing it by a keyed hash."""

from hashlib import blake2b

from footfall.models.addresses import HASHED, Networks, address_of, canonical_client, network_of
from footfall.models.prediction.profiles import Clusters
from footfall.models.settings import Section

# No real chain of proxies is longer.
MOST_HOPS = 16
# Addresses are few, so a key that can be guessed hides none of them.
SHORTEST_KEY = 16


class ProxySettings(Section, frozen=True):
    """The `proxies` settings."""

    trusted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Networks(self.trusted)


def peer_and_hops(client: str, forwarded: str) -> tuple[str, str]:
    """Give the address that connected, and those forwarded. A client may be a list of both.

    >>> peer_and_hops("192.0.2.7, 10.0.0.2", "-")
    ('10.0.0.2', '192.0.2.7')
    """
    hops, comma, peer = client.rpartition(",")
    return (peer.strip(), hops) if comma else (client, forwarded)


def client_behind(peer: str, forwarded: str, trusted: Networks) -> str:
    """Find the rightmost address that is not trusted. All to its left is the client's claim."""
    client = peer
    hops = forwarded.rsplit(",", MOST_HOPS)[-MOST_HOPS:]
    while hops and client in trusted and (hop := address_in(hops.pop().strip())):
        client = hop
    return client


def address_in(hop: str) -> str | None:
    """Give the address in a hop, without the port that some balancers add, or None."""
    if hop.startswith("["):
        hop = hop[1:].partition("]")[0]
    elif hop.count(":") == 1:
        hop = hop.partition(":")[0]
    client = canonical_client(hop)
    return client if client and address_of(client) else None


class PrivacySettings(Section, frozen=True):
    """The `privacy` settings."""

    key: str = ""

    def __post_init__(self) -> None:
        if 0 < len(self.key) < SHORTEST_KEY:
            raise ValueError(f"the key needs at least {SHORTEST_KEY} characters")

    @property
    def fingerprint(self) -> str:
        """What a state keeps, to know the key again."""
        return self.key and self.digest("key")

    def digest(self, text: str) -> str:
        key = blake2b(self.key.encode(errors="surrogateescape")).digest()
        return blake2b(text.encode(), digest_size=8, key=key).hexdigest()


def hashed(client: str, privacy: PrivacySettings, clusters: Clusters) -> str:
    """Give a client's pseudonym, `ADDRESS.NETWORK.CLUSTER.hashed`, which can still be grouped."""
    parts = f"client {client}", f"network {network_of(client)}", f"cluster {clusters.of(client)[1]}"
    return ".".join(map(privacy.digest, parts)) + HASHED
