"""The verdict rules: one ordered table, with the fuzzy model as a row of it.

The first rule that applies to a session decides. The exemptions follow the model: the first that
applies to what the model said makes it `undecided`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from footfall.models.columns import Column, Mask
from footfall.models.robots.agents import Claim
from footfall.models.robots.cases import EARLY_PAGES, HASTY_PAGES, Cases
from footfall.models.robots.probes import MANY_SECRETS, SEARCH_MISSES

# More images than a newsletter has, and more than a program fetches for a person.
HARVEST_IMAGES, PROGRAM_IMAGES = 200, 20
# With this many repeated requests, a session is an open tab that polls.
MANY_REPEATS = 5
# Where so many of the arrivals are people, and such a share, a lone page is often a warm cache.
BUSY_PEOPLE, BUSY_SHARE = 10, 0.25

CORRECTED = "the operator has corrected its verdict"


class VerdictRule(NamedTuple):
    """A named condition, and the verdict that follows from it."""

    name: str
    applies: Callable[[Cases], Mask]
    verdict: str  # that it gives; of an exemption, the model's verdict that it withholds
    reason: str
    kind: str | None = None
    quotes: Callable[[Cases], Column] | None = None  # fills the {} in its reason


def _is_scanner(s: Cases) -> Mask:
    is_no_accident = ~s.b.loaded_assets | (s.b.secrets >= MANY_SECRETS)
    return (s.b.hostile > 0) & s.c.is_beside_scanner & is_no_accident


def _is_mail_proxy(s: Cases) -> Mask:
    return s.claims(Claim.MAIL_PROXY) | (s.c.is_mail_proxy & (s.b.page_requests == 0))


def _is_sync_client(s: Cases) -> Mask:
    is_program = ~s.claims(Claim.BROWSER) & ((s.b.syncs > 0) | ~s.claims(Claim.UNKNOWN))
    return s.b.is_signed_in & is_program


def _got_only_errors(s: Cases) -> Mask:
    """Spares a named program's routine 404s, and a person's one dead link."""
    b = s.b
    is_aimless = (b.hostile > 0) | (b.probes > 2) | s.claims(Claim.NOTHING)
    has_failed = (b.hits > 0) & (b.client_errors == b.hits) & (b.referred + b.assets == 0)
    is_due = (b.pages == 0) | s.c.has_waited | (b.probes >= SEARCH_MISSES)
    is_search = (s.is_guessing_paths & is_due | has_failed & is_aimless) & ~s.has_loaded_assets
    return (is_search & ~s.claims(Claim.PROGRAM, Claim.APP)) | s.is_guessing_scripts


def _is_failed_member(s: Cases) -> Mask:
    b, c = s.b, s.c
    asked = (b.pages == 0) & (b.page_requests > 0) & c.serves_assets & ~s.has_loaded_assets
    return asked & (c.campaign_addresses > 0) & c.has_waited & (b.referred_assets == 0)


def _has_failed_challenge(s: Cases) -> Mask:
    b, c = s.b, s.c
    is_due = c.is_challenging & c.has_waited & s.claims(Claim.BROWSER) & (b.refusals > 0)
    return is_due & (b.passes + b.pages + b.referred_assets == 0) & ~s.has_loaded_assets


def _images(s: Cases) -> Any:
    return s.b.images - s.b.repeats + s.c.earlier_images * s.claims(Claim.PROGRAM)


def _is_harvester(s: Cases) -> Mask:
    images, is_program = _images(s), s.claims(Claim.PROGRAM) & (s.b.feeds == 0)
    is_many = (images >= HARVEST_IMAGES) & (s.b.referred == 0)
    return (s.b.pages == 0) & (s.b.images > 0) & (is_many | is_program & (images >= PROGRAM_IMAGES))


def _lacks_assets(s: Cases) -> Mask:
    return ~(s.c.serves_assets | s.has_loaded_assets) & (s.b.pages < EARLY_PAGES)


def _only_revalidates(s: Cases) -> Mask:
    """Leaves out a crawler that revalidates: its network fetched those pages bare before."""
    b, c = s.b, s.c
    return b.is_revalidating & (b.pages < 2 * HASTY_PAGES) & (c.network_bare < 1 + c.network_loaded)


def _is_at_busy_entry(s: Cases) -> Mask:
    """Leaves out the home page, to which one-off robots come however many people do."""
    b, c = s.b, s.c
    is_busy = (c.entry_people >= BUSY_PEOPLE) & (c.entry_people >= BUSY_SHARE * c.entry_sessions)
    is_lone = (b.distinct_pages == 1) & ~b.entered_at_home & (c.earlier_bare < 2)
    return is_busy & is_lone & (c.network_bare < 2 * (1 + c.network_loaded))


def _is_open_tab(s: Cases) -> Mask:
    b = s.b
    is_tab = s.has_loaded_assets | (b.referred > b.self_referred_pages + b.heads)
    repeats = (b.repeats >= np.maximum(MANY_REPEATS, b.hits / 2)) & (b.duration >= b.repeats)
    only_calls = (b.calls >= np.maximum(b.pages - 1, EARLY_PAGES)) & (b.pages < HASTY_PAGES)
    return (is_tab & repeats) | (only_calls & (b.self_referred_pages == 0))


def _is_unproven(s: Cases) -> Mask:
    is_odd = (s.c.is_hosted | s.claims(Claim.DOUBTFUL)) & (s.b.followed_links == 0)
    return (is_odd | s.is_member & (s.b.followed_links < 2)) & ~s.has_browsed


# fmt: off
RULES = (
    # By what it is.
    VerdictRule("corrected_human", lambda s: s.c.corrected == "human", "human", CORRECTED),
    VerdictRule("corrected_robot", lambda s: s.c.corrected == "robot", "robot", CORRECTED),
    VerdictRule("allow_list", lambda s: s.c.listed == "allow", "human", "it is on the allow list"),
    VerdictRule("deny_list", lambda s: s.c.listed == "deny", "robot", "it is on the deny list"),
    VerdictRule("scanner", _is_scanner, "robot",
        "it asked for secret files or admin pages that are not there", "scanner"),
    VerdictRule("mail_proxy", _is_mail_proxy, "undecided",
        "a mail proxy fetches images for people", "mail_proxy"),
    VerdictRule("sync_client", _is_sync_client, "undecided",
        "it is a program that is logged in", "sync_client"),
    VerdictRule("declared", lambda s: s.claims(Claim.ROBOT), "robot",
        "its user agent names {}", quotes=lambda s: s.c.crawler),
    VerdictRule("robots_txt", lambda s: (s.b.robots_txt > 0) & ~s.has_browsed, "robot",
        "it fetched robots.txt"),
    VerdictRule("no_headers", lambda s: s.claims(Claim.UNKNOWN), "undecided",
        "the log has no user agents or referers to judge by"),
    # Sessions that the model cannot judge, since they have no page.
    VerdictRule("errors", _got_only_errors, "robot",
        "it asked mostly for paths that do not exist", "scanner"),
    VerdictRule("failed_member", _is_failed_member, "robot",
        "it asked for a page, got none and loaded no assets"),
    VerdictRule("failed_challenge", _has_failed_challenge, "robot",
        "it was turned away, and passed no challenge"),
    VerdictRule("harvester", _is_harvester, "robot", "{} images, and no page", quotes=_images),
    VerdictRule("no_page", lambda s: (s.b.pages == 0) | s.only_calls, "undecided",
        "it viewed no page"),
    MODEL := VerdictRule("model", lambda s: np.ones(len(s.b), bool), "by its score", ""),
    # Exemptions.
    VerdictRule("logged_in", lambda s: s.b.is_signed_in, "robot", "it is logged in"),
    VerdictRule("passed", lambda s: (s.b.passes > 0) & (s.b.pages < EARLY_PAGES), "robot",
        "it passed a challenge, and has not gone on to crawl"),
    VerdictRule("no_assets", _lacks_assets, "robot",
        "its assets are served from elsewhere, and little else tells"),
    VerdictRule("revalidation", _only_revalidates, "robot",
        "it only asked whether pages in its cache had changed"),
    VerdictRule("busy_entry", _is_at_busy_entry, "robot",
        "one page where people often arrive; its assets may have been cached"),
    VerdictRule("open_tab", _is_open_tab, "robot",
        "it polls, or makes calls right behind one page, as an open tab does"),
    VerdictRule("unproven", _is_unproven, "human",
        "it has not browsed, and its network or its user agent is like a robot's"),
)
# fmt: on
