"""What a session did, counted request by request, and what is remembered of earlier ones.

Nothing here sees the user agent, and a request for robots.txt only sets a flag that is no feature:
labels are made from those two, and a model that read them would learn nothing else.
"""

from functools import lru_cache
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from footfall.models.requests import Request
from footfall.models.resources import ASSETS, Resource

# Bounds a session's memory. Past it, a path that is not among these counts as new every time.
MAX_PATHS = 256
# A shorter stay on a page is a redirect or a script, not reading.
READING_SECONDS = 3
# One asset may be an icon or a link preview's picture; two are a page being shown.
RENDERED_ASSETS = 2
# A browser asks for a page's assets as soon as it has the page. Logs count in whole seconds.
PROMPT_SECONDS = 1
# A page's own calls follow each other within this time.
CALL_SECONDS = 2
# These are the server's own verdict on a client, and would otherwise confirm themselves.
REFUSALS = frozenset({403, 429, 444})
CACHE_SIZE = 1 << 14

# Looking a member up on its enum costs as much as the rest of a comparison.
_ROBOTS_TXT, _IMAGE, _API = Resource.ROBOTS_TXT, Resource.IMAGE, Resource.API
# With room to spare, so that a stored session can count the kinds of a later release.
_NO_RESOURCES = [0] * 16


class History(Struct, array_like=True, gc=False):
    """What is remembered of a visitor between sessions. Add new fields at the end."""

    rendered: int = 0  # sessions that loaded a page's assets
    bare: int = 0  # sessions that viewed a page and did not
    browsed: bool = False
    robots_txt: bool = False
    pageless: int = 0  # sessions that viewed none
    entry: int = -1  # a checksum of the page on which its last visit began
    unlabelled: tuple[bytes, ...] = ()  # snapshots that wait for proof of a person


