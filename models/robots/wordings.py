"""A feature in plain words, as a sign of a robot or of a person.

A wording looks at the session's own values, and says nothing unless they bear it out. A feature
needs none: it is then never given as a reason.
"""

from collections.abc import Callable
from typing import NamedTuple

Values = dict[str, float]
Words = Callable[[Values], str | None]


class Wording(NamedTuple):
    topic: str  # two reasons on one topic would say the same thing twice
    words: Words


def numbered(number: int, noun: str, plural: str = "") -> str:
    """Put a number before its noun. `plural` is for a noun that takes more than an s.

    >>> numbered(0, "line"), numbered(1, "entry", "entries"), numbered(1200, "entry", "entries")
    ('0 lines', '1 entry', '1,200 entries')
    """
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def counted(number: float, noun: str) -> str:
    """Likewise, for the middle of a sentence: rounded, and with a word for none.

    >>> counted(0, "page"), counted(1, "page"), counted(1200.0, "page")
    ('no pages', '1 page', '1,200 pages')
    """
    return numbered(whole, noun) if (whole := round(number)) else f"no {noun}s"


def in_general(v: Values) -> str:
    return f"no single trait stands out in {counted(v['hits'], 'request')}"


def _count(feature: str, least: int, noun: str, text: str) -> Words:
    return lambda v: text.format(counted(v[feature], noun)) if v[feature] >= least else None


def _share(feature: str, least: float, noun: str, text: str) -> Words:
    """Of the session's pages, or of its requests."""

    def words(v: Values) -> str | None:
        whole = v["pages" if noun == "page" else "hits"]
        if v[feature] < least or not (part := round(v[feature] * whole)):
            return None
        if whole == 1:
            return text.format(f"its only {noun}")
        return text.format(f"{'all' if part == whole else f'{part:,} of'} {counted(whole, noun)}")

    return words


def _if(feature: str, text: str) -> Words:
    return lambda v: text if v[feature] else None


def _unless(feature: str, text: str) -> Words:
    return lambda v: None if v[feature] else text


def _missing_assets(v: Values) -> str | None:
    if not (v["image_share"] or v["style_share"]):
        return "no images or styles"
    if not v["referred_assets"]:
        return "its assets were asked for with no referer"
    if v["referred_assets"] <= v["pages"]:
        return f"only {counted(v['referred_assets'], 'asset')} with a referer, for {_pages(v)}"
    if not (v["style_share"] or v["script_share"]):
        return "no styles or scripts"
    return None if v["image_share"] else "no images"


def _loaded_assets(v: Values) -> str | None:
    assets = counted(v["referred_assets"], "asset")
    return f"it loaded {assets} for {_pages(v)}" if v["rendered"] and v["pages"] else None


def _no_clicks(v: Values) -> str | None:
    if v["pages"] < 2 or v["clicks"]:
        return None
    if not v["referred_page_share"]:
        return f"{_pages(v)}, none reached by a link"
    return f"{_pages(v)}, and no link to another followed after time to read"


def _stay(v: Values) -> str | None:
    if not (v["clicks"] and v["duration"] >= 10 * v["pages"]):
        return None
    seconds = v["duration"]
    span = counted(seconds, "second") if seconds < 120 else counted(seconds / 60, "minute")
    return f"{_pages(v)} in {span}"


def _crowd(v: Values) -> str | None:
    """The network's counts fade and are weighed, so they are no numbers to quote."""
    is_bare = v["network_bare"] >= 2 and v["network_rendered_share"] < 0.5
    return "other sessions from its network loaded no assets" if is_bare else None


def _pages(v: Values) -> str:
    return counted(v["pages"], "page")


def _table(*rows: tuple[str, str, Words]) -> dict[str, Wording]:
    return {name: Wording(topic, words) for topic, names, words in rows for name in names.split()}


_bare_pages = _share("bare_page_share", 0.5, "page", "no assets followed {}")
_ASSETS = "referred_assets rendered referred_images image_share style_share script_share"
_ASSETS += " pages_per_image page_and_document_share"

