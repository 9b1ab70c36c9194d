"""What a log lacks for better verdicts and predictions, and the `log_format` that gives it."""

import re
from collections.abc import Callable, Iterator, Sequence

from footfall.models.parsing.entries import Entry
from footfall.models.parsing.headers import WITHOUT_AGENTS, WITHOUT_REFERERS, header_advice
from footfall.models.parsing.pages import PROTOCOL
from footfall.models.parsing.proxies import peer_and_hops
from footfall.models.request import Requests
from footfall.models.resources import ASSETS

# So many pages that were reached by a link, and no asset, is no chance.
FEWEST_CLICKS = 20

_BROWSERS = "fewer browsers are told from robots"
# A variable, whether an entry shows it, and the harm where none does.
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


def lacking_variables(entries: Sequence[Entry], *, has_proxies: bool, cookie: str) -> Iterator[str]:
    """`cookie` is the one that tells visitors apart, if any."""
    wanted = list(_VARIABLES)
    if has_proxies:
        harm = "proxies.trusted has no effect"
        wanted += [
            ("$http_x_forwarded_for", lambda e: peer_and_hops(e.client, e.forwarded)[1], harm)
        ]
    if cookie:
        harm = "sessions.by_cookie has no effect"
        wanted += [(f"the cookie {cookie}", lambda e: e.cookies is not None, harm)]
    lacking = [(name, harm) for name, shows, harm in wanted if not any(map(shows, entries))]
    yield from (f"no line has {name}: {harm}" for name, harm in lacking)
    is_said = any(harm in (WITHOUT_AGENTS, WITHOUT_REFERERS) for _, harm in lacking)
    if not is_said and (blank := header_advice(entries)):
        yield blank.replace("the first lines", "these lines")


def asset_advice(requests: Requests) -> str | None:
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
