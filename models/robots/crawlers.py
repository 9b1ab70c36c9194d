"""The known crawlers: the crawler-user-agents list, with our corrections to it."""

import re
import tomllib
from functools import cache
from importlib import metadata, resources
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind
from msgspec import Struct, convert, json

LONGEST_NAME = 40
WORD = re.compile(r"[\w.-]++", re.ASCII)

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
_LIST = "crawleruseragents/crawler-user-agents.json"
_LITERAL = re.compile(r"(?:[^\\\[\](){}|^$*+?.]|\\\W)+")
_ESCAPE = re.compile(r"\\(.)")
_VARIABLE = re.compile(r"\\[\Wdsw]|\[[^]\\]+\]|\([^()[\\?]*\)|[.^$]")
_WITHOUT_CHOICE = re.compile(r"[^]()[|?*+{\\]*")
_ANYTHING = r"[\s\S]*"


class Crawler(NamedTuple):
    """A robot that names itself."""

    name: str  # the words of its user agent that it is known by
    kind: str


class CatalogueEntry(NamedTuple):
    """A crawler, with the pattern and examples of its user agents."""

    pattern: str
    crawler: Crawler
    examples: tuple[str, ...] = ()
    is_correction: bool = False


class _Corrections(Struct):
    accidents: list[str]
    people: dict[str, list[str]]
    kinds: dict[str, list[str]]
    borrowed: dict[str, Crawler]
    purposes: dict[str, list[str]]


CORRECTIONS = convert(
    tomllib.loads(resources.files(__package__).joinpath("corrections.toml").read_text("utf-8")),
    _Corrections,
)


def known_crawler(user_agent: str) -> Crawler | None:
    """Look a user agent up in the corrections, and then in the list.

    >>> known_crawler("Stripe/1.0"), known_crawler("Mozilla/5.0 (compatible; GPTBot/1.2)").kind
    (Crawler(name='Stripe', kind='service'), 'ai_crawler')
    """
    corrected = (crawler for text, crawler in _corrected().items() if text in user_agent)
    return next(corrected, None) or _patterns().find(user_agent)


def purpose_of(crawler: Crawler) -> str | None:
    """Tell what an AI crawler fetches pages for. One that does not say may well train on them.

    >>> [purpose_of(Crawler(name, "ai_crawler")) for name in ("GPTBot", "Claude-User")]
    ['ai_training', 'ai_user']
    """
    if crawler.kind != "ai_crawler":
        return None
    found = (each for each, names in CORRECTIONS.purposes.items() if crawler.name in names)
    return next(found, "ai_training")


@cache
def catalogue() -> list[CatalogueEntry]:
    """List every known crawler, the corrections first."""
    known = [
        CatalogueEntry(re.escape(text), each, (text,), True) for text, each in _corrected().items()
    ]
    corrected = {each.crawler.name for each in known}
    return known + [
        k for each in _listed() for k in each.entries() if k.crawler.name not in corrected
    ]


class _Listed(Struct):
    pattern: str
    tags: list[str] = []
    instances: tuple[str, ...] = ()

    def entries(self) -> list[CatalogueEntry]:
        """Give an entry for each name that its pattern stands for, which only its examples tell."""
        if _LITERAL.fullmatch(self.pattern):
            texts = [_ESCAPE.sub(r"\1", self.pattern)]
        else:
            last = _parts(self.pattern)[-1]
            texts = [found[0] for each in self.instances if (found := re.search(last, each))]
        named = {self.named(text).name.lower(): text for text in texts}
        pattern, is_one = self.pattern, len(named) == 1
        return [
            CatalogueEntry(
                pattern if is_one else f"(?={pattern}){re.escape(text)}",
                self.named(text),
                tuple(each for each in self.instances if is_one or text in each),
            )
            for text in named.values()
        ]

    def named(self, text: str) -> Crawler:
        kind = next((kind for tag, kind in _KINDS.items() if tag in self.tags), "other")
        return Crawler(" ".join(WORD.findall(text))[:LONGEST_NAME].strip(" .-"), kind)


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
    r"""Give plain text that every match holds, which is quicker to look for; "" if there is none.

    >>> _hint(r"(^| )[sS]entry\/"), _hint("Chirp|gotosocial"), _hint("bots?"), _hint("(?i)bot")
    ('entry', '', '', '')
    """
    pieces: list[str] = _VARIABLE.split(pattern)
    return max(pieces, key=len) if _WITHOUT_CHOICE.fullmatch("".join(pieces)) else ""


@cache
def _corrected() -> dict[str, Crawler]:
    return CORRECTIONS.borrowed | {
        text: Crawler(text.removesuffix("/"), kind)
        for kind, texts in CORRECTIONS.kinds.items()
        for text in texts
    }


@cache
def _patterns() -> _Patterns:
    return _Patterns(_listed())


@cache
def _listed() -> list[_Listed]:
    # Importing the package would read its list in the locale's encoding, which may fail.
    [file] = (each for each in metadata.files("crawler-user-agents") or () if each.match(_LIST))
    listed = json.decode(file.read_binary(), type=list[_Listed])
    accidents = CORRECTIONS.accidents
    return [each for each in listed if _ESCAPE.sub(r"\1", each.pattern) not in accidents]
