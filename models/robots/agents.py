"""What a user agent says of itself."""

import re
from enum import IntEnum
from functools import cache, lru_cache
from importlib.metadata import files
from typing import Literal, NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind
from msgspec import Struct, json

# A busy site sees some thousands of user agents a day.
CACHE_SIZE = 1 << 14

Identity = Literal["verified", "unverified", "impostor"]

# The crawler list names these, but they fetch images for people who read their mail.
MAIL_PROXIES = ("GoogleImageProxy", "YahooMailProxy")
_is_mail_proxy = re.compile("|".join(MAIL_PROXIES)).search

LONGEST_CRAWLER = 40

# The list's tags. Of several, the first here counts.
_KINDS = {
    "ai-crawler": "ai_crawler",
    "search-engine": "search_engine",
    "feed-reader": "feed_reader",
    "social-preview": "link_preview",
    "monitoring": "monitor",
    "scanner": "scanner",
    "seo": "seo_tool",
    "http-library": "http_library",
    "browser-automation": "http_library",
}
_WORD = re.compile(r"[\w.-]++", re.ASCII)
# Robots that the list lacks mostly say what they are. Cubot makes phones.
_ROBOT_WORD = re.compile(r"(?<!cu)bot$|crawler|spider|scraper", re.IGNORECASE)
_ROBOT_TERM = re.compile("bot|crawler|spider|scraper")  # far quicker to rule out
_CRAWLER_LIST = "crawleruseragents/crawler-user-agents.json"
_BROWSER = re.compile(r"Mozilla/\d\.\d \(|Opera/")
_LITERAL = re.compile(r"(?:[^\\\[\](){}|^$*+?.]|\\\W)+")
_ESCAPE = re.compile(r"\\(.)")
_VARIABLE = re.compile(r"\\[\Wdsw]|\[[^]\\]+\]|\([^()[\\?]*\)|[.^$]")
_WITHOUT_CHOICE = re.compile(r"[^]()[|?*+{\\]*")
_ANYTHING = r"[\s\S]*"


class Claim(IntEnum):
    NOTHING = 0
    BROWSER = 1
    ROBOT = 2
    MAIL_PROXY = 3
    UNKNOWN = 4  # the log has no user agents


class Crawler(NamedTuple):
    name: str  # the words of its user agent that it is known by
    kind: str


@lru_cache(CACHE_SIZE)
def claim_of(user_agent: str) -> Claim:
    """
    >>> claim_of("curl/8.5.0"), claim_of("Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0")
    (<Claim.ROBOT: 2>, <Claim.BROWSER: 1>)
    """
    if _is_mail_proxy(user_agent):
        return Claim.MAIL_PROXY
    if crawler_of(user_agent):
        return Claim.ROBOT
    return Claim.BROWSER if _BROWSER.match(user_agent) else Claim.NOTHING


@lru_cache(CACHE_SIZE)
def crawler_of(user_agent: str) -> Crawler | None:
    """
    >>> crawler_of("Mozilla/5.0 (compatible; GPTBot/1.2)"), crawler_of("NewcomerBot/0.1").kind
    (Crawler(name='GPTBot', kind='ai_crawler'), 'other')
    """
    if _is_mail_proxy(user_agent):
        return None
    if known := _crawlers().find(user_agent):
        return known
    if not _ROBOT_TERM.search(user_agent.lower()):
        return None
    unlisted = (word for word in _WORD.findall(user_agent) if _ROBOT_WORD.search(word))
    return next((Crawler(word[:LONGEST_CRAWLER], "other") for word in unlisted), None)


def is_declared(user_agent: str | None) -> bool:
    return user_agent is not None and claim_of(user_agent) is Claim.ROBOT


class _Listed(Struct):
    pattern: str
    tags: list[str] = []

    def named(self, text: str) -> Crawler:
        kind = next((kind for tag, kind in _KINDS.items() if tag in self.tags), "other")
        return Crawler(" ".join(_WORD.findall(text))[:LONGEST_CRAWLER].strip(" .-"), kind)


class _Patterns:
    """Searches for many patterns in time linear in the text.

    Nearly all of the 1,500 are plain words, which one automaton finds in a single pass. Those of
    the form "this, anything, that" would backtrack, so their parts are searched for in turn.
    """

    def __init__(self, crawlers: list[_Listed]) -> None:
        self._literal = [each for each in crawlers if _LITERAL.fullmatch(each.pattern)]
        self._words = AhoCorasick(
            [_ESCAPE.sub(r"\1", each.pattern) for each in self._literal],
            MatchKind.LeftmostLongest,
            implementation=Implementation.ContiguousNFA,
        )
        self._chains = [
            (each, _hint(each.pattern), [re.compile(part) for part in _parts(each.pattern)])
            for each in crawlers
            if not _LITERAL.fullmatch(each.pattern)
        ]

    def find(self, text: str) -> Crawler | None:
        text = text.encode(errors="replace").decode()
        for index, start, end in self._words.find_matches_as_indexes(text):
            return self._literal[index].named(text[start:end])
        for crawler, hint, chain in self._chains:
            if hint not in text:
                continue
            position = 0
            for part in chain:
                if (found := part.search(text, position)) is None:
                    break
                position = found.end()
            else:
                return crawler.named(found[0] if found else "")
        return None


def _parts(pattern: str) -> list[str]:
    parts = pattern.split(_ANYTHING)
    return parts if all(map(_LITERAL.fullmatch, parts)) else [pattern]


def _hint(pattern: str) -> str:
    r"""Text that every match holds, and that is quicker to look for; "" if none is plain.

    >>> _hint(r"(^| )[sS]entry\/"), _hint("Chirp|gotosocial"), _hint("bots?"), _hint("(?i)bot")
    ('entry', '', '', '')
    """
    pieces: list[str] = _VARIABLE.split(pattern)
    return max(pieces, key=len) if _WITHOUT_CHOICE.fullmatch("".join(pieces)) else ""


@cache
def _crawlers() -> _Patterns:
    # Importing the package would read its list in the locale's encoding, which may fail.
    [file] = (each for each in files("crawler-user-agents") or () if each.match(_CRAWLER_LIST))
    return _Patterns(json.decode(file.read_binary(), type=list[_Listed]))
