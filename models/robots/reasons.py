"""Why the model gave a score, in plain words.

A score is the firing-weighted mean of the rules' linear proposals, so a feature's part in it is
its firing-weighted slope, times how far the session lies from the middle of the rules' centres.
The features that push hardest towards the session's side are put into words.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from footfall.models.columns import Column
from footfall.models.plurals import quantity
from footfall.models.robots.features import FEATURES, scaled
from footfall.models.robots.fuzzy import terms_of
from footfall.models.robots.model import HUMAN_SCORE, RobotModel

MOST_REASONS = 3
# A smaller part of the score would not be worth an operator's time.
LEAST_PUSH = 0.005
# The last bits of a matrix product depend on how many rows it has, and must not break a tie.
PRECISION = 1e6

Values = dict[str, float]


class Wording(NamedTuple):
    """How to word some features. `words` gives None unless the session's values bear it out."""

    topic: str  # two reasons on one topic would say the same thing twice
    features: str  # their names; _count, _share, _if and _unless read the first
    words: Callable[[Values], str | None]


def reasons_for(model: RobotModel, features: Column, scores: Column) -> list[tuple[str, ...]]:
    """Word each row's reasons for its score: the strongest first, each on another topic."""
    rows, as_robot = scaled(features), scores > HUMAN_SCORE
    firings = model.sugeno.firings(terms_of(rows))
    pushes = (firings.T @ model.slopes) * (rows - model.middle)
    pushes *= (np.where(as_robot, 1, -1) / firings.sum(axis=0))[:, None]
    ranks = np.rint(pushes * -PRECISION) * _IS_WORDED[as_robot.astype(int)]
    ranked = ranks.argsort(axis=1, kind="stable").tolist()
    counts = (ranks <= -LEAST_PUSH * PRECISION).sum(axis=1).tolist()
    return list(map(_worded, features.tolist(), as_robot.tolist(), ranked, counts))


def _worded(row: list[float], as_robot: bool, ranked: list[int], strong: int) -> tuple[str, ...]:
    v, wordings = dict(zip(FEATURES, row, strict=True)), OF_ROBOTS if as_robot else OF_PEOPLE
    by_topic: dict[str, str] = {}
    for column in ranked[:strong]:
        topic, _, words = wordings[_NAMES[column]]
        if topic not in by_topic and (reason := words(v)):
            by_topic[topic] = reason
            if len(by_topic) == MOST_REASONS:
                break
    if not by_topic:
        return (f"no single trait stands out in {quantity(v['hits'], 'request')}",)
    return tuple(by_topic.values())


def _count(topic: str, features: str, least: int, noun: str, text: str) -> Wording:
    name = features.split()[0]

    def words(v: Values) -> str | None:
        return text.format(quantity(v[name], noun)) if v[name] >= least else None

    return Wording(topic, features, words)


def _share(topic: str, features: str, least: float, noun: str, text: str) -> Wording:
    name = features.split()[0]

    def words(v: Values) -> str | None:
        whole = v["pages" if noun == "page" else "hits"]
        if v[name] < least or not (part := round(v[name] * whole)):
            return None
        if whole == 1:
            return text.format(f"its only {noun}")
        return text.format(f"{'all' if part == whole else f'{part:,} of'} {quantity(whole, noun)}")

    return Wording(topic, features, words)


def _if(topic: str, features: str, text: str, least: int = 0) -> Wording:
    name = features.split()[0]
    return Wording(topic, features, lambda v: text if v[name] and v[name] >= least else None)


def _unless(topic: str, features: str, text: str) -> Wording:
    name = features.split()[0]
    return Wording(topic, features, lambda v: None if v[name] else text)


def _missing_assets(v: Values) -> str | None:
    if not (v["image_share"] or v["style_share"]):
        return "no images or styles"
    if not v["referred_assets"]:
        return "its assets were asked for with no referer"
    if v["referred_assets"] <= v["pages"]:
        return f"only {quantity(v['referred_assets'], 'asset')} with a referer, for {_pages(v)}"
    if not (v["style_share"] or v["script_share"]):
        return "no styles or scripts"
    return None if v["image_share"] else "no images"


def _loaded_assets(v: Values) -> str | None:
    assets = quantity(v["referred_assets"], "asset")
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
    span = quantity(seconds, "second") if seconds < 120 else quantity(seconds / 60, "minute")
    return f"{_pages(v)} in {span}"


def _bare_network(v: Values) -> str | None:
    """Quotes no number: the network's counts decay and are weighted."""
    is_bare = v["network_bare"] >= 2 and v["network_rendered_share"] < 0.5
    return "other sessions from its network loaded no assets" if is_bare else None


def _pages(v: Values) -> str:
    return quantity(v["pages"], "page")


def _table(*wordings: Wording) -> dict[str, Wording]:
    return {name: each for each in wordings for name in each.features.split()}


_bare_pages = _share("assets", "bare_page_share", 0.5, "page", "no assets followed {}").words
_ASSETS = "referred_assets rendered referred_images image_share style_share script_share"
_ASSETS += " pages_per_image page_and_document_share"

