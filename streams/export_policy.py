"""The export policy: the settings of a state's last run that its exports depend on."""

from hashlib import blake2b
from typing import Any, TypeVar

from msgspec import Struct, json
from msgspec.structs import asdict, replace

from footfall.models.defence.blocklist import Policy
from footfall.models.robots.lists import ListEntries
from footfall.streams.identities import decisive_ranges
from footfall.streams.settings import Settings, defaults, flattened
from footfall.streams.state.store import Store

EXPORT_SECTIONS = "export.", "challenge.", "lists.", "proxies.", "pages.", "crawlers."

S = TypeVar("S", bound=Struct)


def stored_policy(store: Store) -> Policy:
    """Open the policy that a state holds."""
    return store.cell("policy", Policy)


def store_policy(stored: Policy, settings: Settings) -> None:
    """Put a run's settings in its state. The secret stays out, since the state may be on Kafka."""
    stored.ranges, stored.deny = decisive_ranges(settings.crawlers), settings.lists.deny
    stored.has_secret = bool(settings.challenge.secret)
    policy = policy_of(settings, stored)
    policy.challenge = replace(policy.challenge, secret="")
    for name, value in asdict(policy).items():
        setattr(stored, name, value)


def policy_of(settings: Settings, stored: Policy) -> Policy:
    """Give the policy of these settings, with what only the last run knows."""
    sections = {"export": settings.export, "pages": settings.pages, "challenge": settings.challenge}
    return replace(stored, allow=settings.lists.allow, trusted=settings.proxies.trusted, **sections)


def with_stored_policy(stored: Policy, settings: Settings) -> Settings:
    """Fill in what `settings` leave at its default from a stored policy, and join the lists."""
    export, allow = settings.export, settings.lists.allow
    tables = {
        name: getattr(stored.export, name) | getattr(export, name) for name in ("kinds", "actors")
    }
    joined = ListEntries(allow.networks + stored.allow.networks, allow.agents + stored.allow.agents)
    return replace(
        settings,
        export=replace(_overridden(stored.export, export), **tables),
        pages=_overridden(stored.pages, settings.pages),
        challenge=_overridden(stored.challenge, settings.challenge),
        lists=replace(settings.lists, allow=joined),
        proxies=replace(settings.proxies, trusted=settings.proxies.trusted + stored.trusted),
    )


def export_digests(settings: Settings) -> dict[str, str]:
    """Name each setting that bears on an export and is not at its default, by its digest."""
    usual = dict(defaults())
    return {
        blake2b(json.encode([name, value], order="sorted"), digest_size=8).hexdigest(): name
        for name, value in flattened(settings)
        if name.startswith(EXPORT_SECTIONS) and value != usual[name]
    }


def _overridden(stored: S, given: S) -> S:
    default: Any = type(given)()
    return replace(stored, **{k: v for k, v in asdict(given).items() if v != getattr(default, k)})
