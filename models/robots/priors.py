"""What training takes for granted: which way each feature points, and a few slopes.

Labelled people are few, and some declared robots render pages as people do. Left free, a fit finds
quirks that hold on one site only, such as that more assets mean a robot. So a feature can only
push a score one way, and the examples decide how far.
"""

from collections.abc import Iterable

from footfall.models.robots.features import FEATURES
from footfall.models.robots.fuzzy import Array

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
# The features that are learned, each with the sign of its slopes. Those of FEATURES that are
# neither here nor in SET_SLOPES serve older models, and the comparison with the paper.
SIGNS = dict.fromkeys(_TOWARDS_ROBOT.split(), 1) | dict.fromkeys(_TOWARDS_PERSON.split(), -1)

# What `networks.database` tells. Each is 0 without it.
OF_OWNER = "hosting", "owner_lone_pages", "owner_unbrowsed", "owner_same_bursts"

# Labelled robots name themselves, so they forge no browser, header or referer, and cannot teach
# these. Their slopes are set instead, so that each alone can make a plain person doubtful.
SET_SLOPES = {"browser_age": 0.4, "missing_traits": 0.7, "excess_pages": 1.1, "hasty_pages": 1.0}


def columns_of(names: Iterable[str]) -> list[int]:
    return list(map(list(FEATURES).index, names))


def without(rows: Array, names: Iterable[str]) -> Array:
    """Copy rows of features, as if some had not been seen."""
    rows = rows.copy()
    rows[:, columns_of(names)] = 0
    return rows
