"""The features that the robot model reads. To add one:

1. Append it to FEATURES, with 0 for "not seen". Values are stored in that order, so no entry may
   move or go. It is a stored field, as is a new count in `Behaviour`: see streams/state/store.py.
2. Name it in _TOWARDS_ROBOT or _TOWARDS_PERSON to have it learned, or in FIXED_SLOPES.
3. Word it in reasons.py, or it is never given as a reason.

`footfall explain CLIENT LOG` now lists it, unless it is 0. Only a newly trained model reads it:
docs/model.md says how to train one, and how the shipped default.json was made.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.models.columns import Column, Mask
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.cases import Cases
from footfall.models.robots.context import SessionContext
from footfall.models.robots.fuzzy import Array

# People put off updates, and releases with long support are this many years behind.
USUAL_AGE = 1
# Pages that a person may open by no link of the site's: with no assets, and with them.
UNLINKED_PAGES, LOADED_PAGES = 4, 12
# Few people read more than this without one asset, whatever links they follow.
READ_PAGES = 20
# An application calls this many different paths at most.
MOST_CALLS = 200
# A page may bring this many frames with it, and nobody opens others at this rate.
FRAMED_PAGES, PAGES_A_SECOND = 6, 1


def _other_share(s: Cases) -> Any:
    b = s.b
    return (b.hits - b.page_requests - b.assets - b.documents - b.media - b.archives) / s.hits


def _depth_deviation(s: Cases) -> Any:
    return np.sqrt(abs(s.b.depth_squares / s.hits - (s.b.depths / s.hits) ** 2))


def _people_at_entry(s: Cases) -> Any:
    return s.c.entry_people / (s.c.entry_sessions + 2)


def _excess_pages(s: Cases) -> Any:
    """Count the pages beyond what its links and assets account for."""
    b = s.b
    read = UNLINKED_PAGES + 2 * b.followed_links + b.revalidated_pages
    read = np.where(s.c.serves_assets, np.minimum(read, READ_PAGES), read)
    loaded = LOADED_PAGES + 2 * (b.followed_links + np.minimum(b.clicks, READ_PAGES))
    loaded += np.minimum(b.calls, MOST_CALLS)
    return np.maximum(b.distinct_pages - np.where(s.has_loaded_assets, loaded, read), 0)


def _hasty_pages(s: Cases) -> Any:
    b = s.b
    opened = (b.distinct_pages - b.calls) * ((s.c.earlier_loaded == 0) & (b.not_modified == 0))
    return np.maximum(opened - FRAMED_PAGES - PAGES_A_SECOND * b.duration, 0)


def _has_burst(s: Cases, burst: Column) -> Mask:
    return (burst > 0) & (burst == s.b.burst)


def _browser_age(s: Cases) -> Any:
    return (s.c.version > 0) * np.maximum(s.c.usual_version - s.c.version - USUAL_AGE, 0)


def _missing_traits(s: Cases) -> Any:
    return (s.c.version > 0) * np.bitwise_count(s.c.usual_traits & ~s.b.traits)


# Each has a ceiling and a formula. The model sees it on a log scale, which is 1 at the ceiling.
# `s.b` is the sessions' Behaviour, and `s.c` their SessionContext.
FEATURES: dict[str, tuple[int, Callable[[Cases], Column]]] = {
    "duration": (3_600, lambda s: s.b.duration),
    "hits": (300, lambda s: s.hits),
    "pages": (50, lambda s: s.b.pages),
    "distinct_pages": (50, lambda s: s.b.distinct_pages),
    "pages_and_documents": (50, lambda s: s.b.pages + s.b.documents),
    "peak_pages_per_minute": (30, lambda s: s.b.peak_minute_pages),
    "kilobytes": (20_000, lambda s: s.b.size / 1000),
    "kilobytes_per_second": (5_000, lambda s: s.b.size / 1000 / (s.b.duration + 1)),
    "page_and_document_share": (1, lambda s: (s.b.pages + s.b.documents) / s.hits),
    "image_share": (1, lambda s: s.b.images / s.hits),
    "style_share": (1, lambda s: s.b.styles / s.hits),
    "script_share": (1, lambda s: s.b.scripts / s.hits),
    "document_share": (1, lambda s: s.b.documents / s.hits),
    "media_share": (1, lambda s: s.b.media / s.hits),
    "archive_share": (1, lambda s: s.b.archives / s.hits),
    "other_share": (1, _other_share),
    "pages_per_image": (20, lambda s: s.b.pages / (s.b.images + 1)),
    "head_share": (1, lambda s: s.b.heads / s.hits),
    "blank_referer_share": (1, lambda s: 1 - s.b.referred / s.hits),
    "cookie_share": (1, lambda s: s.b.cookies / s.hits),
    "repeat_share": (1, lambda s: s.b.repeats / s.hits),
    "same_directory_share": (1, lambda s: s.b.same_directory / s.hits),
    "mean_depth": (8, lambda s: s.b.depths / s.hits),
    "depth_deviation": (4, _depth_deviation),
    "error_share": (1, lambda s: (s.b.client_errors + s.b.server_errors) / s.hits),
    "client_error_share": (1, lambda s: s.b.client_errors / s.hits),
    "bare_page_share": (1, lambda s: 1 - s.b.pages_with_assets / s.pages),
    "referred_assets": (30, lambda s: s.b.referred_assets),
    "rendered": (1, lambda s: s.b.loaded_assets),
    "referred_images": (10, lambda s: s.b.referred_images),
    "icon": (1, lambda s: s.b.icons > 0),
    "referred_page_share": (1, lambda s: s.b.referred_pages / s.pages),
    "clicks": (3, lambda s: s.b.clicks * (s.b.loaded_assets | (s.b.late_pages == 0))),
    "entered_by_link": (1, lambda s: s.b.entered_by_link),
    "self_referer_share": (1, lambda s: s.b.self_referred_pages / s.pages),
    "peak_hits_per_second": (20, lambda s: np.maximum(s.b.peak_second_hits - 1, 0)),
    "earlier_rendered": (3, lambda s: s.c.earlier_loaded),
    "earlier_bare": (10, lambda s: s.c.earlier_bare),
    "returning_by_link": (1, lambda s: (s.c.earlier_loaded > 0) & (s.b.referred > 0)),
    "earlier_browsed": (1, lambda s: s.c.earlier_browsed),
    "prompt_assets": (10, lambda s: s.b.prompt_assets),
    "trickle_share": (1, lambda s: s.b.trickled_assets / (s.b.referred_assets + 1)),
    "trickled_assets": (30, lambda s: s.b.trickled_assets),
    "assets_before_page": (5, lambda s: s.b.assets_before_page),
    "not_modified_share": (1, lambda s: s.b.not_modified / s.hits),
    "fonts": (2, lambda s: s.b.fonts),
    "same_entry": (1, lambda s: (s.c.earlier_loaded > 0) & (s.c.earlier_entry == s.b.first_page)),
    "earlier_pageless": (10, lambda s: s.c.earlier_pageless),
    "address_agents": (4, lambda s: np.maximum(s.c.address_agents - 1, 0)),
    # A carrier's network is busy too, so these count for each person that was seen in it.
    "network_bare": (20, lambda s: s.c.network_bare / (1 + 5 * s.c.network_browsed)),
    "network_sessions": (100, lambda s: s.c.network_sessions / (1 + 20 * s.c.network_browsed)),
    "network_rendered_share": (1, lambda s: s.c.network_loaded / (s.c.network_sessions + 1)),
    "network_browsed": (1, lambda s: s.c.network_browsed),
    "followed_links": (2, lambda s: s.b.followed_links),
    "followed_share": (1, lambda s: s.b.followed_links / np.maximum(s.b.pages - 1, 1)),
    "steady_share": (1, lambda s: s.b.steady_pages / s.pages),
    "own_calls": (3, lambda s: s.b.own_calls),
    "revalidated_share": (1, lambda s: s.b.revalidated_pages / s.pages),
    "earlier_followed": (2, lambda s: s.c.earlier_followed),
    # One-off robots come to the home page too, however many people do.
    "people_at_entry": (1, lambda s: _people_at_entry(s) * ~s.b.entered_at_home),
    "people_at_home": (1, lambda s: _people_at_entry(s) * s.b.entered_at_home),
    "excess_pages": (40, _excess_pages),
    "hasty_pages": (4, _hasty_pages),
    "refetched_code": (10, lambda s: s.b.refetched_code),
    "same_bursts": (5, lambda s: s.c.network_same_bursts * _has_burst(s, s.c.network_burst)),
    "hosting": (1, lambda s: s.c.is_hosted),
    "owner_lone_pages": (50, lambda s: s.c.owner_lone / (1 + 20 * s.c.owner_browsed)),
    "owner_unbrowsed": (30, lambda s: s.c.owner_loaded / (1 + 10 * s.c.owner_browsed)),
    "owner_same_bursts": (5, lambda s: s.c.owner_same_bursts * _has_burst(s, s.c.owner_burst)),
    "browser_age": (3, _browser_age),
    "missing_traits": (3, _missing_traits),
}

# Labelled people are few, and a free fit finds one site's quirks, such as that more assets mean a
# robot. So a feature may push a score only one way, and the examples decide how far.
_TOWARDS_ROBOT = """
    pages distinct_pages peak_pages_per_minute page_and_document_share steady_share
    head_share blank_referer_share self_referer_share error_share client_error_share
    bare_page_share trickle_share trickled_assets assets_before_page refetched_code
    earlier_bare earlier_pageless address_agents network_bare network_sessions same_bursts
    hosting owner_lone_pages owner_unbrowsed owner_same_bursts"""
_TOWARDS_PERSON = """
    rendered referred_assets referred_images prompt_assets icon fonts peak_hits_per_second
    entered_by_link referred_page_share clicks followed_links followed_share own_calls
    cookie_share not_modified_share revalidated_share
    earlier_rendered earlier_browsed earlier_followed returning_by_link same_entry
    network_rendered_share network_browsed people_at_entry people_at_home"""
# A feature neither here nor in FIXED_SLOPES serves older models, or the comparison with the paper.
SIGNS = dict.fromkeys(_TOWARDS_ROBOT.split(), 1) | dict.fromkeys(_TOWARDS_PERSON.split(), -1)

# What `networks.database` tells. Each is 0 without it.
OF_OWNER = "hosting", "owner_lone_pages", "owner_unbrowsed", "owner_same_bursts"

# Labelled robots name themselves, so they forge no browser, header or referer, and cannot teach
# these. Their slopes are fixed instead, so that each alone can make a plain person doubtful.
FIXED_SLOPES = {"browser_age": 0.4, "missing_traits": 0.7, "excess_pages": 1.1, "hasty_pages": 1.0}

_LAYOUT = struct.Struct(f"<{len(FEATURES)}f")
_SCALES = 1 / np.log1p([ceiling for ceiling, _ in FEATURES.values()])


def features_of(s: Cases) -> NDArray[np.float32]:
    """Compute the unscaled features, a row for each session. A row's bytes are its *snapshot*."""
    return np.array([formula(s) for _, formula in FEATURES.values()], "<f4").T


