"""Clients: IPv4 and IPv6 addresses and host names, and the networks they belong to."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

# Ends the name of a client that was replaced by hashes.
HASHED = ".hashed"

_NAME = re.compile(r"[\w.-]{1,253}|unix:", re.ASCII)


@lru_cache(1 << 12)
def address_of(client: str) -> IPv4Address | IPv6Address | None:
    """None for a host name."""
    try:
        return ip_address(client)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = address_of(name)
    return address.is_loopback if address else name.lower() == "localhost"


def canonical_client(text: str) -> str | None:
    """One spelling for each client, or None if the text is neither address nor host name.

    >>> canonical_client("::ffff:192.0.2.1"), canonical_client("2001:DB8:0::1")
    ('192.0.2.1', '2001:db8::1')
    """
    if _NAME.fullmatch(text):
        return text
    address = address_of(text)
    return str(address.ipv4_mapped or address) if isinstance(address, IPv6Address) else None


@lru_cache(1 << 15)
def network_of(client: str) -> str:
    """The /24 or /64 around an address: what one household or one host can roam in.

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