# Topic, features, words.
# fmt: off
OF_ROBOTS = _table(
    ("assets", f"{_ASSETS} prompt_assets", _missing_assets),
    ("assets", "bare_page_share", lambda v: _missing_assets(v) or _bare_pages(v)),
    ("icon", "icon", _unless("icon", "it did not ask for the site's icon")),
    ("trickle", "trickle_share trickled_assets",
        _count("trickled_assets", 2, "asset", "{} came one by one, not with a page")),
    ("pace", "peak_pages_per_minute", _count("peak_pages_per_minute", 5, "page", "{} in a minute")),
    ("pace", "pages hits pages_and_documents", _count("pages", 10, "page", "{} in one session")),
    ("pace", "distinct_pages", _count("distinct_pages", 10, "different page", "{}")),
    ("size", "kilobytes",
        lambda v: f"{v['kilobytes'] / 1000:,.0f} MB fetched" if v["kilobytes"] >= 1e4 else None),
    ("files", "document_share", _share("document_share", 0.3, "request", "{} asked for documents")),
    ("files", "archive_share", _share("archive_share", 0.3, "request", "{} asked for archives")),
    ("method", "head_share", _share("head_share", 0.1, "request", "{} used HEAD")),
    ("referer", "blank_referer_share",
        _share("blank_referer_share", 0.5, "request", "{} had no referer")),
    ("referer", "entered_by_link", _unless("entered_by_link", "it did not arrive by a link")),
    ("referer", "self_referer_share",
        _share("self_referer_share", 0.3, "page", "the referer of {} was the page itself")),
    ("links", "clicks referred_page_share", _no_clicks),
    ("repeats", "repeat_share", _share("repeat_share", 0.5, "request", "{} repeated a path")),
    ("errors", "error_share client_error_share",
        _share("error_share", 0.2, "request", "{} failed")),
    ("past", "earlier_bare", _count("earlier_bare", 1, "earlier visit", "{} without assets")),
    ("past", "earlier_pageless",
        _count("earlier_pageless", 2, "earlier visit", "{} without a page")),
    ("past", "earlier_rendered returning_by_link",
        _unless("earlier_rendered", "no earlier visit with assets is known")),
    ("address", "address_agents",
        lambda v: f"its address has shown at least {v['address_agents'] + 1:.0f} user agents"
        if v["address_agents"] >= 2 else None),
    ("network", "network_bare network_sessions network_rendered_share", _crowd),
    ("pace", "excess_pages", _count("excess_pages", 1, "page", "{} more than its links explain")),
    ("pace", "hasty_pages",
        lambda v: f"{_pages(v)} in {v['duration'] + 1:.0f} s" if v["hasty_pages"] else None),
    ("beat", "steady_share", _share("steady_share", 0.3, "page", "{} came on a steady beat")),
    ("cache", "refetched_code",
        _count("refetched_code", 2, "file", "it fetched {} again that a browser would cache")),
    ("burst", "same_bursts owner_same_bursts",
        lambda v: "its neighbours fetched the same burst of assets, with nothing cached"
        if v["same_bursts"] or v["owner_same_bursts"] else None),
    ("owner", "hosting", _if("hosting", "its network's owner hosts servers")),
    ("owner", "owner_lone_pages",
        lambda v: "many lone deep pages went to its network's owner"
        if v["owner_lone_pages"] >= 5 else None),
    ("owner", "owner_unbrowsed",
        lambda v: "browsers of its network's owner seldom follow a link"
        if v["owner_unbrowsed"] >= 5 else None),
    ("browser", "browser_age", _if("browser_age", "its browser is far older than the readers'")),
    ("headers", "missing_traits",
        _if("missing_traits", "it lacks the HTTP version or headers that readers' browsers have")),
)
OF_PEOPLE = _table(
    ("assets", f"{_ASSETS} bare_page_share", _loaded_assets),
    ("assets", "prompt_assets", _count("prompt_assets", 2, "asset", "{} came right behind a page")),
    ("icon", "icon", _if("icon", "it asked for the site's icon")),
    ("icon", "fonts", _count("fonts", 1, "font", "it loaded {}")),
    ("pace", "peak_hits_per_second",
        lambda v: f"{v['peak_hits_per_second'] + 1:.0f} requests at once, as when a page loads"
        if v["rendered"] and v["peak_hits_per_second"] >= 2 else None),
    ("pace", "duration", _stay),
    ("links", "clicks referred_page_share",
        _count("clicks", 1, "link", "it followed {} after time to read")),
    ("links", "followed_links followed_share",
        _count("followed_links", 1, "link", "it followed {} at a reader's pace")),
    ("calls", "own_calls", _count("own_calls", 1, "call", "its page made {} of its own")),
    ("entry", "people_at_entry people_at_home",
        lambda v: "it began where people often do"
        if v["people_at_entry"] + v["people_at_home"] >= 0.25 else None),
    ("past", "earlier_followed", _if("earlier_followed", "it followed links on an earlier visit")),
    ("referer", "entered_by_link blank_referer_share",
        _if("entered_by_link", "it arrived by a link")),
    ("cookies", "cookie_share", _share("cookie_share", 0.5, "request", "cookies came with {}")),
    ("cache", "not_modified_share revalidated_share",
        _share("not_modified_share", 0.1, "request", "its cache was up to date for {}")),
    ("past", "earlier_rendered returning_by_link",
        _count("earlier_rendered", 1, "earlier visit", "it loaded assets on {}")),
    ("past", "earlier_browsed", _if("earlier_browsed", "it browsed on an earlier visit")),
    ("past", "same_entry", _if("same_entry", "it came back to where its last visit began")),
    ("network", "network_browsed", _if("network_browsed", "someone browsed from its network")),
)
# fmt: on
