"""Labelling closed sessions by rule, as examples to train on.

A browser's user agent proves nothing, so a person is a visitor that was seen to browse. The model
sees that same behaviour, and would learn that people always follow a link. Three kinds of
example that did not earn their own label keep it honest: a proven visitor's other sessions, the
opening of a session as it stood before its first click, and a copy stripped of its assets.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from msgspec import Struct

from footfall.models.columns import Column
from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.context import History, SessionContext
from footfall.models.robots.features import snapshot_of
from footfall.models.robots.probes import MANY_MISSING
from footfall.models.robots.verdict import Verdict

# Most visitors never prove anything, and each of them carries this many snapshots.
MAX_UNLABELLED = 2
# So many pages with a referer, none of which leads from one to another, are no proof of a person.
FORGED_PAGES = 4


class Example(Struct, array_like=True, frozen=True, gc=False):
    """A labelled snapshot. Stored as an array: add new fields at the end, with a default."""

    id: str
    client: str
    time: int
    robot: bool
    features: bytes  # a snapshot
    is_stripped: bool = False  # of its assets


class Labelling(IntEnum):
    """The label that a closed session earns."""

    NOTHING = 0
    PERSON = 1
    ROBOT = 2
    UNPROVEN = 3  # a browser, whose later sessions may yet show a person


def label(b: Behaviour, c: SessionContext) -> Column:
    """Label closed sessions. Where the evidence is missing or mixed, there is no label."""
    is_browser, browsed = c.claim == Claim.BROWSER, b.browsed | c.earlier_browsed
    robots_txt = (b.robots_txt > 0) | c.earlier_robots_txt
    unproven = np.where(is_browser, Labelling.UNPROVEN, Labelling.NOTHING)
    # Some scanners render pages too, and some crawlers send one forged referer with everything.
    is_suspect = (b.secrets > 0) | (b.probes >= MANY_MISSING)
    is_suspect |= (b.referred_pages >= FORGED_PAGES) & (b.followed_links == 0)
    is_welcome = (c.listed == "allow") | (c.corrected == "human")
    table: list[tuple[Column, Any]] = [
        ((c.claim == Claim.UNKNOWN) | (b.pages == 0) | ~c.serves_assets, Labelling.NOTHING),
        (c.corrected == "robot", Labelling.ROBOT),
        # A welcome robot is no example of a person.
        (is_welcome, np.where(is_browser, Labelling.PERSON, Labelling.NOTHING)),
        ((c.claim == Claim.ROBOT) | (c.listed == "deny"), Labelling.ROBOT),
        (np.isin(c.claim, (Claim.MAIL_PROXY, Claim.DOUBTFUL)), Labelling.NOTHING),
        (is_suspect & ~robots_txt, Labelling.NOTHING),
        # A script can press the button, and only suspects are challenged.
        (b.passes > 0, Labelling.NOTHING),
        (robots_txt, np.where(browsed, unproven, Labelling.ROBOT)),
        (browsed & is_browser, Labelling.PERSON),
    ]
    labels: Column = np.select([when for when, _ in table], [then for _, then in table], unproven)
    return labels


def stripped_copy(b: Behaviour, c: SessionContext) -> bytes:
    """Give the snapshot of one session that is counted without its assets, as from a warm cache.

    It is empty if nothing of a person is left, since it would then teach that robots are people.
    """
    return snapshot_of(b, c.without_assets()) if (b.clicks + b.own_calls).any() else b""


def examples_of(
    verdict: Verdict, label: int, history: History, opening: bytes, stripped: bytes
) -> list[Example]:
    """Give a closed session's examples, or keep its snapshot until its visitor proves a person.

    `opening` and `stripped` are the snapshots of its two copies. Either may be empty.
    """
    if label == Labelling.UNPROVEN:
        history.unlabelled = (*history.unlabelled, verdict.features)[:MAX_UNLABELLED]
        return []
    snapshots = [verdict.features, *history.unlabelled, opening, stripped]
    history.unlabelled, common = (), (verdict.client, verdict.time, label == Labelling.ROBOT)
    return [
        Example(f"{verdict.session}.{number}", *common, snapshot, number == len(snapshots) - 1)
        for number, snapshot in enumerate(snapshots)
        if snapshot
    ]