# fmt: off
OF_ROBOTS = _table(
    Wording("assets", f"{_ASSETS} prompt_assets", _missing_assets),
    Wording("assets", "bare_page_share", lambda v: _missing_assets(v) or _bare_pages(v)),
    _unless("icon", "icon", "it did not ask for the site's icon"),
    _count("trickle", "trickled_assets trickle_share", 2, "asset",
        "{} came one by one, not with a page"),
    _count("pace", "peak_pages_per_minute", 5, "page", "{} in a minute"),
    _count("pace", "pages hits pages_and_documents", 10, "page", "{} in one session"),
    _count("pace", "distinct_pages", 10, "different page", "{}"),
    Wording("size", "kilobytes",
        lambda v: f"{v['kilobytes'] / 1000:,.0f} MB fetched" if v["kilobytes"] >= 1e4 else None),
    _share("files", "document_share", 0.3, "request", "{} asked for documents"),
    _share("files", "archive_share", 0.3, "request", "{} asked for archives"),
    _share("method", "head_share", 0.1, "request", "{} used HEAD"),
    _share("referer", "blank_referer_share", 0.5, "request", "{} had no referer"),
    _unless("referer", "entered_by_link", "it did not arrive by a link"),
    _share("referer", "self_referer_share", 0.3, "page", "the referer of {} was the page itself"),
    Wording("links", "clicks referred_page_share", _no_clicks),
    _share("repeats", "repeat_share", 0.5, "request", "{} repeated a path"),
    _share("errors", "error_share client_error_share", 0.2, "request", "{} failed"),
    _count("past", "earlier_bare", 1, "earlier visit", "{} without assets"),
    _count("past", "earlier_pageless", 2, "earlier visit", "{} without a page"),
    _unless("past", "earlier_rendered returning_by_link", "no earlier visit with assets is known"),
    Wording("address", "address_agents",
        lambda v: f"its address has shown at least {v['address_agents'] + 1:.0f} user agents"
        if v["address_agents"] >= 2 else None),
    Wording("network", "network_bare network_sessions network_rendered_share", _bare_network),
    _count("pace", "excess_pages", 1, "page", "{} more than its links explain"),
    Wording("pace", "hasty_pages",
        lambda v: f"{_pages(v)} in {v['duration'] + 1:.0f} s" if v["hasty_pages"] else None),
    _share("beat", "steady_share", 0.3, "page", "{} came on a steady beat"),
    _count("cache", "refetched_code", 2, "file", "it fetched {} again that a browser would cache"),
    Wording("burst", "same_bursts owner_same_bursts",
        lambda v: "its neighbours fetched the same burst of assets, with nothing cached"
        if v["same_bursts"] or v["owner_same_bursts"] else None),
    _if("owner", "hosting", "its network's owner hosts servers"),
    _if("owner", "owner_lone_pages", "many lone deep pages went to its network's owner", 5),
    _if("owner", "owner_unbrowsed", "browsers of its network's owner seldom follow a link", 5),
    _if("browser", "browser_age", "its browser is far older than the readers'"),
    _if("headers", "missing_traits",
        "it lacks the HTTP version or headers that readers' browsers have"),
)
OF_PEOPLE = _table(
    Wording("assets", f"{_ASSETS} bare_page_share", _loaded_assets),
    _count("assets", "prompt_assets", 2, "asset", "{} came right behind a page"),
    _if("icon", "icon", "it asked for the site's icon"),
    _count("icon", "fonts", 1, "font", "it loaded {}"),
    Wording("pace", "peak_hits_per_second",
        lambda v: f"{v['peak_hits_per_second'] + 1:.0f} requests at once, as when a page loads"
        if v["rendered"] and v["peak_hits_per_second"] >= 2 else None),
    Wording("pace", "duration", _stay),
    _count("links", "clicks referred_page_share", 1, "link", "it followed {} after time to read"),
    _count("links", "followed_links followed_share", 1, "link",
        "it followed {} at a reader's pace"),
    _count("calls", "own_calls", 1, "call", "its page made {} of its own"),
    Wording("entry", "people_at_entry people_at_home",
        lambda v: "it began where people often do"
        if v["people_at_entry"] + v["people_at_home"] >= 0.25 else None),
    _if("past", "earlier_followed", "it followed links on an earlier visit"),
    _if("referer", "entered_by_link blank_referer_share", "it arrived by a link"),
    _share("cookies", "cookie_share", 0.5, "request", "cookies came with {}"),
    _share("cache", "not_modified_share revalidated_share", 0.1, "request",
        "its cache was up to date for {}"),
    _count("past", "earlier_rendered returning_by_link", 1, "earlier visit",
        "it loaded assets on {}"),
    _if("past", "earlier_browsed", "it browsed on an earlier visit"),
    _if("past", "same_entry", "it came back to where its last visit began"),
    _if("network", "network_browsed", "someone browsed from its network"),
)
# fmt: on

_NAMES = list(FEATURES)
_IS_WORDED = np.array([[name in side for name in FEATURES] for side in (OF_PEOPLE, OF_ROBOTS)])
