"""From entries to requests: applying the settings on pages, proxies, visitors and privacy."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from msgspec.structs import astuple

from footfall.models.addresses import Networks, canonical_client
from footfall.models.columns import Column, Mask, Texts, objects, together
from footfall.models.parsing.clients import ProxySettings, address_in, client_behind, peer_and_hops
from footfall.models.parsing.entries import Entries, Entry, unescape
from footfall.models.parsing.pages import PageClassifier, PageSettings, is_framework_query
from footfall.models.request import LARGEST_SIZE, Request, Requests, Trait
from footfall.models.resources import Resource
from footfall.models.sessions.settings import SessionSettings

# Lines repeat their clients, agents and targets, so each is worked out once and remembered.
CACHE_SIZE = 1 << 15
# Long lines must not fill memory, so the caches are emptied after this much of them.
CACHE_CHARACTERS = 1 << 24

# Nothing real is longer. Agents are stored and sent in bulk, so they need a bound.
LONGEST_AGENT = 2000

_MULTIPLEXED = " HTTP/2.0", " HTTP/2", " HTTP/3.0", " HTTP/3"
_HOST = re.compile(r"([a-z\d_-]++(?:\.[a-z\d_-]++)*+|\[[\da-f:]++\])\.?+(?::\d*+)?+")


class Reader:
    """Turns entries into requests. `pseudonym_of` and `owner_of` each take a client."""

    def __init__(
        self,
        pages: PageSettings,
        proxies: ProxySettings,
        sessions: SessionSettings,
        pseudonym_of: Callable[[str], str] | None = None,
        owner_of: Callable[[str], str] | None = None,
    ) -> None:
        self.trusted = Networks(proxies.trusted)
        self._pseudonym_of, self._owner_of = pseudonym_of, owner_of
        self._by_user = sessions.by_user
        self._cookie = sessions.by_cookie and re.compile(
            rf"(?:^|[;,] ?){re.escape(sessions.by_cookie)}=([^;,]*+)", re.IGNORECASE
        )
        self._pages = PageClassifier(pages)
        self._visitor_of = lru_cache(CACHE_SIZE)(self._identify)
        self._target_of = lru_cache(CACHE_SIZE)(self._read_request)
        self._long_characters = 0

    def make_room(self, characters: int) -> None:
        """Count a long line that is about to be read, and empty the caches if they may be full."""
        self._long_characters += characters
        if self._long_characters > CACHE_CHARACTERS:
            self._long_characters = 0
            self._visitor_of.cache_clear()
            self._target_of.cache_clear()

    def requests(self, entries: Entries) -> tuple[Requests, Column]:
        """Make the entries' requests. Also tells which have a usable client; the rest are junk."""
        e, status = entries, entries.status
        escaped = Texts(objects([False, True]), e.escaped.astype(np.int64))
        who = together(e.client, e.user_agent, e.host, e.forwarded, escaped, self._tokens(e))
        visitor, host, client, agent, owner = who.table(self._visitor_of, *[Texts] * 5)
        method, path, query, resource, asked, is_whole, is_multiplexed = e.request.table(
            self._target_of, Texts, Texts, Texts, np.int64, Texts, bool, bool
        )
        is_page = asked.filled & ((status == 200) | (status == 304))
        # Prefetch, prerender or preview.
        is_speculative = e.purpose.map(lambda text: "pre" in (text or ""), bool)
        # A crawler that has found such an address sends no referer, and gets the whole page.
        may_have_referer = _was_sent(e.referer) | e.referer.equal(None)
        is_ahead = is_speculative | (query.map(is_framework_query, bool) & may_have_referer)
        referer = e.referer.recode(_referer)
        if not e.escaped.all():
            referer = referer.where(e.escaped | e.referer.equal("-"), e.referer)
        requests = Requests(
            e.time,
            visitor,
            host,
            client,
            agent,
            method,
            path,
            query,
            np.where(asked.filled & is_ahead, Resource.PREFETCH, resource),
            asked.where(is_page & ~is_ahead, ""),
            is_whole,
            status,
            np.minimum(e.size, LARGEST_SIZE),
            referer,
            _was_sent(e.cookies),
            e.seconds,
            e.upstream_seconds,
            _was_sent(e.user) & (status < 400),
            e.referer.where(is_page & referer.filled, "").recode(self._page_of),
            # A 404 for a query, or for one page of a template, does not mean that the page is gone.
            asked.where(is_whole & ((status == 404) | (status == 410)), ""),
            is_speculative,
            asked.where(is_page & is_ahead, ""),
            owner,
            Trait.MULTIPLEXED * is_multiplexed
            + Trait.LANGUAGE * _was_sent(e.language)
            + Trait.FETCH_METADATA * _was_sent(e.fetch_site),
            e.fetch_site.equal("cross-site"),
            np.zeros(len(e), bool),
            *np.zeros((3, len(e)), np.int64),
        )
        return requests, client.filled

    def request(self, entry: Entry) -> Request | None:
        """Make a single entry's request, if its client is usable."""
        requests, is_usable = self.requests(Entries.of([astuple(entry)]))
        return next(requests[is_usable].rows(), None)

    @staticmethod
    def client_of(peer: str) -> str | None:
        peer, _ = peer_and_hops(peer, "")
        return canonical_client(peer) or address_in(peer)

    def _read_request(self, line: str) -> tuple[str, str, str, int, str, bool, bool]:
        """Add to the classifier's answer: is the page all of the target, and is it HTTP/2 or 3?"""
        method, path, query, resource, page = self._pages.read(line)
        is_whole = page == (f"{path}?{query}" if query else path)
        return method, path, query, int(resource), page, is_whole, line.endswith(_MULTIPLEXED)

    def _page_of(self, url: str) -> str:
        return url and self._target_of(f"GET {url}")[4]

    def _tokens(self, entries: Entries) -> Texts:
        """Give what tells visitors apart beyond their address and user agent."""
        if not (self._by_user or self._cookie):
            return Texts.repeating("", len(entries))
        return together(entries.user, entries.cookies).recode(lambda pair: self._token(*pair))

    def _token(self, user: str, cookies: str | None) -> str:
        cookie = self._cookie.search(cookies or "") if self._cookie else None
        return f"\n{user if self._by_user and user != '-' else ''}\n{cookie[1] if cookie else ''}"

    def _identify(
        self, key: tuple[str, str | None, str, str, bool, str]
    ) -> tuple[str, str, str, str | None, str]:
        """Give the visitor, site, client, user agent and owner. An unusable client is "".

        A visitor goes by its user agent as logged; records show it with escapes undone.
        """
        peer, agent, host, forwarded, escaped, token = key
        logged = "" if agent is None or agent == "-" else agent
        if agent is not None:
            agent = (unescape(logged) if escaped else logged)[:LONGEST_AGENT]
        site = _site(host) if host else ""
        if (client := self.client_of(peer)) is None:
            return "", site, "", agent, ""
        if self.trusted:
            client = client_behind(client, peer_and_hops(peer, forwarded)[1], self.trusted)
        if client == "-":
            return "", site, client, agent, ""
        owner = self._owner_of(client) if self._owner_of else ""
        if self._pseudonym_of:
            client = self._pseudonym_of(client)
        return visitor_key(site, client, logged + token), site, client, agent, owner


def _was_sent(header: Texts) -> Mask:
    return header.filled & ~header.equal("-")


def _referer(logged: str | None) -> str | None:
    return "" if logged == "-" else logged and unescape(logged)


def _site(host: str) -> str:
    """The Host header is a stranger's text. What is no host name counts as the default site."""
    match = _HOST.fullmatch(host.lower()) if len(host) < 260 else None
    return match[1] if match and match[1] not in ("-", "_") else ""


def visitor_key(site: str, client: str, agent: str) -> str:
    """Give a visitor's key. `agent` is as logged, with any user or cookie appended."""
    return blake2b(f"{site} {client} {agent}".encode(), digest_size=8).hexdigest()
