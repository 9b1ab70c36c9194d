"""The verdict rules: one ordered table, with the fuzzy model as a row of it.

The first rule that applies to a session decides. If it finds a robot by conduct alone, the
exemptions that follow the model are tried, and the first that applies makes it `undecided`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from footfall.models.columns import Column, Mask
from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.context import SessionContext
from footfall.models.robots.probes import MANY_MISSING

# The assets of an open session's first few pages may still be on their way.
EARLY_PAGES = 4
# Nobody opens different pages at this rate.
HASTY_PAGES_A_SECOND = 2
# A page may bring a few frames with it.
FRAMED_PAGES = 7
# Nobody keeps time this well.
STEADY_BEAT = 4
# No newsletter has this many images.
HARVEST_IMAGES = 200
# With this many, a session is an application or an open tab at work.
MANY_CALLS = 5
# Where this share of arrivals are people, a lone page is too often one of them with a warm cache.
BUSY_ENTRY = 0.25


class Cases:
    """The sessions to judge, a row for each, and the conditions that several rules share."""

    def __init__(self, behaviour: Behaviour, context: SessionContext) -> None:
        self.b, self.c = behaviour, context

    @cached_property
    def has_loaded_assets(self) -> Mask:
        """Now or on an earlier visit."""
        return self.b.loaded_assets | (self.c.earlier_loaded > 0)

    @cached_property
    def is_guessing_paths(self) -> Mask:
        b = self.b
        return (b.probes >= MANY_MISSING) & (2 * b.probes > b.hits) & ~b.loaded_assets

    @cached_property
    def has_probed(self) -> Mask:
        return self.c.is_beside_scanner | (self.is_guessing_paths & (self.c.identity != "verified"))

    @cached_property
    def lacks_assets(self) -> Mask:
        """Whether none of its site's assets reach the log. The model leans on them."""
        return ~(self.c.shows_assets | self.has_loaded_assets)

    @cached_property
    def only_calls(self) -> Mask:
        b = self.b
        return (b.page_requests == 0) & ((b.writes > 0) | (self.c.claim != Claim.BROWSER))

    @cached_property
    def seconds(self) -> Column:
        return self.b.end - self.b.start

    @cached_property
    def figures(self) -> dict[str, Column]:
        """What a rule's reason may quote."""
        b = self.b
        return {
            "crawler": self.c.crawler,
            "pages": b.pages,
            "distinct_pages": b.distinct_pages,
            "seconds": self.seconds + 1,
            "gap": b.gap,
            "images": b.images - b.repeats,
        }


class Rule(NamedTuple):
    name: str
    applies: Callable[[Cases], Mask]
    verdict: str
    reason: str
    kind: str | None = None


def _is_scanner(s: Cases) -> Mask:
    return (s.b.hostile > 0) & s.c.is_beside_scanner & ~s.b.loaded_assets


def _is_mail_proxy(s: Cases) -> Mask:
    return (s.c.claim == Claim.MAIL_PROXY) | (s.c.is_mail_proxy & (s.b.page_requests == 0))


def _is_sync_client(s: Cases) -> Mask:
    is_program = (s.c.claim != Claim.BROWSER) & ((s.b.syncs > 0) | (s.c.claim != Claim.UNKNOWN))
    return s.b.is_signed_in & is_program


def _fetched_robots_txt(s: Cases) -> Mask:
    return (s.b.robots_txt > 0) & ~(s.b.browsed | s.c.earlier_browsed)


def _is_failed_member(s: Cases) -> Mask:
    b, c = s.b, s.c
    asked = (b.pages == 0) & (b.page_requests > 0) & c.shows_assets & ~s.has_loaded_assets
    return asked & (c.campaign_addresses > 0) & c.final & (b.referred_assets == 0)


def _is_harvester(s: Cases) -> Mask:
    return (s.b.pages == 0) & (s.figures["images"] >= HARVEST_IMAGES) & (s.b.referred == 0)


def _is_hasty(s: Cases) -> Mask:
    least = np.where(s.b.loaded_assets, FRAMED_PAGES, EARLY_PAGES)
    pace = HASTY_PAGES_A_SECOND * (s.seconds + 1)
    return (s.b.distinct_pages - s.b.calls >= np.maximum(least, pace)) & (s.c.earlier_loaded == 0)


def _keeps_a_beat(s: Cases) -> Mask:
    return (s.b.beat >= STEADY_BEAT) & (s.b.distinct_pages > 1) & ~s.has_loaded_assets


def _is_too_early(s: Cases) -> Mask:
    return ~(s.c.final | s.b.loaded_assets | (s.b.pages >= EARLY_PAGES))


