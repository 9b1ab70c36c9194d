"""Which pages a browser may be told to fetch before anybody asks for them."""

import re
from urllib.parse import unquote

from footfall.models.links.settings import PrefetchSettings
from footfall.models.links.usage import Usage
from footfall.models.settings import compile_globs

NO_PURPOSE = (
    "the log has no $http_sec_purpose, so prefetches would count as page views and teach the rules "
    'their own predictions; add sec_purpose="$http_sec_purpose" to the log_format'
)

# A path on this site, and nothing that a browser could read as another host or climb out of.
_LOCAL = re.compile(
    r"(?:/(?!/|(?:\.|%2e)+(?:/|$))[\w.~%,:@+=!()-]*+)++(?:\?[\w.~%,=&+-]*+)?", re.A | re.I
)
# Fetching one of these may do something, even if people read the answer. A word counts at the
# start or end of a longer one too.
_ACTIONS = (
    "log.?(?:in|on|out|off)|sign.?(?:in|on|out|off|up)|cart|basket|checkout|order|pay|payment|buy"
    "|delete|remove|destroy|cancel|reset|confirm|approve|activate|verify|vote|(?:un)?subscribe"
    "|admin|account|oauth|auth|sso|session|token|download|add.?to|abmelden|warenkorb|panier|carrito"
    "|d[eé]connexion|salir"
)
_ACTS = re.compile(rf"(?<![a-z])(?:{_ACTIONS})|(?:{_ACTIONS})s?(?![a-z])", re.IGNORECASE)


def may_prefetch(page: str, usage: Usage | None, settings: PrefetchSettings) -> bool:
    """Tell whether a page is safe to prefetch: it is content, is local, and names no action."""
    return (
        usage is not None
        and usage.is_content
        and _LOCAL.fullmatch(page) is not None
        and not _ACTS.search(unquote(page))
        and not compile_globs(settings.exclude).match(page)
    )


def speculation_rules(pages: list[str]) -> dict[str, object]:
    """Make the Speculation Rules document that prefetches these pages."""
    return {"prefetch": [{"source": "list", "urls": pages}] if pages else []}
