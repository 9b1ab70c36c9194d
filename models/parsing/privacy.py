"""Replacing clients by keyed hashes."""

from hashlib import blake2b

from footfall.models.addresses import HASHED, network_of
from footfall.models.prediction.profiles import Clusters
from footfall.models.sections import Section

# Addresses are few, so a key that can be guessed hides none of them.
SHORTEST_KEY = 16


class PrivacySettings(Section, frozen=True):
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
    """`ADDRESS.NETWORK.CLUSTER.hashed`, so that all that groups clients still works."""
    parts = f"client {client}", f"network {network_of(client)}", f"cluster {clusters.of(client)[1]}"
    return ".".join(map(privacy.digest, parts)) + HASHED