def _follows_no_link(s: Cases) -> Mask:
    return s.lacks_assets & (s.b.pages >= EARLY_PAGES) & (s.b.referred == 0)


def _does_not_read(s: Cases) -> Mask:
    pages = s.b.distinct_pages
    return s.lacks_assets & (pages >= 2 * EARLY_PAGES) & (s.seconds < 2 * pages)


def _reads(s: Cases) -> Mask:
    clicks, opened = s.b.clicks, s.b.pages - s.b.calls - 1
    return s.lacks_assets & (clicks > 0) & (2 * clicks >= opened) & (s.seconds >= 5 * opened)


def _is_application(s: Cases) -> Mask:
    return (s.b.calls >= MANY_CALLS) & (2 * s.b.calls >= s.b.pages) & s.has_loaded_assets


def _is_at_busy_entry(s: Cases) -> Mask:
    b, c = s.b, s.c
    is_lone = (b.distinct_pages == 1) & (b.hits <= 2) & (c.earlier_bare < 2)
    is_unsuspected = (c.network_bare < 2 * (1 + c.network_loaded)) & (c.campaign_addresses == 0)
    return is_lone & is_unsuspected & (c.people_at_entry >= BUSY_ENTRY)


def _is_open_tab(s: Cases) -> Mask:
    b = s.b
    is_tab = s.has_loaded_assets | (b.referred > b.self_referred_pages + b.heads)
    repeats = (b.repeats >= np.maximum(MANY_CALLS, b.hits / 2)) & (s.seconds >= b.repeats)
    return is_tab & repeats & ~s.only_calls


# fmt: off
RULES = (
    # By what it is.
    Rule("allow_list", lambda s: s.c.listed == "allow", "human", "it is on the allow list"),
    Rule("deny_list", lambda s: s.c.listed == "deny", "robot", "it is on the deny list"),
    Rule("scanner", _is_scanner, "robot",
         "it asked for secret files or ways in that are not there", "scanner"),
    Rule("mail_proxy", _is_mail_proxy, "undecided",
         "a mail proxy fetches images for people", "mail_proxy"),
    Rule("sync_client", _is_sync_client, "undecided",
         "it is a program that is logged in", "sync_client"),
    Rule("declared", lambda s: s.c.crawler.astype(bool), "robot", "its user agent names {crawler}"),
    Rule("robots_txt", _fetched_robots_txt, "robot", "it fetched robots.txt"),
    Rule("no_headers", lambda s: s.c.claim == Claim.UNKNOWN, "undecided",
         "the log has no user agents or referers to judge by"),
    # By its conduct.
    Rule("refused", lambda s: s.b.hits == 0, "undecided",
         "the server refused its requests, which is no evidence"),
    Rule("guessed_paths", lambda s: s.is_guessing_paths, "robot",
         "it asked mostly for paths that do not exist", "scanner"),
    Rule("failed_member", _is_failed_member, "robot", "it asked for a page and showed nothing"),
    Rule("harvester", _is_harvester, "robot", "{images} images, with no page and no referer"),
    Rule("no_page", lambda s: s.b.pages == 0, "undecided", "it viewed no page"),
    Rule("pace", _is_hasty, "robot", "{distinct_pages} different pages in {seconds} s"),
    Rule("beat", _keeps_a_beat, "robot", "one new path after another, every {gap} s"),
    Rule("too_early", _is_too_early, "undecided", "too little has been seen yet"),
    Rule("no_links", _follows_no_link, "robot", "{pages} pages, none of them reached by a link"),
    Rule("no_reading", _does_not_read, "robot",
         "{distinct_pages} different pages with no time to read them"),
    Rule("reading", _reads, "human", "it followed links after time to read"),
    Rule("no_assets", lambda s: s.lacks_assets, "undecided",
         "this log holds none of the site's assets, and little else tells"),
    MODEL := Rule("model", lambda s: np.ones(len(s.b), bool), "by its score", ""),
    # Exemptions.
    Rule("logged_in", lambda s: s.b.is_signed_in, "undecided", "it is logged in"),
    Rule("shared_browser", lambda s: s.b.browsed & (s.b.prompt_assets >= 2), "undecided",
         "it showed pages and followed links as browsers do, perhaps for several people"),
    Rule("application", _is_application, "undecided",
         "it showed a page that then made calls of its own"),
    Rule("api_client", lambda s: s.only_calls & (s.b.pages > 0), "undecided",
         "it only calls an API, as an app does"),
    Rule("busy_entry", _is_at_busy_entry, "undecided",
         "one page where people often arrive; its assets may have been cached"),
    Rule("open_tab", _is_open_tab, "undecided",
         "it repeats a few requests at a steady pace, as an open tab does"),
)
# fmt: on
