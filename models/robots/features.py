"""The features that the robot model reads, drawn from a session's counts."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from footfall.models.columns import Column
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.context import SessionContext

# Name and ceiling. A feature is scaled to 0..1 on a log scale, which its ceiling ends.
# A snapshot is one session's features as bytes, in this order. Add new ones at the end, with 0 for
# "not seen".
FEATURES = {
    "duration": 3_600,
    "hits": 300,
    "pages": 50,
    "distinct_pages": 50,
    "pages_and_documents": 50,
    "peak_pages_per_minute": 30,
    "kilobytes": 20_000,
    "kilobytes_per_second": 5_000,
    "page_and_document_share": 1,
    "image_share": 1,
    "style_share": 1,
    "script_share": 1,
    "document_share": 1,
    "media_share": 1,
    "archive_share": 1,
    "other_share": 1,
    "pages_per_image": 20,
    "head_share": 1,
    "blank_referer_share": 1,
    "cookie_share": 1,
    "repeat_share": 1,
    "same_directory_share": 1,
    "mean_depth": 8,
    "depth_deviation": 4,
    "error_share": 1,
    "client_error_share": 1,
    "bare_page_share": 1,
    "referred_assets": 30,
    "rendered": 1,
    "referred_images": 10,
    "icon": 1,
    "referred_page_share": 1,
    "clicks": 3,
    "entered_by_link": 1,
    "self_referer_share": 1,
    "peak_hits_per_second": 20,
    "earlier_rendered": 3,
    "earlier_bare": 10,
    "returning_by_link": 1,
    "earlier_browsed": 1,
    "prompt_assets": 10,
    "trickle_share": 1,
    "trickled_assets": 30,
    "assets_before_page": 5,
    "not_modified_share": 1,
    "fonts": 2,
    "same_entry": 1,
    "earlier_pageless": 10,
    "address_agents": 4,
    "network_bare": 20,
    "network_sessions": 100,
    "network_rendered_share": 1,
    "network_browsed": 1,
    "followed_links": 2,
    "followed_share": 1,
    "steady_share": 1,
    "own_calls": 3,
    "revalidated_share": 1,
    "earlier_followed": 2,
    "people_at_entry": 1,
    "people_at_home": 1,
    "excess_pages": 40,
    "hasty_pages": 4,
    "refetched_code": 10,
    "same_bursts": 5,
    "hosting": 1,
    "owner_lone_pages": 50,
    "owner_unbrowsed": 30,
    "owner_same_bursts": 5,
    "browser_age": 3,
    "missing_traits": 3,
}
# People put off updates, and releases with long support are this many years behind.
USUAL_AGE = 1
# Pages that a person may open by no link of the site's: with no assets, and with them.
UNLINKED_PAGES, SHOWN_PAGES = 4, 12
# Few people read more than this without one asset, whatever links they follow.
READ_PAGES = 20
# An application calls this many different paths at most.
MOST_CALLS = 200
# A page may bring this many frames with it, and nobody opens others at this rate.
FRAMED_PAGES, PAGES_A_SECOND = 6, 1

_LAYOUT = struct.Struct(f"<{len(FEATURES)}f")
_ROW = np.dtype(("<f4", len(FEATURES)))
_SCALES = 1 / np.log1p(np.array(list(FEATURES.values()), dtype=np.float64))


def features_of(b: Behaviour, c: SessionContext) -> NDArray[np.float32]:
    """The unscaled features: a row for each session, a column for each of FEATURES."""
    hits, pages = np.maximum(b.hits, 1), np.maximum(b.pages, 1)
    duration, kilobytes, mean_depth = b.end - b.start, b.size / 1000, b.depths / hits
    named = b.page_requests + b.assets + b.documents + b.media + b.archives
    burst, is_browser = b.burst, c.version > 0
    # One-off robots come to the home page too, however many people do.
    is_home, people_at_entry = b.entered_at_home, c.entry_people / (c.entry_sessions + 2)
    opened = (b.distinct_pages - b.calls) * ((c.earlier_loaded == 0) & (b.not_modified == 0))
    values = {
        "duration": duration,
        "hits": hits,
        "pages": b.pages,
        "distinct_pages": b.distinct_pages,
        "pages_and_documents": b.pages + b.documents,
        "peak_pages_per_minute": b.peak_minute_pages,
        "kilobytes": kilobytes,
        "kilobytes_per_second": kilobytes / (duration + 1),
        "page_and_document_share": (b.pages + b.documents) / hits,
        "image_share": b.images / hits,
        "style_share": b.styles / hits,
        "script_share": b.scripts / hits,
        "document_share": b.documents / hits,
        "media_share": b.media / hits,
        "archive_share": b.archives / hits,
        "other_share": (b.hits - named) / hits,
        "pages_per_image": b.pages / (b.images + 1),
        "head_share": b.heads / hits,
        "blank_referer_share": 1 - b.referred / hits,
        "cookie_share": b.cookies / hits,
        "repeat_share": b.repeats / hits,
        "same_directory_share": b.same_directory / hits,
        "mean_depth": mean_depth,
        "depth_deviation": np.sqrt(abs(b.depth_squares / hits - mean_depth * mean_depth)),
        "error_share": (b.client_errors + b.server_errors) / hits,
        "client_error_share": b.client_errors / hits,
        "bare_page_share": 1 - b.pages_with_assets / pages,
        "referred_assets": b.referred_assets,
        "rendered": b.loaded_assets,
        "referred_images": b.referred_images,
        "icon": b.icons > 0,
        "referred_page_share": b.referred_pages / pages,
        "clicks": b.clicks * (b.loaded_assets | (b.late_pages == 0)),
        "entered_by_link": b.entered_by_link,
        "self_referer_share": b.self_referred_pages / pages,
        "peak_hits_per_second": np.maximum(b.peak_second_hits - 1, 0),
        "earlier_rendered": c.earlier_loaded,
        "earlier_bare": c.earlier_bare,
        "returning_by_link": (c.earlier_loaded > 0) & (b.referred > 0),
        "earlier_browsed": c.earlier_browsed,
        "prompt_assets": b.prompt_assets,
        "trickle_share": b.trickled_assets / (b.referred_assets + 1),
        "trickled_assets": b.trickled_assets,
        "assets_before_page": b.assets_before_page,
        "not_modified_share": b.not_modified / hits,
        "fonts": b.fonts,
        "same_entry": (c.earlier_loaded > 0) & (c.earlier_entry == b.first_page),
        "earlier_pageless": c.earlier_pageless,
        "address_agents": np.maximum(c.address_agents - 1, 0),
        # A carrier's network is busy too, so these count for each person that was seen in it.
        "network_bare": c.network_bare / (1 + 5 * c.network_browsed),
        "network_sessions": c.network_sessions / (1 + 20 * c.network_browsed),
        "network_rendered_share": c.network_loaded / (c.network_sessions + 1),
        "network_browsed": c.network_browsed,
        "followed_links": b.followed_links,
        "followed_share": b.followed_links / np.maximum(b.pages - 1, 1),
        "steady_share": b.steady_pages / pages,
        "own_calls": b.own_calls,
        "revalidated_share": b.revalidated_pages / pages,
        "earlier_followed": c.earlier_followed,
        "people_at_entry": people_at_entry * ~is_home,
        "people_at_home": people_at_entry * is_home,
        "excess_pages": _excess_pages(b, c),
        "hasty_pages": np.maximum(opened - FRAMED_PAGES - PAGES_A_SECOND * duration, 0),
        "refetched_code": b.refetched_code,
        "same_bursts": c.network_same_bursts * ((burst > 0) & (burst == c.network_burst)),
        "hosting": c.is_hosted,
        "owner_lone_pages": c.owner_lone / (1 + 20 * c.owner_browsed),
        "owner_unbrowsed": c.owner_loaded / (1 + 10 * c.owner_browsed),
        "owner_same_bursts": c.owner_same_bursts * ((burst > 0) & (burst == c.owner_burst)),
        "browser_age": is_browser * np.maximum(c.usual_version - c.version - USUAL_AGE, 0),
        "missing_traits": is_browser * np.bitwise_count(c.usual_traits & ~b.traits),
    }
    return np.array([values[name] for name in FEATURES], "<f4").T


def _excess_pages(b: Behaviour, c: SessionContext) -> Column:
    """Count the pages beyond what its links and assets account for."""
    read = UNLINKED_PAGES + 2 * b.followed_links + b.revalidated_pages
    read = np.where(c.shows_assets, np.minimum(read, READ_PAGES), read)
    shown = SHOWN_PAGES + 2 * (b.followed_links + np.minimum(b.clicks, READ_PAGES))
    shown += np.minimum(b.calls, MOST_CALLS)
    has_loaded = b.loaded_assets | (c.earlier_loaded > 0)
    excess: Column = np.maximum(b.distinct_pages - np.where(has_loaded, shown, read), 0)
    return excess


def snapshot_of(b: Behaviour, c: SessionContext) -> bytes:
    """Of a single session."""
    return features_of(b, c).tobytes()


def values_in(features: bytes) -> tuple[float, ...]:
    return _LAYOUT.unpack_from(features.ljust(_LAYOUT.size, b"\0"))


def unpack(features: bytes) -> dict[str, float]:
    """A snapshot's features, by name."""
    return dict(zip(FEATURES, values_in(features), strict=True))


def scale(snapshots: Sequence[bytes]) -> NDArray[np.float64]:
    """One row a snapshot, one column a feature, each from 0 to 1.

    A snapshot from an older release is shorter, and has zeros for the features added since.
    """
    size = _LAYOUT.size
    packed = b"".join([row.ljust(size, b"\0")[:size] for row in snapshots])
    return scaled(np.frombuffer(packed, _ROW))


def scaled(features: NDArray[np.float32]) -> NDArray[np.float64]:
    rows = np.log1p(features, dtype=np.float64)
    rows *= _SCALES
    return np.minimum(rows, 1.0, out=rows)
