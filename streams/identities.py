"""Verifying that a client is the crawler it claims to be, by range files or reverse DNS."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from ipaddress import ip_network
from pathlib import Path

from msgspec import Struct, field, json
from msgspec.structs import astuple

from footfall.models.addresses import Networks, address_of
from footfall.models.columns import Column, Texts, together
from footfall.models.errors import FootfallError
from footfall.models.robots.agents import Identity, crawler_of
from footfall.models.robots.crawlers import Crawler
from footfall.models.settings import Section

# Not googleusercontent.com: anyone can rent an address with a name in it.
_GOOGLE = "googlebot.com", "google.com"

# The domains of a crawler's reverse DNS names, by the start of the crawler's name.
DOMAINS = {
    "Googlebot": _GOOGLE,
    "GoogleOther": _GOOGLE,
    "Google-InspectionTool": _GOOGLE,
    "AdsBot-Google": _GOOGLE,
    "Mediapartners-Google": _GOOGLE,
    "Storebot-Google": _GOOGLE,
    "bingbot": ("search.msn.com",),
    "msnbot": ("search.msn.com",),
    "Applebot": ("applebot.apple.com",),
    "Amazonbot": ("crawl.amazonbot.amazon",),
    "Baiduspider": ("baidu.com", "baidu.jp"),
    "Yandex": ("yandex.ru", "yandex.net", "yandex.com"),
    "PetalBot": ("petalsearch.com", "aspiegel.com"),
    "SeznamBot": ("seznam.cz",),
    "Slurp": ("crawl.yahoo.net",),
    "Yeti": ("naver.com",),
}
DNS_PORT = 53
# 1,500 crawlers are known, and clients may invent more names.
CACHE_SIZE = 1 << 12

_DOMAIN = re.compile(r"(?=.{,253}$)[\w-]{1,63}(?:\.[\w-]{1,63})+\.?", re.ASCII)
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", re.ASCII)

_ByName = dict[str, str | tuple[str, ...]]


class CrawlerSettings(Section, frozen=True, dict=True):
    """The `[crawlers]` settings. The range files are read once, when these are loaded."""

    ranges: _ByName = field(default_factory=dict)  # files
    reverse_dns: bool = False
    domains: _ByName = field(default_factory=dict)  # beside DOMAINS
    resolver: str = ""

    def __post_init__(self) -> None:
        for name, given in *self.ranges.items(), *self.domains.items():
            if not (name and given):
                raise ValueError(f"{name!r} = {given!r}: give both a crawler's name and a value")
        for domain in _flat(self.domains.values()):
            if not _DOMAIN.fullmatch(domain):
                raise ValueError(f"{domain!r} is not a domain, such as crawl.example.com")
        _parse_resolver(self.resolver)
        _ = self.ranges_by_file  # fail at the start, not when a worker gets its first partition

    @cached_property
    def ranges_by_file(self) -> dict[str, list[str]]:
        return {file: read_ranges(Path(file)) for file in _flat(self.ranges.values())}

    @property
    def needs_addresses(self) -> bool:
        return bool(self.ranges) or self.reverse_dns


class Identities:
    """Classifies a crawler's claim as verified, unverified or an impostor's."""

    def __init__(self, settings: CrawlerSettings) -> None:
        self._dns = None
        self.use_ranges(settings)
        if settings.reverse_dns:
            from footfall.streams.reverse_dns import ReverseDns  # slow to import

            self._dns = ReverseDns(_parse_resolver(settings.resolver))

    def use_ranges(self, settings: CrawlerSettings) -> None:
        self._settings = settings
        self._files = {file: Networks(each) for file, each in settings.ranges_by_file.items()}
        self._proofs = lru_cache(CACHE_SIZE)(self._proofs_of)

    def column(self, clients: Texts, agents: Texts) -> Column:
        """Give each row's identity, or None if its user agent names no crawler."""
        crawlers = agents.recode(lambda agent: crawler_of(agent or ""))
        if not self._settings.needs_addresses:
            return crawlers.map(lambda crawler: crawler and "unverified", object)
        return together(clients, crawlers).map(lambda who: who[1] and self.of(*who), object)

    def of(self, client: str, crawler: Crawler) -> Identity:
        """Verify one client. Range files grow stale, so DNS decides on an address they lack."""
        ranges, domains = self._proofs(crawler.name)
        if not (ranges or domains) or address_of(client) is None:
            return "unverified"
        if any(client in networks for networks in ranges):
            return "verified"
        return self._dns.identity(client, domains) if self._dns and domains else "impostor"

    def _proofs_of(self, crawler: str) -> tuple[list[Networks], tuple[str, ...]]:
        ranges = [self._files[file] for file in _lookup(crawler, self._settings.ranges)]
        domains = *_lookup(crawler, DOMAINS), *_lookup(crawler, self._settings.domains)
        return ranges, domains if self._dns else ()


