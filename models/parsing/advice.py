"""Advice on a log: the variables that it lacks, and proxies that the settings do not name."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from footfall.models.addresses import Networks, canonical_client
from footfall.models.parsing.clients import client_behind, peer_and_hops
from footfall.models.parsing.entries import Entry
from footfall.models.parsing.pages import PROTOCOL
from footfall.models.request import Requests
from footfall.models.resources import ASSETS

WITHOUT_AGENTS = (
    "people behind one address count as one visitor, and verdicts are undecided or wrong"
)
WITHOUT_REFERERS = (
    "robots that pose as browsers are not told from people, and predictions are weaker"
)

# A lone scanner sends no user agent either.
FEWEST_LINES = 3
# Browsers send a referer with nearly every asset.
FEWEST_ASSETS = 20

# Evidence of a proxy counts when it is on this share of the lines,
PROXY_SHARE = 0.5
# and there are this many lines, or it is on those of this many visitors.
PROXY_LINES, PROXY_VISITORS = 100, 8
# Scanners go around a CDN, and nothing else comes from its networks, so less is enough.
CDN_SHARE = 0.2

# A quiet site takes days to reach the last size, so the first ones are close together.
SIZES = 25, 50, 75, 100, 150, 250, 500, 1000, 2000
# With fewer requests, the whole sample may be one scanner's, and tell nothing of the log's headers.
HEADER_LINES = 50

# With this many clicks and no asset, assets are not being logged.
FEWEST_CLICKS = 20

_REMEDY = "Have the server log it; Traefik needs `accesslog.fields.headers.names.{}=keep`"
_ASSET = re.compile(r"\.(?:css|js)[ ?]")
_BLANK = (None, "", "-")

_BROWSERS = "fewer browsers are told from robots"
# A variable, whether an entry has it, and the harm where none does.
_VARIABLES: list[tuple[str, Callable[[Entry], object], str]] = [
    ("$http_user_agent", lambda e: e.user_agent is not None, WITHOUT_AGENTS),
    ("$http_referer", lambda e: e.referer is not None, WITHOUT_REFERERS),
    ("$http_sec_purpose", lambda e: e.purpose is not None, "a prefetch counts as a page view"),
    ("$http_accept_language", lambda e: e.language, _BROWSERS),
    ("$http_sec_fetch_site", lambda e: e.fetch_site, _BROWSERS),
    ("$server_protocol", lambda e: PROTOCOL.search(e.request), _BROWSERS),
    ("$host", lambda e: e.host, "if several sites share the log, their pages are mixed up"),
    ("$body_bytes_sent", lambda e: e.size, "reports and alerts count no bytes"),
    (
        "$request_time",
        lambda e: e.seconds is not None or e.upstream_seconds is not None,
        "reports cannot say how much of the server's time robots take",
    ),
]
_FORMAT = [
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent ',
    '"$http_referer" "$http_user_agent" sec_purpose="$http_sec_purpose" ',
    'accept_language="$http_accept_language" sec_fetch_site="$http_sec_fetch_site" ',
    'host="$host" xff="$http_x_forwarded_for" rt=$request_time urt="$upstream_response_time"',
]


def header_advice(sample: Sequence[Entry]) -> str | None:
    """Warn if user agents or referers are all blank, as they may be though the format has them."""
    if all(entry.user_agent in _BLANK for entry in sample):
        remedy = _REMEDY.format("User-Agent") + ", and the same for Referer"
        warning = f"none of the first lines has a user agent: {WITHOUT_AGENTS}. {remedy}"
        return warning if len(sample) >= FEWEST_LINES else None
    if all(entry.referer in _BLANK for entry in sample):
        assets = sum(bool(_ASSET.search(entry.request)) for entry in sample)
        remedy = _REMEDY.format("Referer")
        warning = f"none of the first lines has a referer: {WITHOUT_REFERERS}. {remedy}"
        return warning if assets >= FEWEST_ASSETS else None
    return None


def proxy_advice(
    entries: Sequence[Entry], trusted: Networks, *, is_early: bool = False
) -> str | None:
    """Advise what to set, if the clients of these lines look like a proxy's.

    While it `is_early`, only a CDN is known by the lines of a few visitors: those from a private
    address may be a health check's, and those that are forwarded may be one office's.
    """

    def is_enough(found: list[Entry], share: float, *, is_cdn: bool = False) -> bool:
        visitors = {(each.client, each.forwarded, each.user_agent) for each in found}
        is_long = len(entries) >= PROXY_LINES and (is_cdn or not is_early)
        return len(found) >= share * len(entries) and (is_long or len(visitors) >= PROXY_VISITORS)

    clients, forwarding = [], []
    for entry in entries:
        peer, hops = peer_and_hops(entry.client, entry.forwarded)
        client = client_behind(canonical_client(peer) or "", hops, trusted)
        clients.append((client, entry))
        if client == peer and hops not in ("", "-", client):
            forwarding.append(entry)
    labels = ("cloudflare", "Cloudflare's", CDN_SHARE), ("private", "private", PROXY_SHARE)
    for name, owner, share in labels:
        networks = Networks([name])
        inside = {client for client in dict(clients) if client in networks}
        found = [entry for client, entry in clients if client in inside]
        if is_enough(found, share, is_cdn=name != "private"):
            setting = f'set proxies.trusted = ["{name}"]'
            if len(forwarding) < len(found) / 2:
                setting = f'add "$http_x_forwarded_for" to the log_format and {setting}'
            return (
                f"many client addresses are {owner}. If they are a proxy's, visitors are mixed up "
                f"and verdicts are unsound: {setting}, or use nginx's real_ip module"
            )
    if is_enough(forwarding, PROXY_SHARE):
        return (
            "most requests carry X-Forwarded-For from clients that are not trusted, so the clients "
            "look like a proxy's: list its networks in proxies.trusted"
        )
    return None


class Advice(Struct, array_like=True, frozen=True, gc=False):
    """The warnings on a sample of a log."""

    texts: tuple[str, ...]
    is_complete: bool  # the sample is large enough to show that nothing else is wrong

    def after(self, earlier: tuple[str, ...]) -> tuple[str, ...]:
        """Give all the advice that holds now. A few lines after a restart withdraw nothing."""
        return self.texts if self.is_complete else tuple(dict.fromkeys(earlier + self.texts))


class Advisor:
    """Advises on a run's first entries, at fixed sizes, so that batching makes no difference."""

    def __init__(self, trusted: Networks, fields: Container[str] | None) -> None:
        """`fields` are those of the log's format, if one is given."""
        self._trusted = trusted
        self._entries: list[Entry] = []
        self._sizes = list(SIZES)  # that are yet to come
        needed = {"user_agent": WITHOUT_AGENTS, "referer": WITHOUT_REFERERS}
        self.format_advice = tuple(
            f"the format has no $http_{name}: {harm}"
            for name, harm in needed.items()
            if fields is not None and name not in fields
        )

    def add(self, entries: Iterator[Entry]) -> Iterator[Advice]:
        """Take as many entries as there is room for, and advise at each size on the way."""
        while self._sizes:
            self._entries += islice(entries, self._sizes[0] - len(self._entries))
            if len(self._entries) < self._sizes[0]:
                return
            del self._sizes[0]
            yield self._advise(is_last=not self._sizes)

    def end(self) -> Iterator[Advice]:
        """Advise on what there is, since no more will come."""
        if self._entries:
            yield self._advise(is_last=True)

    def _advise(self, *, is_last: bool) -> Advice:
        entries = self._entries
        if is_last:
            self._entries, self._sizes = [], []
        proxy = proxy_advice(entries, self._trusted, is_early=not is_last)
        is_pending = not (proxy or is_last) and proxy_advice(entries, self._trusted)
        checks_headers = not self.format_advice and (is_last or len(entries) >= HEADER_LINES)
        texts = *self.format_advice, header_advice(entries) if checks_headers else None, proxy
        return Advice(tuple(filter(None, texts)), len(entries) >= PROXY_LINES and not is_pending)


