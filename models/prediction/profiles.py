"""Profiles: whose sessions a visitor's rules come from. Each group of sessions is a *cluster*."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Annotated, Literal

from msgspec import Meta, field

from footfall.models.addresses import HASHED, address_of
from footfall.models.settings import Positive, Section

Profile = Literal["global", "clustered", "personal"]

# A visitor with more sessions than this is frequent, and has rules of its own.
OCCASIONAL_SESSIONS = 2

# A cluster is named by its profile and, within that, by who is in it.
Cluster = tuple[Profile, str]
EVERYBODY: Cluster = ("global", "")
OCCASIONAL: Cluster = ("personal", "occasional")


class ClusterSettings(Section, frozen=True):
    """The `rules.clusters` settings."""

    ipv4_prefix: Annotated[int, Meta(ge=0, le=32)] = 16
    ipv6_prefix: Annotated[int, Meta(ge=0, le=128)] = 32
    host_labels: Positive = 2
    groups: dict[str, list[str]] = field(default_factory=dict)  # networks and suffixes by name

    def __post_init__(self) -> None:
        Clusters(self)  # raises ValueError for a bad network


class Clusters:
    """Assigns clients to clusters: the first named group that fits, else by prefix or suffix."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        members = [(each, name) for name, group in settings.groups.items() for each in group]
        self._suffixes = [(each.lower(), name) for each, name in members if each.startswith(".")]
        self._networks = [(ip_network(each), name) for each, name in members if each[:1] != "."]
        self.of = lru_cache(1 << 14)(self._of)

    def _of(self, client: str) -> Cluster:
        if client.endswith(HASHED):
            return "clustered", client.split(".", 2)[-1]
        address, settings = address_of(client), self._settings
        if address is None:
            host = client.lower()
            named = (name for suffix, name in self._suffixes if f".{host}".endswith(suffix))
            unnamed = ".".join(host.split(".")[-settings.host_labels :])
        else:
            bits = settings.ipv4_prefix if address.version == 4 else settings.ipv6_prefix
            rest = address.max_prefixlen - bits
            named = (name for network, name in self._networks if address in network)
            unnamed = _prefix(address.version, int(address) >> rest << rest, bits)
        return "clustered", next(named, unnamed)


@lru_cache(1 << 12)
def _prefix(version: int, start: int, bits: int) -> str:
    return f"{IPv4Address(start) if version == 4 else IPv6Address(start)}/{bits}"
