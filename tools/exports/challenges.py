"""The part of the nginx export that decides whom to challenge, and checks passes.

Each `map` either decides or defers to the next. So a request that is in no scope costs a look-up or
two, and never reads `$secure_link`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import translate
from itertools import count
from typing import Any

from footfall.models.defence.blocklist import LIKELY_CALLS, Blocklist, claim_pattern
from footfall.models.defence.passes import key_of, signed_text, spare_pass
from footfall.models.defence.scopes import BROWSER_PREFIX, Conditions, Facet, Scope
from footfall.models.parsing.pages import FEED_QUERY
from footfall.models.resources import page_patterns
from footfall.models.time import HOUR
from footfall.tools.exports.directives import EMPTY, block, literal, mapping, matching, matching_any

COOKIE = "footfall_pass"
# While footfall is down, a person is challenged again after this long.
SPARE_PASS_SECONDS = HOUR

# The next step for a request that is in a scope, or whose visitor is listed.
CHECK_EXEMPTIONS = "$footfall_if_get"

_TOP_PAGE = r"^/[^/?]*(?:\?|$)"
# An IPv4 /24 or an IPv6 /64, as text.
_NETWORKS = r"^(.*\.)", r"^((?:[0-9a-f]+:){3})0:", r"^((?:[0-9a-f]+:){4})", r"^(.*:):"


def holds_key(export: str) -> bool:
    """Tell whether an export contains the key that signs passes, and so must be kept secret."""
    return bool(re.search(r"^    default [0-9a-f]{64};$", export, re.MULTILINE))


def challenge_blocks(blocklist: Blocklist) -> Iterator[str]:
    """Set `$footfall_challenge`, and what deploy/nginx/defence-server.conf reads."""
    settings = blocklist.policy.challenge
    key = settings.secret and key_of(settings.secret)
    actions = {each.action for each in blocklist.entries}
    actions |= {each.action for each in blocklist.crawlers.patterns}
    is_challenging = blocklist.challenges and (bool(blocklist.scopes) or "challenge" in actions)
    if is_challenging:
        blocks = [*_candidates(blocklist), *_exemptions(blocklist)]
    else:
        blocks = [mapping("$request_method", "challenge"), mapping("$request_method", "if_get")]
    spare = spare_pass("".join([*blocks, str(blocklist.now // HOUR)]), key)
    yield from blocks
    if is_challenging:
        yield from _pass_checks(key, spare)
    yield mapping("$remote_addr", "network", [(matching(each), "$1") for each in _NETWORKS])
    # Cut at the first unusual byte, which might not reach footfall unchanged.
    agent = [(matching("^([ -~]{0,500})"), '"$1"')]
    yield mapping("$http_user_agent", "plain_agent", agent)
    yield mapping("$request_method", "holder", (), '"$footfall_network|$footfall_plain_agent|"')
    yield mapping("$request_method", "key", (), key or EMPTY)
    cookie = f'"{COOKIE}={{}}; Max-Age={{}}; Path=/; HttpOnly; SameSite=Lax"'
    signed = cookie.format("$upstream_http_x_footfall_pass", settings.pass_seconds)
    unsigned = cookie.format(f"{spare * is_challenging}.$remote_addr", SPARE_PASS_SECONDS)
    # An error that came before footfall was asked may be the visitor's doing: give no pass.
    rows = [(matching("^ $"), EMPTY), (matching(" $"), unsigned)]
    yield mapping('"$upstream_status $upstream_http_x_footfall_pass"', "cookie", rows, signed)


def _candidates(blocklist: Blocklist) -> Iterator[str]:
    """Send listed visitors, and newcomers in any scope, on to CHECK_EXEMPTIONS."""
    numbers, following = count(1), EMPTY
    for conditions in _merged(blocklist.scopes):
        then = CHECK_EXEMPTIONS
        for facet, values in conditions.items():
            name = f"scope_{next(numbers)}"
            yield from _condition(name, facet, values, then, following)
            then = f"$footfall_{name}"
        following = then
    listed = [each for each in blocklist.entries if each.action == "challenge"]
    reputations = dict.fromkeys(sorted(blocklist.readers), "reader")
    reputations |= {each.value: "suspect" for each in sorted(listed) if each.scope != "agent"}
    yield block("geo $footfall_standing", reputations.items())
    rows = [("reader", EMPTY), ("suspect", CHECK_EXEMPTIONS)]
    yield mapping("$footfall_standing", "challenge", rows, following)


def _merged(scopes: list[Scope]) -> Iterator[Conditions]:
    """Join the scopes that differ in their first facet alone, as most campaigns' do."""
    firsts = defaultdict[tuple[Any, ...], set[str]](set)  # by that facet and the other conditions
    for scope in scopes:
        if not scope.conditions:
            yield {}
            return
        (facet, values), *rest = scope.conditions.items()
        firsts[facet, *rest].update(values)
    for facet, *rest in sorted(firsts, key=str):
        yield {facet: tuple(sorted(firsts[facet, *rest])), **dict(rest)}


