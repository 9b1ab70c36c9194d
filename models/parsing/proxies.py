"""Proxies: finding the client behind them, and noticing when nobody has named them."""

from collections.abc import Sequence

from footfall.models.addresses import canonical_client
from footfall.models.networks import Networks
from footfall.models.parsing.entries import Entry
from footfall.models.sections import Section

# A sign of a proxy counts when it is on this share of the lines,
SIGN_SHARE = 0.5
# and there are this many lines, or it is on those of this many visitors.
SIGN_LINES, SIGN_VISITORS = 100, 8
# Scanners go around a CDN, and nothing else comes from its networks, so less is enough.
CDN_SHARE = 0.2

# No real chain of proxies is longer.
MOST_HOPS = 16


class ProxySettings(Section, frozen=True):
    trusted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Networks(self.trusted)


def peer_and_hops(client: str, forwarded: str) -> tuple[str, str]:
    """Where a list of addresses stands for the client, its last is the one that connected.

    >>> peer_and_hops("192.0.2.7, 10.0.0.2", "-")
    ('10.0.0.2', '192.0.2.7')
    """
    hops, comma, peer = client.rpartition(",")
    return (peer.strip(), hops) if comma else (client, forwarded)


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


def proxy_advice(
    entries: Sequence[Entry], trusted: Networks, *, is_early: bool = False
) -> str | None:
    """What to set, if the clients of these lines look like a proxy's.

    While it `is_early`, only a CDN is known by the lines of a few visitors: those from a private
    address may be a health check's, and those that are forwarded may be one office's.
    """

    def is_sign(found: list[Entry], share: float, *, is_cdn: bool = False) -> bool:
        visitors = {(each.client, each.forwarded, each.user_agent) for each in found}
        is_long = len(entries) >= SIGN_LINES and (is_cdn or not is_early)
        return len(found) >= share * len(entries) and (is_long or len(visitors) >= SIGN_VISITORS)

    clients, forwarding = [], []
    for entry in entries:
        peer, hops = peer_and_hops(entry.client, entry.forwarded)
        clients.append(
            (client := client_behind(canonical_client(peer) or "", hops, trusted), entry)
        )
        if client == peer and hops not in ("", "-", client):
            forwarding.append(entry)
    labels = ("cloudflare", "Cloudflare's", CDN_SHARE), ("private", "private", SIGN_SHARE)
    for name, owner, share in labels:
        networks = Networks([name])
        inside = {client for client in dict(clients) if client in networks}
        found = [entry for client, entry in clients if client in inside]
        if is_sign(found, share, is_cdn=name != "private"):
            setting = f'set proxies.trusted = ["{name}"]'
            if len(forwarding) < len(found) / 2:
                setting = f'add "$http_x_forwarded_for" to the log_format and {setting}'
            return (
                f"many client addresses are {owner}. If they are a proxy's, visitors are mixed up "
                f"and verdicts are unsound: {setting}, or use nginx's real_ip module"
            )
    if is_sign(forwarding, SIGN_SHARE):
        return (
            "most requests carry X-Forwarded-For from clients that are not trusted, so the clients "
            "look like a proxy's: list its networks in proxies.trusted"
        )
    return None
