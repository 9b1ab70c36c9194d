"""Forward-confirmed reverse DNS on background threads, so that the stream never waits."""

import time
from collections import deque
from ipaddress import IPv4Address, IPv6Address, ip_address
from threading import Lock, Thread
from typing import NamedTuple

from cachetools import LRUCache
from dns.exception import DNSException
from dns.name import Name, from_text
from dns.resolver import NXDOMAIN, NoAnswer, Resolver

from footfall.models.errors import FootfallError
from footfall.models.robots.agents import Identity
from footfall.models.time import DAY

# The large crawlers use some thousands of addresses between them.
MOST_ANSWERS = 50_000
# A flood of impostors must not fill memory. A dropped look-up is made when next needed.
MOST_WAITING = 1_000
# Enough that a few dead name servers hold up nobody else, and gentle on the resolver.
MOST_THREADS = 8
# An address has one name as a rule, and its owner may give it any number.
MOST_NAMES = 4
# The resolver library's own default.
TIMEOUT_SECONDS = 5.0
# Crawlers keep their addresses for years, and an outage is usually over in minutes.
ANSWER_SECONDS = DAY
FAILURE_SECONDS = 5 * 60
# All other owners promise a forward record for each name, so there a missing one is an impostor's.
WITHOUT_FORWARD_RECORDS = "baidu.com", "baidu.jp"

_Question = tuple[str, tuple[str, ...]]  # an address, and the domains that it should be in


class _Answer(NamedTuple):
    identity: Identity
    until: float


_UNKNOWN = _Answer("unverified", float("-inf"))


class ReverseDns:
    """A cache of verified addresses, filled by asking `server` or else the system's resolver."""

    def __init__(self, server: tuple[str, int] | None) -> None:
        try:
            self._resolver = Resolver(configure=server is None)
        except DNSException as error:
            raise FootfallError(f"no DNS resolver ({error}); set crawlers.resolver") from None
        if server:
            self._resolver.port, self._resolver.nameservers = server[1], [server[0]]
        self._resolver.lifetime = TIMEOUT_SECONDS
        self._lock = Lock()
        # Not a TTLCache, which would drop the old answer before the new one is there.
        self._answers: LRUCache[_Question, _Answer] = LRUCache(MOST_ANSWERS)
        self._waiting: deque[_Question] = deque()
        self._threads = 0

    def identity(self, address: str, domains: tuple[str, ...]) -> Identity:
        """Give the cached answer at once, and queue a look-up if it is missing or stale."""
        question = address, domains
        with self._lock:
            answer = self._answers.get(question, _UNKNOWN)
            if answer.until <= time.monotonic() and len(self._waiting) < MOST_WAITING:
                self._answers[question] = answer._replace(until=float("inf"))  # ask only once
                self._waiting.append(question)
                if self._threads < MOST_THREADS:
                    self._threads += 1
                    Thread(target=self._work, name="reverse-dns", daemon=True).start()
        return answer.identity

    def _work(self) -> None:
        """Do the queued look-ups, then end, so that there is no thread to close."""
        while question := self._next():
            try:
                identity, seconds = self._look_up(*question), ANSWER_SECONDS
            except (DNSException, OSError, ValueError):
                identity, seconds = "unverified", FAILURE_SECONDS
            with self._lock:
                self._answers[question] = _Answer(identity, time.monotonic() + seconds)

    def _next(self) -> _Question | None:
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            self._threads -= 1
            return None

    def _look_up(self, address: str, domains: tuple[str, ...]) -> Identity:
        """Verify an address. Names outside `domains` are untrusted, and never resolved."""
        names = [record.target for record in self._resolver.resolve_address(address)]
        own = [name for name in names if any(name.is_subdomain(from_text(d)) for d in domains)]
        forward = [self._addresses_of(name, address) for name in own[:MOST_NAMES]]
        if any(ip_address(address) in found for found in forward):
            return "verified"
        # Anybody can give an address such a name, so with no forward record nothing is proven.
        may_lack = any(domain in WITHOUT_FORWARD_RECORDS for domain in domains)
        return "unverified" if may_lack and forward and not any(forward) else "impostor"

    def _addresses_of(self, name: Name, like: str) -> list[IPv4Address | IPv6Address]:
        try:
            records = self._resolver.resolve(name, "AAAA" if ":" in like else "A")
        except (NXDOMAIN, NoAnswer):
            return []
        return [ip_address(record.address) for record in records]
