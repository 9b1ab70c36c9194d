"""Kinds: what sort of robot a session is, or what a session with no page is doing."""

import numpy as np

from footfall.models.columns import Column, Mask, objects
from footfall.models.robots.agents import Claim
from footfall.models.robots.rules import Cases


def robot_kinds(s: Cases) -> Column:
    b, c = s.b, s.c
    kinds = c.crawler_kind.copy()
    is_plain = (kinds == "other") | (kinds == "http_library")
    kinds[s.claims(Claim.BROWSER)] = "disguised"
    kinds[is_plain & (b.pages == 0) & (b.images > 4 * (b.hits - b.images))] = "image_harvester"
    kinds[c.is_beside_scanner] = "scanner"
    return kinds


def pageless_kinds(s: Cases) -> Column:
    """Name what each session would be doing if it has no page view. The first that fits counts."""
    b = s.b
    is_browser = s.claims(Claim.BROWSER, Claim.DOUBTFUL)
    is_tab = is_browser & (b.referred > 0)
    table: dict[str, Mask] = {
        "refused": b.hits == 0,
        "feed_reader": 2 * b.feeds >= b.hits,
        "download": 2 * (b.documents + b.media + b.archives) >= b.hits,
        "open_tab": is_tab & ((s.c.earlier_loaded > 0) | (b.referred > b.referred_assets)),
        "embed": is_tab & (b.assets > 0),
        "app": s.claims(Claim.PROGRAM, Claim.APP) & (b.images <= b.icons) | (b.writes > 0),
        "mail_client": (b.images > b.icons) & ~s.claims(Claim.PROGRAM),
        "dead_end": b.page_requests + b.client_errors > 0,
        "asset_fetcher": b.assets > 0,
        "other": np.ones(len(b), bool),
    }
    kinds: Column = objects(table)[np.array(list(table.values())).argmax(axis=0)]
    return kinds
