"""The search box: an address, a network, or a part of any name, in all that the archive has."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import takewhile

from footfall.models.addresses import address_of, canonical_client, network_of
from footfall.models.defence.blocklist import Blocklist
from footfall.models.parsing.clients import address_in
from footfall.models.request import path_of
from footfall.streams.archive.groups import Group, costliest
from footfall.streams.archive.selection import Selection
from footfall.streams.view import StateView
from footfall.tools.report.data import ROWS
from footfall.tools.report.display import Data, GroupRows

# The most results in each dimension, for a part of a name.
MOST_FOUND = 5

# The page's names for robots that have none of their own, and the kind that each stands for.
_UNNAMED = re.compile(r"^(?:other (disguised).*|(scanner)s$|(impostor)s(?: of)?)", re.IGNORECASE)

Found = Iterator[tuple[str, Group]]  # each with its dimension


def search(view: StateView, text: str, blocklist: Blocklist) -> list[Data]:
    """Find the groups that match. A row `is_exact` if it is the very address or network."""
    if not (text := text.strip()):
        return []
    exact = None
    if address := _address_in(text):
        exact = view.settings.recorded(address)
        found = _client_and_network(view, exact)
    elif network := _network_in(text):
        exact, found = str(network), _overlapping(view, network)
    elif text.startswith(("http://", "https://")):
        found = _containing(view, path_of(text))
    else:
        found = _containing(view, _UNNAMED.sub(r"\1\2\3", text))
    rows = GroupRows(blocklist)
    return [
        rows.row(dimension, group) | {"dimension": dimension, "is_exact": group.name == exact}
        for dimension, group in found
    ]


def _client_and_network(view: StateView, client: str) -> Found:
    network = network_of(client)
    with view.select(Selection(network=network)) as selected:
        for dimension, name in ("client", client), ("network", network):
            yield from ((dimension, each) for each in costliest(selected, dimension, 0, [name]))


def _overlapping(view: StateView, network: IPv4Network | IPv6Network) -> Found:
    """Find the busiest of the archive's networks that overlap this one, by their common start."""
    separator, bits, most = (".", 8, 3) if network.version == 4 else (":", 16, 4)
    whole = str(network[0]).split(separator)[: min(most, network.prefixlen // bits)]
    start = "".join(part + separator for part in takewhile(bool, whole))
    with view.select(Selection()) as selected:
        for group in costliest(selected, "network", ROWS, containing=start):
            if (own := _network_in(group.name)) and own.overlaps(network):
                yield "network", group


def _containing(view: StateView, text: str) -> Found:
    dimensions = ["actor", "kind", "owner", "host", "client", "agent", "path"]
    if text.startswith("/"):
        dimensions = ["path"]
    elif "." in text and text.replace(".", "").isdigit():
        dimensions = ["client", "network"]
    with view.select(Selection()) as selected:
        for dimension in dimensions:
            groups = costliest(selected, dimension, MOST_FOUND, containing=text)
            yield from ((dimension, each) for each in groups)


def _address_in(text: str) -> str | None:
    """Read an address as a log or a person may write it.

    >>> [_address_in(text) for text in ("192.0.2.7:443", "2001:DB8::1", "192.0.", "GPTBot")]
    ['192.0.2.7', '2001:db8::1', None, None]
    """
    client = canonical_client(text) or address_in(text)
    return client if client and address_of(client) else None


def _network_in(text: str) -> IPv4Network | IPv6Network | None:
    with suppress(ValueError):
        return ip_network(text, strict=False)
    return None
