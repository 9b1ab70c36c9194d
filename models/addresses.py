"""Clients (addresses and host names), the networks they belong to, and who owns those."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# Ends the name of a client that was replaced by hashes.
HASHED = ".hashed"

# Names that stand for several networks. Cloudflare's are those it lists at cloudflare.com/ips.
NAMED = {
    "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 "
    "::1 fc00::/7 fe80::/10",
    "cloudflare": "103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 "
    "108.162.192.0/18 131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 "
    "188.114.96.0/20 190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 2400:cb00::/32 "
    "2405:8100::/32 2405:b500::/32 2606:4700::/32 2803:f800::/32 2a06:98c0::/29 2c0f:f248::/32",
}

# The registries' longest names are about half of this.
LONGEST_OWNER = 200

_HOSTING = tomllib.loads(files(__package__).joinpath("hosting.toml").read_text("utf-8"))

_NAME = re.compile(r"[\w.-]{1,253}|unix:", re.ASCII)


@lru_cache(1 << 12)
def address_of(client: str) -> IPv4Address | IPv6Address | None:
    """Parse a client's address. A host name gives None."""
    try:
        return ip_address(client)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    """Tell whether an address or a host name is this machine's loopback."""
    address = address_of(name)
    return address.is_loopback if address else name.lower() == "localhost"


def canonical_client(text: str) -> str | None:
    """Give a client's one spelling, or None if the text is neither address nor host name.

    >>> canonical_client("::ffff:192.0.2.1"), canonical_client("2001:DB8:0::1")
    ('192.0.2.1', '2001:db8::1')
    """
    if _NAME.fullmatch(text):
        return text
    address = address_of(text)
    return str(address.ipv4_mapped or address) if isinstance(address, IPv6Address) else None


@lru_cache(1 << 15)
def network_of(client: str) -> str:
    """Give the /24 or /64 around an address: what one household or one host can roam in.

    >>> network_of("192.0.2.7"), network_of("2001:db8::1"), network_of("pc.example.net")
    ('192.0.2.0/24', '2001:db8::/64', 'pc.example.net')
    """
    if client.endswith(HASHED):
        return client.partition(".")[2]
    head, _, last = client.rpartition(".")
    if last.isdigit() and ":" not in client:
        return f"{head}.0/24"
    address = address_of(client) if ":" in client else None
    return f"{IPv6Address(int(address) >> 64 << 64)}/64" if address else client


class Networks:
    """A set of networks. A look-up costs one step for each length of prefix."""

    def __init__(self, names: Iterable[str]) -> None:
        self._prefixes: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._has_sockets = False
        for name in names:
            self._has_sockets |= name == "private"
            for each in NAMED.get(name, name).split():
                network = ip_network(each, strict=False)
                rest = network.max_prefixlen - network.prefixlen
                self._prefixes[network.version, rest].add(int(network.network_address) >> rest)

    def __bool__(self) -> bool:
        return bool(self._prefixes)

    def __contains__(self, client: str) -> bool:
        if not self._prefixes or (address := address_of(client)) is None:
            return self._has_sockets and client == "unix:"
        return any(
            version == address.version and int(address) >> rest in prefixes
            for (version, rest), prefixes in self._prefixes.items()
        )


def owner_name(number: int, organisation: str) -> str:
    """Name the owner of an autonomous system, such as `AS64496 Example Networks`."""
    return f"AS{number} {organisation}"[:LONGEST_OWNER].strip()


def organisation_of(owner: str) -> str:
    """Name an owner without its number, since a large one has several."""
    return owner.partition(" ")[2] or owner


@lru_cache(1 << 14)
def is_hosting(owner: str) -> bool:
    """Tell whether an owner is known to host servers.

    >>> is_hosting("AS64496 Example Hosting"), is_hosting("AS64497 Example Telecom")
    (True, False)
    """
    number, _, name = owner.lower().partition(" ")
    if any(number == f"as{listed}" for listed in _HOSTING["numbers"]):
        return True
    has_word = any(word in name for word in _HOSTING["words"])
    return has_word and not any(word in name for word in _HOSTING["exceptions"])