def decisive_ranges(settings: CrawlerSettings) -> dict[str, list[str]]:
    """Give the ranges of each crawler that has no DNS check, so that they alone decide."""
    domains = {**DOMAINS, **settings.domains} if settings.reverse_dns else {}
    by_file = settings.ranges_by_file
    return {
        name: sorted({each for file in _lookup(name, settings.ranges) for each in by_file[file]})
        for name in settings.ranges
        if not any(_lookup(name, {other: "-"}) or _lookup(other, {name: "-"}) for other in domains)
    }


def _lookup(crawler: str, table: Mapping[str, str | tuple[str, ...]]) -> list[str]:
    """Give the values of every key that is a prefix of the crawler's name.

    >>> _lookup("Googlebot-Image", {"googlebot": "a", "Googlebot-Image": ("b", "c"), "bot": "d"})
    ['a', 'b', 'c']
    """
    starts = crawler.casefold().startswith
    return _flat(given for name, given in table.items() if starts(name.casefold()))


def _flat(values: Iterable[str | tuple[str, ...]]) -> list[str]:
    return [each for given in values for each in ([given] if isinstance(given, str) else given)]


def _parse_resolver(text: str) -> tuple[str, int] | None:
    """Split a resolver into its address and port.

    >>> _parse_resolver("::1"), _parse_resolver("[::1]:5353"), _parse_resolver("127.0.0.1:5353")
    (('::1', 53), ('::1', 5353), ('127.0.0.1', 5353))
    """
    if not text:
        return None
    found = _WITH_PORT.fullmatch(text)
    address, port = (found[1] or found[2], int(found[3])) if found else (text, DNS_PORT)
    if address_of(address) is None or not 0 < port < 1 << 16:
        raise ValueError(f"the resolver {text!r} is not ADDRESS or ADDRESS:PORT")
    return address, port


class _Prefix(Struct):
    """One entry. Amazon spells the keys with underscores in some files, and all others without."""

    ipv4: str = field(default="", name="ipv4Prefix")
    ipv6: str = field(default="", name="ipv6Prefix")
    ip_prefix: str = ""
    ipv6_prefix: str = ""


class _Published(Struct):
    """The JSON that Google, Bing, OpenAI and Amazon publish."""

    prefixes: list[_Prefix]
    ipv6_prefixes: list[_Prefix] = []  # Amazon's


def read_ranges(path: Path) -> list[str]:
    """Read a crawler's networks from its owner's JSON, or from a file with one to a line."""
    try:
        text = path.read_text("utf-8-sig")
        ranges = _parse_json(text) if text.lstrip().startswith("{") else _parse_lines(text)
    except OSError as error:
        raise FootfallError(f"{path}: cannot read the address ranges: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise FootfallError(
            f"{path}: not a file of address ranges ({error}); give the JSON that the crawler's "
            "owner publishes, or one network a line"
        ) from None
    if not ranges:  # a failed download must not turn the real crawler into an impostor
        raise FootfallError(f"{path}: holds no address ranges; fetch it again")
    return ranges


def _parse_json(text: str) -> list[str]:
    file = json.decode(text, type=_Published)
    listed = (each for prefix in file.prefixes + file.ipv6_prefixes for each in astuple(prefix))
    return [_network(each, "a prefix") for each in listed if each]


def _parse_lines(text: str) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [_network(line, f"line {number}") for number, line in enumerate(lines, 1) if line]


def _network(text: str, place: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{place}, {text[:50]!r}, is not a network") from None
