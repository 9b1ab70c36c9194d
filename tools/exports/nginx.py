"""The blocklist in the forms that servers read."""

import re
from collections.abc import Callable, Iterable, Iterator

from footfall.models.robots.blocklist import ALWAYS_SERVED, Blocklist, Listed
from footfall.models.robots.policy import ExportSettings
from footfall.models.robots.reputation import BlockEntry
from footfall.streams.view import View

HEADER = "# Written by footfall."

# What is suggested for robots.txt even though the policy allows it: these bring no visitors.
UNWANTED_KINDS = "ai_crawler", "seo_tool"

_SPARED = "-"
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 /_,:-")
_TOKEN = re.compile(r"[A-Za-z][A-Za-z0-9_-]+")


def literal(text: str) -> str:
    r"""A regular expression for just this text, of characters that mean nothing to nginx.

    >>> print(literal('a.b $x";'))
    a\x2eb \x24x\x22\x3b
    """
    return "".join(chr(b) if b in _PLAIN else f"\\x{b:02x}" for b in text.encode(errors="replace"))


def block(head: str, rows: Iterable[tuple[str, str]], default: str = '""') -> str:
    """A `geo` or a `map`. Keys are patterns, not strings, so no hash table needs a larger size."""
    lines = "".join(f"    {key} {value};\n" for key, value in [("default", default), *rows])
    return f"{head} {{\n{lines}}}\n"


def include(blocklist: Blocklist) -> str:
    """For the `http` block. It has no time in it, so it changes only when an entry does."""
    entries = sorted(blocklist.entries)
    spared = [(network, _SPARED) for network in blocklist.spared_networks]
    places = [(each.value, each.actor) for each in entries if each.scope != "agent"]
    agents = [(f'"~*{literal(text)}"', _SPARED) for text in blocklist.spared_agents] + [
        (f'"~^{literal(each.value)}$"', f'"{each.actor}"')
        for each in entries
        if each.scope == "agent"
    ]
    actions = dict(sorted((_actor_pattern(each), each.action) for each in entries))
    return "\n".join(
        [
            f"{HEADER} {len(entries):,} entries; {blocklist.left_out:,} more had no room.\n"
            "# $footfall_actor names a listed robot, and $footfall_action is limit or block.\n"
            "# For everybody else, and for robots.txt and ACME challenges, both are empty.\n",
            block("geo $footfall_by_address", spared + places),
            block("map $http_user_agent $footfall_by_agent", agents),
            block(
                "map $footfall_by_address $footfall_by_either",
                [('""', "$footfall_by_agent")],
                "$footfall_by_address",
            ),
            block(
                "map $footfall_by_agent $footfall_found",
                [(_SPARED, _SPARED)],
                "$footfall_by_either",
            ),
            block("map $footfall_found $footfall_listed", [(_SPARED, '""')], "$footfall_found"),
            block(
                "map $request_uri $footfall_actor",
                [(f'"~{ALWAYS_SERVED.pattern}"', '""')],
                "$footfall_listed",
            ),
            block("map $footfall_actor $footfall_action", actions.items()),
        ]
    )


def addresses(blocklist: Blocklist) -> str:
    """Those that are blocked, one to a line."""
    blocked = (e for e in blocklist.entries if e.action == "block" and e.scope != "agent")
    return "".join(f"{value}\n" for value in sorted(each.value for each in blocked))


def robots_txt(entries: Iterable[BlockEntry], settings: ExportSettings) -> str:
    """For declared crawlers. Where the policy lets one in, the lines are only a comment."""
    groups = {}
    for entry in sorted(entries, key=lambda entry: entry.actor.lower()):
        if entry.is_declared and _TOKEN.fullmatch(entry.actor):
            groups[entry.actor] = list(_group(entry, settings))
    lines = [line for group in groups.values() if group for line in ["", *group]]
    return "".join(f"{line}\n" for line in [f"{HEADER} Add these to robots.txt.", *lines])


FORMS: dict[str, Callable[[View], str]] = {
    "nginx": lambda view: include(view.blocklist()),
    "addresses": lambda view: addresses(view.blocklist()),
    "robots-txt": lambda view: robots_txt(view.entries(), view.settings.export),
}


def _group(entry: BlockEntry, settings: ExportSettings) -> Iterator[str]:
    action = settings.action(entry.kind, entry.actor, is_declared=True)
    if action != "allow":
        yield f"User-agent: {entry.actor}"
        yield "Disallow: /" if action == "block" else "Crawl-delay: 10"
    elif entry.kind in UNWANTED_KINDS:
        yield from (f"# {entry.kind}", f"# User-agent: {entry.actor}", "# Disallow: /")


def _actor_pattern(listed: Listed) -> str:
    return f'"~^{listed.kind}:"' if ":" in listed.actor else f'"~^{literal(listed.actor)}$"'
