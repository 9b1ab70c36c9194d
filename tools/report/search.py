"""The search box: an address, a network, or a part of any name, in all that the archive has."""

from contextlib import suppress
from ipaddress import ip_network

from footfall.models.addresses import address_of, canonical_client, network_of
from footfall.models.defence.blocklist import Blocklist
from footfall.models.parsing.proxies import address_in
from footfall.streams.archive import statistics
from footfall.streams.archive.selection import Selection
from footfall.streams.view import View
from footfall.tools.report.rows import Data, GroupRows

# Of each dimension.
MOST_FOUND = 5


def search(view: View, text: str, blocklist: Blocklist) -> list[Data]:
    """Find an address and its network, or else the busiest groups whose names have the text."""
    text, rows = text.strip(), GroupRows(blocklist)
    if address := _address_in(text):
        client = view.settings.recorded(address)
        names = {"client": client} if "/" not in text else {}
        names["network"] = network_of(client)
        with view.select(Selection(network=names["network"])) as selected:
            return [
                rows.row(dimension, group) | {"dimension": dimension, "is_exact": is_first}
                for (dimension, name), is_first in zip(names.items(), (True, False), strict=False)
                for group in statistics.costliest(selected, dimension, 0, also=[name])
            ]
    with view.select(Selection()) as selected:
        return [
            rows.row(dimension, group) | {"dimension": dimension}
            for dimension in _dimensions_for(text)
            for group in statistics.costliest(selected, dimension, MOST_FOUND, containing=text)
        ]


def _address_in(text: str) -> str | None:
    """Read an address as a log or a person may write it, or the first of a network.

    >>> [_address_in(text) for text in ("192.0.2.7:443", "2001:DB8::/64", "192.0.", "GPTBot")]
    ['192.0.2.7', '2001:db8::', None, None]
    """
    with suppress(ValueError):
        text = str(ip_network(text, strict=False)[0]) if "/" in text else text
    client = canonical_client(text) or address_in(text)
    return client if client and address_of(client) else None


def _dimensions_for(text: str) -> tuple[str, ...]:
    if text.startswith("/"):
        return ("path",)
    if text.replace(".", "").isdigit() and "." in text:
        return "client", "network"
    return "actor", "owner", "host", "client", "agent", "path"