def _condition(
    name: str, facet: Facet, values: tuple[str, ...], then: str, otherwise: str
) -> Iterator[str]:
    source, patterns = "$request_uri", []
    match facet:
        case "network":
            yield block(f"geo $footfall_{name}_network", [(each, "1") for each in values])
            source, patterns = f"$footfall_{name}_network", ["1"]
        case "agent":
            # nginx tries no pattern on an empty text, so it is given a prefix.
            source = '":$http_user_agent"'
            patterns = [f"^:{literal(each) or '-?'}$" for each in values]
        case "claim":
            test = "=" if "browser" in values else "!"
            source, patterns = '":$http_user_agent"', [f"^:(?{test}{BROWSER_PREFIX})"]
        case "folder":
            patterns = [_TOP_PAGE if each == "/" else f"^{literal(each)}" for each in values]
        case "depth":
            patterns = [_TOP_PAGE if "top" in values else "^/[^/?]*/"]
    yield mapping(source, name, [(matching(each), then) for each in patterns], otherwise)


def _exemptions(blocklist: Blocklist) -> Iterator[str]:
    """Exempt all but GETs of pages, and exempt welcome crawlers unless they are impostors."""
    policy, further = blocklist.policy, "$footfall_if_unwelcome"
    yield mapping("$request_method", "if_get", [("GET", "$footfall_if_page")])
    # $uri has dot segments and escapes resolved, but may have been rewritten by now.
    paths = [(matching(r"^[^?]*(?:/\.|%|//)"), "$uri"), (matching("^([^?]*)"), "$1")]
    yield mapping("$request_uri", "path", paths)
    excluded = *policy.challenge.exclude, *policy.pages.exclude, "/_footfall/*"
    rows = [(matching(f"^{translate(each)}"), EMPTY) for each in excluded]
    rows += [(matching(f"^{translate(each)}"), further) for each in policy.pages.include]
    for pattern, is_page in page_patterns():
        rows.append((matching(pattern), "$footfall_if_no_call" if is_page else EMPTY))
    yield mapping("$footfall_path", "if_page", rows)
    calls = rf"^[^?]*\?.*{FEED_QUERY}", LIKELY_CALLS.pattern
    yield mapping("$request_uri", "if_no_call", [(matching(c), EMPTY) for c in calls], further)

    rows, unless_passed, unless_welcome = [], "$footfall_if_no_pass", "$footfall_unless_welcome"
    for number, name in enumerate(sorted(policy.ranges, key=len, reverse=True), 1):
        in_range = f"$footfall_ranges_{number}"
        yield block(f"geo {in_range}", [(each, "1") for each in policy.ranges[name]])
        yield mapping(in_range, f"impostor_{number}", [(EMPTY, unless_passed)], unless_welcome)
        rows.append((matching(claim_pattern(name)), f"$footfall_impostor_{number}"))
    yield mapping("$http_user_agent", "if_unwelcome", rows, unless_welcome)
    welcome = [(key, EMPTY) for key in matching_any(blocklist.crawlers.welcome)]
    yield mapping("$footfall_agent", "unless_welcome", welcome, unless_passed)


def _pass_checks(key: str, spare: str) -> Iterator[str]:
    yield mapping(f"$cookie_{COOKIE}", "pass", [(matching(r"^([\w-]{22})\.(\d+)$"), '"$1,$2"')])
    text = signed_text("$secure_link_expires", "$footfall_holder", key)
    yield f'secure_link $footfall_pass;\nsecure_link_md5 "{text}";\n'
    yield mapping("$secure_link", "if_unsigned", [("1", EMPTY)], "challenge")
    is_spare = matching(rf"^{spare}\.(\S+) \1$")
    rows = [(is_spare, EMPTY), (matching(r"^[\w-]{22}\.\d+ "), "$footfall_if_unsigned")]
    yield mapping(f'"$cookie_{COOKIE} $remote_addr"', "if_no_pass", rows, "challenge")
