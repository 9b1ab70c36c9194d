"""The blocklist as an nginx include, a list of addresses, or lines for robots.txt."""

import re
from collections.abc import Callable, Iterable, Iterator
from ipaddress import ip_network
from itertools import chain
from typing import Any

from footfall.models.defence.blocklist import (
    ALWAYS_SERVED,
    OPERATOR,
    Blocklist,
    listed_by,
    safe_name,
)
from footfall.models.defence.crawler_policy import MATCHED_BYTES
from footfall.models.defence.settings import ExportSettings
from footfall.models.plurals import numbered
from footfall.models.robots.agents import PHONE
from footfall.models.robots.crawlers import Crawler, catalogue, purpose_of
from footfall.models.robots.reputation import BlockEntry
from footfall.streams.view import StateView
from footfall.tools.exports.challenges import CHECK_EXEMPTIONS, challenge_blocks
from footfall.tools.exports.directives import EMPTY, block, literal, mapping, matching, matching_any

HEADER = "# Written by footfall."

# Suggested for robots.txt even if the policy allows them, since they bring no visitors.
UNWANTED_KINDS = "ai_training", "seo_tool"
# Names that only robots.txt knows. With them, a search engine is told not to train on a site.
TRAINING_TOKENS = "Applebot-Extended", "Google-Extended"

# Values that stand in place of an actor's name. Neither is a valid name.
_EXEMPT, _CHALLENGED = "-", "-challenge"
_TOKEN = re.compile(r"[A-Za-z][A-Za-z0-9_-]+")


def nginx_include(blocklist: Blocklist) -> str:
    """Write the file for the `http` block. It has no time in it, so it seldom changes."""
    contact = blocklist.policy.export.contact or "the owner of this site"
    as_html = re.sub(r"[^A-Za-z0-9 @.:/_-]", lambda odd: f"&#{ord(odd[0])};", contact)
    always_served = [(matching(ALWAYS_SERVED.pattern), _EXEMPT)]
    no_actor = [(_EXEMPT, EMPTY), (_CHALLENGED, EMPTY)]
    return "\n".join(
        [
            f"{HEADER} {numbered(len(blocklist.entries), 'entry', 'entries')} and "
            f"{numbered(len(blocklist.scopes), 'scope')}; "
            f"{numbered(blocklist.left_out, 'more entry', 'more entries')} had no room.\n"
            "# $footfall_actor names a listed robot, and $footfall_action is limit or block.\n"
            "# For a visitor to challenge, the first is empty and the second is challenge.\n"
            "# For everybody else, and for robots.txt and ACME challenges, both are empty.\n",
            *_detections(blocklist),
            *_decisions(blocklist),
            mapping("$request_uri", "listed", always_served, "$footfall_decided"),
            mapping("$footfall_listed", "actor", no_actor, "$footfall_listed"),
            mapping("$footfall_listed", "action", _actions(blocklist)),
            mapping("$request_method", "contact", (), f'"{as_html}"'),
            *challenge_blocks(blocklist),
        ]
    )


def addresses(blocklist: Blocklist) -> str:
    """List the addresses and networks that are blocked whatever their user agent."""
    found = (each.value for each in blocklist.entries if each.scope == "address")
    blocked = {v for v in found if (listed := blocklist.find(v, "")) and listed.action == "block"}
    decided = [(ip_network(d.client or ""), d) for d in blocklist.decisions if not d.user_agent]
    networks: list[Any] = []
    for network, decision in sorted(decided, key=lambda pair: pair[0].prefixlen):
        if decision.blocks:
            networks.append(network)
        else:
            networks = [rest for each in networks for rest in _without(each, network)]
    blocked |= {str(each.network_address if each.num_addresses == 1 else each) for each in networks}
    return "".join(f"{value}\n" for value in sorted(blocked))


def _without(network: Any, inner: Any) -> Iterable[Any]:
    is_around = network.version == inner.version and network.supernet_of(inner)
    return network.address_exclude(inner) if is_around else [network]


def robots_txt(entries: Iterable[BlockEntry], settings: ExportSettings) -> str:
    """Write lines for declared crawlers. Where the policy lets one in, they are only a comment."""
    seen = [Crawler(entry.actor, entry.kind) for entry in entries if entry.is_declared]
    tokens = [Crawler(name, "ai_crawler") for name in TRAINING_TOKENS]
    crawlers = {each.name: each for each in chain((k.crawler for k in catalogue()), tokens, seen)}
    groups = [
        list(_group(crawlers[name], settings, is_seen=crawlers[name] in seen))
        for name in sorted(filter(_TOKEN.fullmatch, crawlers), key=str.lower)
    ]
    lines = [line for group in groups if group for line in ["", *group]]
    return "".join(f"{line}\n" for line in [f"{HEADER} Add these to robots.txt.", *lines])


