"""From what a line says to the request that it stands for."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from footfall.models.addresses import canonical_client
from footfall.models.formats.entries import Entry, UnusableLineError, unescape
from footfall.models.networks import Networks
from footfall.models.pages import Pages, PageSettings
from footfall.models.proxies import ProxySettings, address_in, client_behind
from footfall.models.requests import Request
from footfall.models.resources import Resource
from footfall.models.sessions.settings import SessionSettings

# Lines repeat their clients, agents and targets, so each is worked out once and remembered.
CACHE_SIZE = 1 << 15
# Long lines must not fill memory, so the caches are emptied after this much of them.
CACHE_CHARACTERS = 1 << 24

# Nothing real is longer. Agents are stored and sent in bulk, so they need a bound.
LONGEST_AGENT = 2000

GONE = (404, 410)

_HOST = re.compile(r"([a-z\d_-]++(?:\.[a-z\d_-]++)*+|\[[\da-f:]++\])\.?+(?::\d*+)?+")
_BLANK = ("", "-")


class Reader:
    """`disguise` gives the name under which a client goes from here on."""

    def __init__(
        self,
        pages: PageSettings,
        proxies: ProxySettings,
        sessions: SessionSettings,
        disguise: Callable[[str], str] | None = None,
    ) -> None:
        self.trusted = Networks(proxies.trusted)
        self._disguise = disguise
        self._by_user = sessions.by_user
        self._cookie = sessions.by_cookie and re.compile(
            rf"(?:^|[;,] ?){re.escape(sessions.by_cookie)}=([^;,]*+)", re.IGNORECASE
        )
        self._is_plain = not (self._by_user or self._cookie)
        self._who = lru_cache(CACHE_SIZE)(self._identify)
        self._what = lru_cache(CACHE_SIZE)(Pages(pages).read)
        self._long_characters = 0

    def make_room(self, characters: int) -> None:
        """For a long line that is about to be read."""
        self._long_characters += characters
        if self._long_characters > CACHE_CHARACTERS:
            self._long_characters = 0
            self._who.cache_clear()
            self._what.cache_clear()

    def request(self, entry: Entry, number: int) -> Request:
        visitor, host, client, agent = self._who(
            entry.client,
            entry.user_agent,
            entry.host,
            entry.forwarded,
            "" if self._is_plain else self._token(entry),
            entry.escaped,
        )
        method, path, query, resource, page = self._what(entry.request)
        status, referer = entry.status, entry.referer
        if referer == "-":
            referer = ""
        elif referer and "\\" in referer and entry.escaped:
            referer = unescape(referer)
        came_from = gone = prefetched = ""
        # Prefetch, prerender or preview.
        is_speculative = None if entry.purpose is None else "pre" in entry.purpose
        if page:
            if status != 200 and status != 304:
                # An answer to a query, or to one page of a template, is not the whole page's.
                if status in GONE and page == (f"{path}?{query}" if query else path):
                    gone = page
                page = ""
            elif referer:
                came_from = self._what(f"GET {entry.referer}")[-1]
            if is_speculative:
                resource, page, prefetched = Resource.PREFETCH, "", page
        return Request(
            entry.time,
            visitor,
            host,
            client,
            method,
            path,
            query,
            resource,
            page,
            status,
            entry.size,
            referer,
            agent,
            number,
            None if entry.cookies is None else entry.cookies not in _BLANK,
            entry.seconds,
            entry.upstream_seconds,
            entry.user not in _BLANK and status < 400,
            came_from,
            gone,
            is_speculative,
            prefetched,
        )

    def _token(self, entry: Entry) -> str:
        """What tells visitors apart beyond their address and user agent."""
        user = entry.user if self._by_user and entry.user != "-" else ""
        cookie = self._cookie.search(entry.cookies or "") if self._cookie else None
        return f"\n{user}\n{cookie[1] if cookie else ''}"

    def _identify(
        self, peer: str, agent: str | None, host: str, forwarded: str, token: str, escaped: bool
    ) -> tuple[str, str, str, str | None]:
        """A visitor goes by its user agent as logged; records show it with escapes undone."""
        logged = "" if agent is None or agent == "-" else agent
        if agent is not None:
            agent = (unescape(logged) if escaped else logged)[:LONGEST_AGENT]
        site = _site(host) if host else ""
        if (client := canonical_client(peer) or address_in(peer)) is None:
            raise UnusableLineError("client")
        if self.trusted:
            client = client_behind(client, forwarded, self.trusted)
        if client == "-":
            return "", site, client, agent
        if self._disguise:
            client = self._disguise(client)
        digest = blake2b(f"{site} {client} {logged}{token}".encode(), digest_size=8)
        return digest.hexdigest(), site, client, agent


def _site(host: str) -> str:
    """The Host header is a stranger's text. What is no host name counts as the default site."""
    match = _HOST.fullmatch(host.lower()) if len(host) < 260 else None
    return match[1] if match and match[1] not in ("-", "_") else ""