def lacking_variables(entries: Sequence[Entry], *, has_proxies: bool, cookie: str) -> Iterator[str]:
    """Name each variable that no entry has, and the harm. `cookie` is `sessions.by_cookie`."""
    wanted = list(_VARIABLES)
    if has_proxies:
        wanted += [("$http_x_forwarded_for", _hops, "proxies.trusted has no effect")]
    if cookie:
        harm = "sessions.by_cookie has no effect"
        wanted += [(f"the cookie {cookie}", lambda e: e.cookies is not None, harm)]
    lacking = [(name, harm) for name, has, harm in wanted if not any(map(has, entries))]
    yield from (f"no line has {name}: {harm}" for name, harm in lacking)
    is_named = any(harm in (WITHOUT_AGENTS, WITHOUT_REFERERS) for _, harm in lacking)
    if not is_named and (blank := header_advice(entries)):
        yield blank.replace("the first lines", "these lines")


def asset_advice(requests: Requests) -> str | None:
    """Warn if a log has clicks but no assets."""
    clicks = int((requests.page.filled & requests.referer.filled).sum())
    if clicks < FEWEST_CLICKS or ASSETS & set(requests.resource.tolist()):
        return None
    return (
        "no line is for a stylesheet, a script, a font or an image, though loading those is the "
        "best sign of a browser: remove `access_log off` for them, or add the log of their server"
    )


def full_format(cookie: str) -> str:
    """Give directives for nginx, whose log lacks no variable and is read with no `--format`."""
    parts = list(_FORMAT)
    if re.fullmatch(r"\w+", cookie, re.ASCII):
        parts += [f' cookie_{cookie}="$cookie_{cookie}"']
    elif cookie:  # nginx has no variable for such a name
        parts += [' cookie="$http_cookie"']
    quoted = "".join(f"\n    '{part}'" for part in parts)
    return f"log_format footfall_full{quoted};\naccess_log /var/log/nginx/access.log footfall_full;"


def _hops(entry: Entry) -> str:
    return peer_and_hops(entry.client, entry.forwarded)[1]