FORMS: dict[str, Callable[[StateView], str]] = {
    "nginx": lambda view: nginx_include(view.blocklist()),
    "addresses": lambda view: addresses(view.blocklist()),
    "robots-txt": lambda view: robots_txt(view.entries(), view.settings.export),
}


def _detections(blocklist: Blocklist) -> Iterator[str]:
    """Set `$footfall_found` by the address, or else the user agent, unless either is exempt."""
    entries = sorted(blocklist.entries)
    places = [(network, _EXEMPT) for network in blocklist.spared_networks] + [
        (each.value, each.actor)
        for each in entries
        if each.scope != "agent" and each.action != "challenge"
    ]
    yield block("geo $footfall_by_address", places)
    head = [(matching(f"^(.{{{MATCHED_BYTES}}})."), "$1")]
    yield mapping("$http_user_agent", "head", head, "$http_user_agent")
    without_phone = [(matching(f"{PHONE.pattern}(.*)"), "$1")]
    yield mapping("$footfall_head", "agent", without_phone, "$footfall_head")
    patterns = [
        (matching(each.pattern), _found(each.action, safe_name(each.crawler.name)))
        for each in blocklist.crawlers.patterns
    ]
    yield mapping("$footfall_agent", "by_crawler", patterns)
    # A match overwrites the location's $1, so people's requests must match nothing here.
    unwelcome = (each.pattern for each in blocklist.crawlers.patterns if each.action != "allow")
    rows = [(key, "$footfall_by_crawler") for key in matching_any(unwelcome)]
    yield mapping("$footfall_head", "by_pattern", rows)
    agents = [(f'"~*{literal(text)}"', _EXEMPT) for text in blocklist.policy.allow.agents] + [
        (matching(f"^{literal(each.value)}$"), _found(each.action, each.actor))
        for each in entries
        if each.scope == "agent"
    ]
    yield mapping("$http_user_agent", "by_agent", agents, "$footfall_by_pattern")
    yield _first("by_either", "$footfall_by_address", "$footfall_by_agent")
    yield mapping("$footfall_by_agent", "found", [(_EXEMPT, _EXEMPT)], "$footfall_by_either")


def _found(action: str, actor: str) -> str:
    return {"allow": EMPTY, "challenge": _CHALLENGED}.get(action, f'"{actor}"')


def _decisions(blocklist: Blocklist) -> Iterator[str]:
    """Set `$footfall_decided` by the operator's decision, or else from `$footfall_found`."""
    places, visitors = [], []
    for each in sorted(blocklist.decisions, key=lambda each: each.id):
        listed = listed_by(each)
        value = listed.actor if each.blocks else _EXEMPT
        if each.user_agent:
            visitors.append((matching(f"^{literal(f'{each.client} {each.user_agent}')}$"), value))
        else:
            places.append((listed.value, value))
    yield block("geo $footfall_by_network", places)
    source = '"$remote_addr $http_user_agent"'
    yield mapping(source, "by_operator", visitors, "$footfall_by_network")
    yield _first("decided", "$footfall_by_operator", "$footfall_found")


def _first(name: str, variable: str, otherwise: str) -> str:
    return mapping(variable, name, [(EMPTY, otherwise)], variable)


def _actions(blocklist: Blocklist) -> list[tuple[str, str]]:
    listed = [(each.actor, each.action) for each in blocklist.entries]
    listed += [(safe_name(each.crawler.name), each.action) for each in blocklist.crawlers.patterns]
    patterns = {
        f"^{actor.partition(':')[0]}:" if ":" in actor else f"^{literal(actor)}$": action
        for actor, action in [*listed, (f"{OPERATOR}:", "block")]
        if action in ("block", "limit")
    }
    rows = [(matching(pattern), action) for pattern, action in sorted(patterns.items())]
    return [
        (EMPTY, "$footfall_challenge"),
        (_EXEMPT, EMPTY),
        (_CHALLENGED, CHECK_EXEMPTIONS),
        *rows,
    ]


def _group(crawler: Crawler, settings: ExportSettings, *, is_seen: bool) -> Iterator[str]:
    action = settings.action(crawler.kind, crawler.name, is_declared=True)
    if action != "allow":
        yield f"User-agent: {crawler.name}"
        yield "Crawl-delay: 10" if action == "limit" else "Disallow: /"
    elif is_seen and (kind := purpose_of(crawler) or crawler.kind) in UNWANTED_KINDS:
        yield from (f"# {kind}", f"# User-agent: {crawler.name}", "# Disallow: /")
