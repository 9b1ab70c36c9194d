"""The features that the robot model reads, drawn from a session's counts."""

import struct
from collections.abc import Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from footfall.models.robots.behaviour import Behaviour, History
from footfall.models.robots.neighbours import Address, Network

# Name and ceiling. A feature is scaled to 0..1 on a log scale, which its ceiling ends.
# Snapshots are stored in this order: add new features at the end, with 0 for "not seen".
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
}
_LAYOUT = struct.Struct(f"<{len(FEATURES)}f")
_ROW = np.dtype(("<f4", len(FEATURES)))
_SCALES = 1 / np.log1p(np.array(list(FEATURES.values()), dtype=np.float64))


def snapshot(b: Behaviour, history: History, address: Address, network: Network) -> bytes:
    """The unscaled features, packed in the order of FEATURES."""
    hits = b.hits or 1
    pages = b.pages or 1
    duration = b.end - b.start
    kilobytes = b.size / 1000
    _, images, styles, scripts, fonts, documents, media, archives, feeds, _, *others = b.resources
    mean_depth = b.depths / hits
    return _LAYOUT.pack(
        duration,
        hits,
        b.pages,
        b.distinct_pages,
        b.pages + documents,
        b.peak_minute_pages,
        kilobytes,
        kilobytes / (duration + 1),
        (b.pages + documents) / hits,
        images / hits,
        styles / hits,
        scripts / hits,
        documents / hits,
        media / hits,
        archives / hits,
        (feeds + sum(others)) / hits,
        b.pages / (images + 1),
        b.heads / hits,
        1 - b.referred / hits,
        b.cookies / hits,
        b.repeats / hits,
        b.same_directory / hits,
        mean_depth,
        sqrt(abs(b.depth_squares / hits - mean_depth * mean_depth)),
        (b.client_errors + b.server_errors) / hits,
        b.client_errors / hits,
        1 - b.dressed_pages / pages,
        b.referred_assets,
        b.rendered,
        b.referred_images,
        b.icon,
        b.referred_pages / pages,
        b.clicks,
        b.entered_by_link,
        b.self_referred_pages / pages,
        b.peak_second_hits - 1,
        history.rendered,
        history.bare,
        history.rendered > 0 and b.referred > 0,
        history.browsed,
        b.prompt_assets,
        b.trickled_assets / (b.referred_assets + 1),
        b.trickled_assets,
        b.assets_before_page,
        b.not_modified / hits,
        fonts,
        history.rendered > 0 and history.entry == b.first_page,
        history.pageless,
        max(0, len(address.agents) - 1),
        # A carrier's network is busy too, so these count for each person that was seen in it.
        network.bare / (1 + 5 * network.browsed),
        network.sessions / (1 + 20 * network.browsed),
        network.rendered / (network.sessions + 1),
        network.browsed,
    )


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
    rows = np.log1p(np.frombuffer(packed, _ROW), dtype=np.float64)
    rows *= _SCALES
    return np.minimum(rows, 1.0, out=rows)
