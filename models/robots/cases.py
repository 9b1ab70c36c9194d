"""The input of the verdict rules and of the features."""

from functools import cached_property, reduce
from operator import or_

import numpy as np

from footfall.models.columns import Column, Mask
from footfall.models.robots.agents import Claim
from footfall.models.robots.behaviour import Behaviour
from footfall.models.robots.context import SessionContext
from footfall.models.robots.probes import MANY_MISSING, SEARCH_MISSES

# The assets of an open session's first few pages may still be on their way, and a page's frames
# come before its assets. Each of these pages and requests calls for a verdict.
EARLY_PAGES, EARLY_REQUESTS = 4, 8
# Volume that no person has without assets: pages in a minute, and different ones in a session.
# Restored tabs and a page's own prefetches come to a dozen or two at once.
HASTY_PAGES, MANY_PAGES = 24, 100
# A campaign may borrow the readers' user agent. It has not if fewer than this share are like them.
FEW_PEOPLE = 0.005


class Cases:
    """The sessions to judge, a row for each, and the values that rules and features share.

    Throughout this package `s` is such a batch, `b` its behaviour and `c` its context.
    """

    def __init__(self, behaviour: Behaviour, context: SessionContext) -> None:
        self.b, self.c = behaviour, context

    def claims(self, *claims: Claim) -> Mask:
        return reduce(or_, (self.c.claim == int(claim) for claim in claims))

    @cached_property
    def hits(self) -> Column:
        """Its hits, but at least 1, to divide by."""
        return np.maximum(self.b.hits, 1)

    @cached_property
    def pages(self) -> Column:
        """Its pages, likewise."""
        return np.maximum(self.b.pages, 1)

    @cached_property
    def has_loaded_assets(self) -> Mask:
        """Whether it loaded a page's assets, now or on an earlier visit."""
        return self.b.loaded_assets | (self.c.earlier_loaded > 0)

    @cached_property
    def has_browsed(self) -> Mask:
        return self.b.browsed | self.c.earlier_browsed

    @cached_property
    def is_guessing_paths(self) -> Mask:
        b = self.b
        return (b.probes >= MANY_MISSING) & (2 * b.probes > b.hits) & ~b.loaded_assets

    @cached_property
    def is_guessing_scripts(self) -> Mask:
        """Whether it mostly missed paths such as .php. Its referers may be forged."""
        b = self.b
        return (b.missing_scripts >= 2 * MANY_MISSING) & (2 * b.missing_scripts > b.hits - b.assets)

    @cached_property
    def is_member(self) -> Mask:
        """Whether it is in a campaign that has next to no people."""
        c = self.c
        return (
            (c.campaign_addresses > 0) & (c.campaign_people < FEW_PEOPLE) & ~self.has_loaded_assets
        )

    @cached_property
    def has_probed(self) -> Mask:
        """Whether it is a scanner for sure. Dead links and routine 404s count only if very many."""
        b = self.b
        misses = np.maximum(b.probes, b.missing_scripts)
        is_meant = (b.hostile > 0) | (misses >= SEARCH_MISSES) | (self.c.crawler_kind == "scanner")
        has_searched = (self.is_guessing_paths | self.is_guessing_scripts) & is_meant
        return self.c.is_beside_scanner | (has_searched & (self.c.identity != "verified"))

    @cached_property
    def has_volume(self) -> Mask:
        """Whether it took more pages than a person can. A feed reader may take a batch at once."""
        b = self.b
        # An application's calls may be named like pages.
        sent = b.page_requests - b.revalidated_pages - b.calls * self.has_loaded_assets
        is_hasty = (np.minimum(sent, b.peak_minute_pages) >= HASTY_PAGES) & (b.feeds == 0)
        unlinked = np.minimum(sent, b.distinct_pages) - np.minimum(b.followed_links, MANY_PAGES)
        return (is_hasty & (b.distinct_pages > 2 * EARLY_PAGES)) | (unlinked >= MANY_PAGES)

    @cached_property
    def only_calls(self) -> Mask:
        """Whether it is an app, whose pages are all answers of an API."""
        b = self.b
        return (b.page_requests == 0) & ((b.writes > 0) | ~self.claims(Claim.BROWSER))
