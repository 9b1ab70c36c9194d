"""Classifying user agents: browser, crawler, program or mail proxy."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Literal

from footfall.models.robots.crawlers import CORRECTIONS, LONGEST_NAME, WORD, Crawler, known_crawler

# A busy site sees some thousands of user agents a day.
CACHE_SIZE = 1 << 14

Identity = Literal["verified", "unverified", "impostor"]

_is_mail_proxy, _is_app = (
    re.compile("|".join(map(re.escape, CORRECTIONS.people[name]))).search
    for name in ("mail_proxies", "apps")
)
# Robots that the list lacks mostly say what they are, or whom to write to. Cubot makes phones.
_ROBOT_WORD = re.compile(r"(?<!cu)bot$|crawler|spider|scraper", re.IGNORECASE)
_ROBOT_TERM = re.compile("bot|crawler|spider|scraper")  # far quicker to rule out
_CONTACT = re.compile(
    r"[ (;]\+https?://|\bcontact:|\bmailto:|\w@[a-z][\w-]*+\.[a-z]", re.IGNORECASE
)
# A phone's model and build are its maker's choice of words, and name no crawler.
PHONE = re.compile(r"^Mozilla/5\.0 \(Linux; (?:U; )?Android (?:(?!compatible|http)[^()])*+\)")
_BROWSER = re.compile(r"Mozilla/\d\.\d \(|(?:Opera|Lynx|w3m|Dillo|NetSurf)/|E?Links[ /]")
_PROGRAM = re.compile(r"(?!Mozilla)[A-Za-z][\w .@-]{,80}?(?:[/ ]v?\d| \()")
# Apps also give the phone's maker outside those brackets, but never with a version.
_ROBOT_PRODUCT = r"(?:bot|crawler|spider|scraper)[\w-]{0,40}+/"
# A whole browser's user agent, in which a crawler's word may be an accident. nginx reads this too.
DOUBTFUL = re.compile(
    r"(?s:^Mozilla/5\.0 \((?!.*(?:compatible|http))(?=.*Gecko)"
    rf"(?!.*(?i:{_ROBOT_PRODUCT}|{_CONTACT.pattern})))"
)
# Robots of these kinds drive real browsers, and add their name on purpose.
DRIVERS = "http_library", "monitor", "scanner", "ai_crawler"


class Claim(IntEnum):
    """What a user agent claims to be."""

    NOTHING = 0
    BROWSER = 1
    ROBOT = 2
    MAIL_PROXY = 3
    UNKNOWN = 4  # the log has no user agents
    DOUBTFUL = 5  # a browser's, with a word that a crawler also has, as in an app's own browser
    PROGRAM = 6  # a name and a version that no list knows
    APP = 7  # a mail program, or a device's own network library


@lru_cache(CACHE_SIZE)
def claim_of(user_agent: str) -> Claim:
    """Classify a user agent.

    >>> claim_of("curl/8.5.0"), claim_of("Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0")
    (<Claim.ROBOT: 2>, <Claim.BROWSER: 1>)
    """
    if _is_mail_proxy(user_agent):
        return Claim.MAIL_PROXY
    if crawler := crawler_of(user_agent):
        is_doubtful = crawler.kind not in DRIVERS and DOUBTFUL.match(user_agent)
        return Claim.DOUBTFUL if is_doubtful else Claim.ROBOT
    if _BROWSER.match(user_agent):
        return Claim.BROWSER
    if _is_app(user_agent):
        return Claim.APP
    return Claim.PROGRAM if _PROGRAM.match(user_agent) else Claim.NOTHING


@lru_cache(CACHE_SIZE)
def crawler_of(user_agent: str) -> Crawler | None:
    """Find the crawler that a user agent names, listed or not.

    >>> crawler_of("Mozilla/5.0 (compatible; GPTBot/1.2)"), crawler_of("NewcomerBot/0.1").kind
    (Crawler(name='GPTBot', kind='ai_crawler'), 'other')
    """
    if _is_mail_proxy(user_agent):
        return None
    text = PHONE.sub("", user_agent)
    if known := known_crawler(text):
        return known
    if _ROBOT_TERM.search(text.lower()):
        for word in filter(_ROBOT_WORD.search, WORD.findall(text)):
            return Crawler(word[:LONGEST_NAME], "other")
    if contact := _CONTACT.search(text):
        return Crawler(program_name(text[: contact.start()]) or "unnamed", "other")
    return None


def program_name(user_agent: str) -> str:
    """Give the name that a program goes by.

    >>> program_name("gather/1.0 (research)"), program_name("Mozilla/5.0 (compatible; Peek/2;")
    ('gather', 'Peek')
    """
    word = WORD.search(user_agent.rpartition("compatible;")[2])
    return word[0][:LONGEST_NAME] if word else ""


def is_declared(user_agent: str | None) -> bool:
    """Tell whether a user agent says that it is a robot."""
    return user_agent is not None and claim_of(user_agent) is Claim.ROBOT
