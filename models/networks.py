"""Sets of networks."""

from collections import defaultdict
from collections.abc import Iterable
from ipaddress import ip_network

from footfall.models.addresses import address_of

# Names that stand for several networks. Cloudflare's are those it lists at cloudflare.com/ips.
NAMED = {
    "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 "
    "::1 fc00::/7 fe80::/10",
    "cloudflare": "103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 "
    "108.162.192.0/18 131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 "
    "188.114.96.0/20 190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 2400:cb00::/32 "
    "2405:8100::/32 2405:b500::/32 2606:4700::/32 2803:f800::/32 2a06:98c0::/29 2c0f:f248::/32",
}


class Networks:
    """A look-up costs one step for each length of prefix, however many networks there are.

    >>> "10.1.2.3" in Networks(["private"]), "192.0.2.1" in Networks(["192.0.2.128/25"])
    (True, False)
    """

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
