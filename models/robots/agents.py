"""What a user agent says of itself."""

import re
from enum import IntEnum
from functools import cache, lru_cache
from importlib.metadata import files

from ahocorasick_rs import AhoCorasick, Implementation
from msgspec import json

# A busy site sees some thousands of user agents a day.
CACHE_SIZE = 1 << 14

# The crawler list names these, but they fetch images for people who read their mail.
MAIL_PROXIES = ("GoogleImageProxy", "YahooMailProxy")

_CRAWLER_LIST = "crawleruseragents/crawler-user-agents.json"
_BROWSER = re.compile(r"Mozilla/\d\.\d \(|Opera/")
_LITERAL = re.compile(r"(?:[^\\\[\](){}|^$*+?.]|\\\W)+")
_ESCAPE = re.compile(r"\\(.)")
_ANYTHING = r"[\s\S]*"


class Claim(IntEnum):
    NOTHING = 0
    BROWSER = 1
    ROBOT = 2
    MAIL_PROXY = 3


@lru_cache(CACHE_SIZE)
def claim_of(user_agent: str) -> Claim:
    """
    >>> claim_of("curl/8.5.0"), claim_of("Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0")
    (<Claim.ROBOT: 2>, <Claim.BROWSER: 1>)
    """
    if any(name in user_agent for name in MAIL_PROXIES):
        return Claim.MAIL_PROXY
    if _crawlers().match(user_agent):
        return Claim.ROBOT
    return Claim.BROWSER if _BROWSER.match(user_agent) else Claim.NOTHING


def is_declared(user_agent: str | None) -> bool:
    return user_agent is not None and claim_of(user_agent) is Claim.ROBOT


class _Patterns:
    """Searches for many patterns in time linear in the text.

    Nearly all of the 1,500 are plain words, which one automaton finds in a single pass. Those of
    the form "this, anything, that" would backtrack, so their parts are searched for in turn.
    """

    def __init__(self, patterns: list[str]) -> None:
        words, expressions = [], []
        self._chains: list[list[re.Pattern[str]]] = []
        for pattern in patterns:
            parts = pattern.split(_ANYTHING)
            if _LITERAL.fullmatch(pattern):
                words.append(_ESCAPE.sub(r"\1", pattern))
            elif all(map(_LITERAL.fullmatch, parts)):
                self._chains.append([re.compile(part) for part in parts])
            else:
                expressions.append(pattern)
        self._words = AhoCorasick(words, implementation=Implementation.ContiguousNFA)
        # Apart, each keeps the shortcut to its first letter, which an alternation loses.
        self._chains += [[re.compile(expression)] for expression in expressions]

    def match(self, text: str) -> bool:
        if self._words.find_matches_as_indexes(text.encode(errors="replace").decode()):
            return True
        for chain in self._chains:
            position = 0
            for part in chain:
                if (found := part.search(text, position)) is None:
                    break
                position = found.end()
            else:
                return True
        return False


@cache
def _crawlers() -> _Patterns:
    # Importing the package would read its list in the locale's encoding, which may fail.
    [file] = (each for each in files("crawler-user-agents") or () if each.match(_CRAWLER_LIST))
    return _Patterns([crawler["pattern"] for crawler in json.decode(file.read_binary())])
