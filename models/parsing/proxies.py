"""Proxies: finding the client behind them, and noticing when nobody has named them."""

from collections.abc import Sequence

from footfall.models.addresses import canonical_client
from footfall.models.networks import Networks
from footfall.models.parsing.entries import Entry
from footfall.models.sections import Section

# A sign of a proxy counts when it is on this share of at least this many lines.
SIGN_SHARE = 0.5
SIGN_LINES = 100
# Scanners go around a CDN, and nothing else comes from its networks, so less is enough.
CDN_SHARE = 0.2

# No real chain of proxies is longer.
MOST_HOPS = 16


class ProxySettings(Section, frozen=True):
    trusted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Networks(self.trusted)


def client_behind(peer: str, forwarded: str, trusted: Networks) -> str:
    """The rightmost address that is not trusted. All to its left is the client's own claim.

    >>> client_behind("10.0.0.1", "1.1.1.1, 192.0.2.7:443, 10.0.0.2", Networks(["private"]))
    '192.0.2.7'
    """
    client = peer
    hops = forwarded.rsplit(",", MOST_HOPS)[-MOST_HOPS:]
    while hops and client in trusted and (hop := address_in(hops.pop().strip())):
        client = hop
    return client


def address_in(hop: str) -> str | None:
    """Some balancers and servers add the port."""
    if hop.startswith("["):
        hop = hop[1:].partition("]")[0]
    elif hop.count(":") == 1:
        hop = hop.partition(":")[0]
    client = canonical_client(hop)
    return client if client and client in _ANYWHERE else None


_ANYWHERE = Networks(["0.0.0.0/0", "::/0"])


def proxy_advice(entries: Sequence[Entry], trusted: Networks) -> str | None:
    """What to set, if the clients of these lines look like a proxy's."""
    if len(entries) < SIGN_LINES:
        return None
    enough = SIGN_SHARE * len(entries)
    clients = [
        client_behind(canonical_client(e.client) or "", e.forwarded, trusted) for e in entries
    ]
    forwarding = [
        client
        for client, entry in zip(clients, entries, strict=True)
        if client == entry.client and entry.forwarded not in ("", "-", client)
    ]
    labels = ("cloudflare", "Cloudflare's", CDN_SHARE), ("private", "private", SIGN_SHARE)
    for name, owner, share in labels:
        networks = Networks([name])
        if (found := sum(client in networks for client in clients)) >= share * len(entries):
            setting = f'set proxies.trusted = ["{name}"]'
            if len(forwarding) < found / 2:
                setting = f'add "$http_x_forwarded_for" to the log_format and {setting}'
            return (
                f"many client addresses are {owner}. If they are a proxy's, visitors are mixed up "
                f"and verdicts are unsound: {setting}, or use nginx's real_ip module"
            )
    if len(forwarding) >= enough:
        return (
            "most requests carry X-Forwarded-For from clients that are not trusted, so the clients "
            "look like a proxy's: list its networks in proxies.trusted"
        )
    return None
