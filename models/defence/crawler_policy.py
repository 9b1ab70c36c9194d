"""The policy on crawlers as patterns of user agents, so that it holds before they first come."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import json

from footfall.models.defence.settings import Action, ExportSettings
from footfall.models.robots.agents import DOUBTFUL, DRIVERS, PHONE, Claim, claim_of, crawler_of
from footfall.models.robots.crawlers import (
    CORRECTIONS,
    CatalogueEntry,
    Crawler,
    catalogue,
    purpose_of,
)

# No policy has these challenged.
ESSENTIAL_KINDS = "search_engine", "service"
# Nor are these, unless it says so. "other" has the list's archivers and advertisers' checks.
WELCOME_KINDS = *ESSENTIAL_KINDS, "feed_reader", "link_preview", "monitor", "other"

# nginx tries every pattern at every place, so it looks at only this much of a user agent.
MATCHED_BYTES = 400

_NOBODY = Crawler("", "")


class AgentPattern(NamedTuple):
    """A pattern of user agents, with its action."""

    pattern: str  # for Python and for PCRE alike
    crawler: Crawler
    action: Action


class CrawlerPolicy:
    """Matches user agents as nginx will, with the phone's model taken out.

    The first of `patterns` decides. One that matches any of `welcome` is never challenged.
    """

    def __init__(self, settings: ExportSettings) -> None:
        known = [
            (each, settings.action(each.crawler.kind, each.crawler.name, is_declared=True))
            for each in (*catalogue(), *_unlisted(settings))
        ]
        self.patterns = list(_ordered(known)) if any(a != "allow" for _, a in known) else []
        self.welcome = [each.pattern for each, _ in known if _is_exempt(each.crawler, settings)]
        self.welcome += [re.escape(text) for texts in CORRECTIONS.people.values() for text in texts]
        self._compiled = [(re.compile(each.pattern), each) for each in self.patterns]
        self.find = lru_cache(1 << 12)(self._find)
        self.is_welcome = lru_cache(1 << 12)(self._is_welcome)

    def _find(self, user_agent: str) -> AgentPattern | None:
        text = _matched(user_agent)
        found = next((each for pattern, each in self._compiled if pattern.search(text)), None)
        return found if found and found.action != "allow" else None

    def _is_welcome(self, user_agent: str) -> bool:
        return bool(re.search("|".join(self.welcome), _matched(user_agent)))


def _matched(user_agent: str) -> str:
    return PHONE.sub("", user_agent[:MATCHED_BYTES])


@lru_cache(4)
def crawler_policy(settings: bytes) -> CrawlerPolicy:
    """Give the policy for ExportSettings as JSON. Making one is slow, so they are cached."""
    return CrawlerPolicy(json.decode(settings, type=ExportSettings))


def is_welcome(crawler: Crawler) -> bool:
    """Tell whether a site would miss it: it brings visitors, works for one, or serves the site."""
    return crawler.kind in WELCOME_KINDS or purpose_of(crawler) in ("ai_search", "ai_user")


def _is_exempt(crawler: Crawler, settings: ExportSettings) -> bool:
    given = settings.given(crawler.kind, crawler.name)
    is_spared = given == "allow" or (is_welcome(crawler) and given != "challenge")
    return is_spared or crawler.kind in ESSENTIAL_KINDS


def _unlisted(settings: ExportSettings) -> Iterator[CatalogueEntry]:
    """Give a pattern for each name in the policy that the list lacks, and that no browser has."""
    listed = {each.crawler.name.lower() for each in catalogue()}
    for name in settings.actors:
        if name.lower() in listed or name.startswith("campaign-") or not name.isascii():
            continue
        word = rf"{re.escape(name)}(?![\w.-])"
        if crawler := crawler_of(name):
            yield CatalogueEntry(rf"(?i:(?<![\w.-]){word})", Crawler(name, crawler.kind))
        elif claim_of(f"{name.capitalize()}/5.0 (") is Claim.PROGRAM:
            yield CatalogueEntry(f"(?i:(?:^|compatible; ){word})", Crawler(name, "other"))


def _ordered(known: list[tuple[CatalogueEntry, Action]]) -> Iterator[AgentPattern]:
    """Put first what must not be taken for an unwelcome crawler: people, and other crawlers."""
    unwelcome = [(each, action) for each, action in known if action != "allow"]
    unwelcome.sort(key=lambda pair: -len(pair[0].pattern))
    is_hit = re.compile("|".join(each.pattern for each, _ in unwelcome)).search
    mail_proxies = "|".join(map(re.escape, CORRECTIONS.people["mail_proxies"]))
    yield AgentPattern(mail_proxies, _NOBODY, "allow")
    for each, action in known:
        if action == "allow" and (each.is_correction or any(map(is_hit, each.examples))):
            yield AgentPattern(each.pattern, each.crawler, action)
    patterns = [AgentPattern(each.pattern, each.crawler, action) for each, action in unwelcome]
    yield from (each for each in patterns if each.crawler.kind in DRIVERS)
    yield AgentPattern(DOUBTFUL.pattern, _NOBODY, "allow")
    yield from (each for each in patterns if each.crawler.kind not in DRIVERS)