class Behaviour(Struct, array_like=True, gc=False):
    """The counts of one open session. Add new fields at the end."""

    hits: int = 0  # requests, but for robots.txt and what was refused
    robots_txt: int = 0
    start: int = 0
    end: int = 0
    size: int = 0
    resources: list[int] = field(default_factory=_NO_RESOURCES.copy)
    heads: int = 0
    writes: int = 0  # that succeeded
    referred: int = 0
    cookies: int = 0
    client_errors: int = 0
    server_errors: int = 0
    not_modified: int = 0
    probes: int = 0  # distinct paths not found, assets aside
    hostile: int = 0  # requests for secrets and ways in
    signed_in: int = 0
    syncs: int = 0  # WebDAV listings, which only a server that knows the client gives
    calls: int = 0  # referred requests, right behind another, that are not named as documents
    gap: int = 0  # before the last request, and a checksum of its referer
    referer: int = 0
    beat: int = 0  # new paths in a row with the same gap and referer
    second_hits: int = 0
    peak_second_hits: int = 1

    paths: set[int] = field(default_factory=set)
    repeats: int = 0
    directory: int = -1
    same_directory: int = 0
    depths: int = 0
    depth_squares: int = 0

    pages: int = 0
    distinct_pages: int = 0
    first_page: int = -1
    entered_by_link: bool = False
    referred_pages: int = 0
    self_referred_pages: int = 0
    clicks: int = 0  # referred views of another page than the first, after a pause to read
    page_time: int = 0
    minute_start: int = 0
    minute_pages: int = 0
    peak_minute_pages: int = 0

    referred_assets: int = 0
    referred_images: int = 0
    prompt_assets: int = 0  # right behind a page view
    trickled_assets: int = 0  # later, and the first request of their second: a crawler's politeness
    assets_before_page: int = 0
    icon: bool = False
    awaits_assets: bool = False
    dressed_pages: int = 0  # page views that an asset followed

    opening: "Behaviour | None" = None  # the counts before the first click, if it had rendered

    def add(self, request: Request) -> None:
        """Runs for every line of the log, so it is one flat function of plain counts."""
        resource, status = request.resource, request.status
        if resource is _ROBOTS_TXT:
            self.robots_txt += 1
            return
        is_asset = resource in ASSETS
        if status in REFUSALS:
            if not is_asset:
                return
            status = 200  # asking for it was a browser's doing all the same
        path, directory, depth, is_icon, is_document = _path_facts(request.path)
        is_new = path not in self.paths
        time, referer = request.time, request.referer
        if referer and not (is_asset or is_document) and time - self.end <= CALL_SECONDS:
            self.calls += 1
        # A program that follows any link takes an API's answer as it takes a page.
        if request.page or (
            resource is _API and status == 200 and not referer and request.method == "GET"
        ):
            self._add_page(request, path, is_new)
        elif is_asset:
            if is_icon:
                self.icon = True
            if not self.pages:
                self.assets_before_page += 1
            if referer:
                self.referred_assets += 1
                if resource is _IMAGE:
                    self.referred_images += 1
                if time - self.page_time <= PROMPT_SECONDS:
                    self.prompt_assets += 1
                elif time > self.end:
                    self.trickled_assets += 1
                if self.awaits_assets:
                    self.awaits_assets = False
                    self.dressed_pages += 1
        elif is_new and status == 404 and not referer:
            self.probes += 1

        if not self.hits:
            self.start = self.end = time
            self.second_hits = 1
        elif time == self.end:
            self.second_hits += 1
            if self.second_hits > self.peak_second_hits:
                self.peak_second_hits = self.second_hits
        elif time > self.end:
            gap, source = time - self.end, crc32(referer.encode()) if referer else 0
            is_steady = is_new and self.second_hits == 1 and abs(gap - self.gap) <= 1
            self.beat = self.beat + 1 if is_steady and source == self.referer else 0
            self.end, self.gap, self.referer = time, gap, source
            self.second_hits = 1
        elif time < self.start:
            self.start = time

        self.hits += 1
        self.size += request.size
        self.resources[resource] += 1
        if referer:
            self.referred += 1
        if request.cookie:
            self.cookies += 1
        if request.method != "GET":
            if request.method == "HEAD":
                self.heads += 1
            elif status < 300:
                self.writes += 1
        if request.signed_in:
            self.signed_in += 1
        if status > 200:
            if status >= 500:
                self.server_errors += 1
            elif status >= 400:
                self.client_errors += 1
            elif status == 304:
                self.not_modified += 1
            elif status == 207:
                self.syncs += 1

        if not is_new:
            self.repeats += 1
        elif len(self.paths) < MAX_PATHS:
            self.paths.add(path)
        if directory == self.directory:
            self.same_directory += 1
        else:
            self.directory = directory
        self.depths += depth
        self.depth_squares += depth * depth

    def _add_page(self, request: Request, path: int, is_new: bool) -> None:
        time, referer = request.time, request.referer
        if not self.pages:
            self.first_page = path
            self.entered_by_link = bool(referer)
        if referer:
            if request.path != "/" and referer.endswith(request.path):
                self.self_referred_pages += 1
            elif path != self.first_page and time - self.page_time >= READING_SECONDS:
                if not self.clicks and self.rendered:
                    self.opening = replace(self, resources=self.resources.copy(), paths=set())
                self.clicks += 1
            self.referred_pages += 1
        self.pages += 1
        self.distinct_pages += is_new
        self.awaits_assets = True
        self.page_time = time
        if time - self.minute_start >= 60:
            self.minute_start, self.minute_pages = time, 0
        self.minute_pages += 1
        if self.minute_pages > self.peak_minute_pages:
            self.peak_minute_pages = self.minute_pages

    @property
    def is_signed_in(self) -> bool:
        """A client may be challenged before every request, so half of them are enough."""
        return self.syncs > 0 or 0 < self.hits <= 2 * self.signed_in

    @property
    def rendered(self) -> bool:
        """A crawler may come back for a page's assets too, but one at a time."""
        return self.referred_assets - self.trickled_assets >= RENDERED_ASSETS

    @property
    def browsed(self) -> bool:
        """It showed a page, left time to read it and followed a link, as people do."""
        return self.clicks > 0 and self.rendered


@lru_cache(CACHE_SIZE)
def _path_facts(path: str) -> tuple[int, int, int, bool, bool]:
    """Checksums of the path and its directory, its depth, and if it names an icon or a document."""
    directory, _, name = path.removesuffix("/").rpartition("/")
    return (
        crc32(path.encode(errors="replace")),
        crc32(directory.encode(errors="replace")),
        directory.count("/") + bool(name),
        "favicon" in name or name.startswith("apple-touch-icon"),
        path.endswith(("/", ".html", ".htm")),
    )
