"""The cases that need no model, and those in which the model must not be believed."""

from typing import Literal

from msgspec import Struct

from footfall.models.resources import Resource
from footfall.models.robots.agents import Claim, Crawler
from footfall.models.robots.behaviour import Behaviour, History
from footfall.models.robots.features import snapshot
from footfall.models.robots.lists import Listing
from footfall.models.robots.neighbours import Address, Network
from footfall.models.robots.probes import HOSTILE, MANY_MISSING
from footfall.models.traffic.signs import Sign, Signature, campaign_name

Verdict = Literal["robot", "human", "undecided"]
Identity = Literal["verified", "unverified", "impostor"]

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


class Facts(Struct, gc=False):
    """All that bears on a session's verdict."""

    behaviour: Behaviour
    history: History
    claim: Claim | None  # None in a log without user agents
    crawler: Crawler | None
    identity: Identity | None
    listed: Listing | None
    probes: int  # the weight of its address's
    shows_assets: bool  # whether its site's assets reach the log
    people_at_entry: float  # their share of the sessions that began on its first page
    is_mail_proxy: bool  # whether its user agent is that of one, as far as the traffic tells
    campaign: Sign | None  # of its user agent or its network
    signature: Signature | None  # of that campaign, or of one in its folder
    address: Address
    network: Network
    final: bool

    @property
    def actor(self) -> str | None:
        """Its name, if it is a robot."""
        if self.crawler:
            return self.crawler.name
        return self.signature and campaign_name(self.signature)

    def snapshot(self, behaviour: Behaviour) -> bytes:
        return snapshot(behaviour, self.history, self.address, self.network)

    @property
    def has_rendered(self) -> bool:
        return self.behaviour.rendered or self.history.rendered > 0

    @property
    def is_beside_scanner(self) -> bool:
        """Whether its address has asked for secret files or ways in."""
        return self.probes >= HOSTILE and self.identity != "verified"

    @property
    def is_guessing_paths(self) -> bool:
        b = self.behaviour
        return b.probes >= MANY_MISSING and 2 * b.probes > b.hits and not b.rendered

    @property
    def has_probed(self) -> bool:
        return self.is_beside_scanner or (self.is_guessing_paths and self.identity != "verified")


class Ruling(Struct, frozen=True, gc=False):
    verdict: Verdict
    reason: str
    kind: str | None = None


def rule(facts: Facts) -> Ruling | None:
    """None leaves the session to the model."""
    return _by_standing(facts) or _by_conduct(facts)


def excuse(facts: Facts) -> str | None:
    """Why a person may well be behind this session, however unusual its counts are."""
    b = facts.behaviour
    if b.is_signed_in:
        return "it is logged in"
    if b.browsed and b.prompt_assets >= 2:
        return "it showed pages and followed links as browsers do, perhaps for several people"
    if b.calls >= MANY_CALLS and 2 * b.calls >= b.pages and facts.has_rendered:
        return "it showed a page that then made calls of its own"
    if not b.resources[Resource.PAGE] and (b.writes or facts.claim is not Claim.BROWSER):
        return "it only calls an API, as an app does" if b.pages else None
    is_lone = b.distinct_pages == 1 and b.hits <= 2 and facts.history.bare < 2
    is_unsuspected = facts.network.bare < 2 * (1 + facts.network.rendered) and not facts.campaign
    if is_lone and is_unsuspected and facts.people_at_entry >= BUSY_ENTRY:
        return "one page where people often arrive; its assets may have been cached"
    is_tab = facts.has_rendered or b.referred > b.self_referred_pages + b.heads
    if is_tab and b.repeats >= max(MANY_CALLS, b.hits / 2) and b.end - b.start >= b.repeats:
        return "it repeats a few requests at a steady pace, as an open tab does"
    return None


def _by_standing(facts: Facts) -> Ruling | None:
    b, claim = facts.behaviour, facts.claim
    if facts.listed == "allow":
        return Ruling("human", "it is on the allow list")
    if facts.listed == "deny":
        return Ruling("robot", "it is on the deny list")
    if b.hostile and facts.is_beside_scanner and not b.rendered:
        return Ruling("robot", "it asked for secret files or ways in that are not there", "scanner")
    if claim is Claim.MAIL_PROXY or (facts.is_mail_proxy and not b.resources[Resource.PAGE]):
        return Ruling("undecided", "a mail proxy fetches images for people", "mail_proxy")
    if b.is_signed_in and claim is not Claim.BROWSER and (b.syncs or claim is not None):
        return Ruling("undecided", "it is a program that is logged in", "sync_client")
    if facts.crawler:
        return Ruling("robot", f"its user agent names {facts.crawler.name}")
    if b.robots_txt and not (b.browsed or facts.history.browsed):
        return Ruling("robot", "it fetched robots.txt")
    if claim is None:
        return Ruling("undecided", "the log has no user agents or referers to judge by")
    return None


def _by_conduct(facts: Facts) -> Ruling | None:
    b = facts.behaviour
    if not b.hits:
        return Ruling("undecided", "the server refused its requests, which is no evidence")
    if facts.is_guessing_paths:
        return Ruling("robot", "it asked mostly for paths that do not exist", "scanner")
    if not b.pages:
        return _without_pages(facts)
    least = FRAMED_PAGES if b.rendered else EARLY_PAGES
    pace = HASTY_PAGES_A_SECOND * (b.end - b.start + 1)
    if b.distinct_pages - b.calls >= max(least, pace) and not facts.history.rendered:
        seconds = b.end - b.start + 1
        return Ruling("robot", f"{b.distinct_pages} different pages in {seconds} s")
    if b.beat >= STEADY_BEAT and b.distinct_pages > 1 and not facts.has_rendered:
        return Ruling("robot", f"one new path after another, every {b.gap} s")
    if not (facts.final or b.rendered or b.pages >= EARLY_PAGES):
        return Ruling("undecided", "too little has been seen yet")
    if not (facts.shows_assets or facts.has_rendered):
        return _without_assets(b)
    return None


def _without_pages(facts: Facts) -> Ruling:
    b = facts.behaviour
    asked = b.resources[Resource.PAGE] and facts.shows_assets and not facts.has_rendered
    if facts.campaign and asked and facts.final and not b.referred_assets:
        return Ruling("robot", "it asked for a page and showed nothing")
    images = b.resources[Resource.IMAGE] - b.repeats
    if images >= HARVEST_IMAGES and not b.referred:
        return Ruling("robot", f"{images} images, with no page and no referer")
    return Ruling("undecided", "it viewed no page")


def _without_assets(b: Behaviour) -> Ruling:
    """The model leans on assets. Where none reach the log, pace and referers are all there is."""
    if b.pages >= EARLY_PAGES and not b.referred:
        return Ruling("robot", f"{b.pages} pages, none of them reached by a link")
    if b.distinct_pages >= 2 * EARLY_PAGES and b.end - b.start < 2 * b.distinct_pages:
        return Ruling("robot", f"{b.distinct_pages} different pages with no time to read them")
    opened = b.pages - b.calls - 1
    if b.clicks and 2 * b.clicks >= opened and b.end - b.start >= 5 * opened:
        return Ruling("human", "it followed links after time to read")
    return Ruling("undecided", "this log holds none of the site's assets, and little else tells")