def snapshot_of(b: Behaviour, c: SessionContext) -> bytes:
    """Compute the snapshot of a single session."""
    return features_of(Cases(b, c)).tobytes()


def values_in(features: bytes) -> tuple[float, ...]:
    """Read a snapshot. An older release's is shorter, and has 0 for the features added since."""
    return _LAYOUT.unpack_from(features.ljust(_LAYOUT.size, b"\0"))


def unpack(features: bytes) -> dict[str, float]:
    """Read a snapshot's features by name."""
    return dict(zip(FEATURES, values_in(features), strict=True))


def scale(snapshots: Sequence[bytes]) -> NDArray[np.float64]:
    """Give the scaled features of snapshots, a row for each."""
    size = _LAYOUT.size
    packed = b"".join([row.ljust(size, b"\0")[:size] for row in snapshots])
    return scaled(np.frombuffer(packed, "<f4").reshape(-1, len(FEATURES)))


def scaled(features: NDArray[np.float32]) -> NDArray[np.float64]:
    """Scale rows of features to 0..1."""
    rows = np.log1p(features, dtype=np.float64)
    rows *= _SCALES
    return np.minimum(rows, 1.0, out=rows)


def columns_of(names: Iterable[str]) -> list[int]:
    """Give the places of some features in a row."""
    return list(map(list(FEATURES).index, names))


def without(rows: Array, names: Iterable[str]) -> Array:
    """Copy rows of features, as if some had not been seen."""
    rows = rows.copy()
    rows[:, columns_of(names)] = 0
    return rows
