"""Running counts of what each session did, in the order of its requests' arrival.

Nothing here sees the user agent, and a request for robots.txt only sets a count that is no feature:
labels are made from those two, and a model that read them would learn nothing else.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from operator import or_
from typing import Any, Self
from zlib import crc32

import numpy as np
from msgspec import structs

from footfall.models.columns import Column, Columns, Ints, Mask, Scan, previous
from footfall.models.request import Requests, Trait, path_of
from footfall.models.resources import ASSETS, PASS_PATH, Resource
from footfall.models.robots.probes import MANY_SECRETS
from footfall.models.time import MINUTE

# A shorter stay on a page is a redirect or a script, not reading.
READING_SECONDS = 3
# One asset may be an icon or a link preview's picture; two are a page loading.
LOADED_ASSETS = 2
# A browser asks for a page's assets as soon as it has the page. Logs count in whole seconds.
PROMPT_SECONDS = 1
# A page's own calls follow each other within this time.
CALL_SECONDS = 2
# These are the server's own verdict on a client, and would otherwise confirm themselves.
REFUSALS = (403, 429, 444)
# What deploy/nginx/defence-server.conf answers with a challenge, and with a pass.
CHALLENGED, PASSED = 429, 303
# Bounds a session's memory. Past it, a path that is not among these counts as new every time.
MOST_PATHS = 256
# Leaves room to add a batch's sizes in 64 bits.
LARGEST_TOTAL = 1 << 62

_LATEST = 1 << 39  # after any log's time
_IS_ASSET = np.isin(np.arange(len(Resource)), list(ASSETS))
_IS_FILE = np.isin(np.arange(len(Resource)), [Resource.DOCUMENT, Resource.ARCHIVE, Resource.FEED])


class Behaviour(Columns):
    """The counts of sessions, one session at one moment a row. Stored as int64, in this order.

    A new field goes last, and into `count`, and into `concatenated` unless it is a sum. It has no
    default: stored rows cannot be unpacked until a migration widens them.
    """

    requests: Ints
    sent: Ints  # bytes
    earliest: Ints  # the time of any request
    latest: Ints
    robots_txt: Ints
    hostile: Ints  # probes for secret files and admin pages
    prefetches: Ints
    prefetch_size: Ints
    used_prefetches: Ints
    used_prefetch_size: Ints
    refusals: Ints  # of pages, with the status of a challenge
    referred_refusals: Ints
    passes: Ints  # challenges passed
    # The rest count only hits: requests other than robots.txt, passes and refusals.
    hits: Ints
    start: Ints
    end: Ints
    size: Ints
    page_requests: Ints  # whatever the answer
    images: Ints
    styles: Ints
    scripts: Ints
    fonts: Ints
    documents: Ints
    media: Ints
    archives: Ints
    heads: Ints
    writes: Ints  # that succeeded
    referred: Ints
    cookies: Ints
    client_errors: Ints
    server_errors: Ints
    not_modified: Ints
    probes: Ints  # distinct paths not found, assets aside
    signed_in: Ints
    syncs: Ints  # WebDAV listings, which only a server that knows the client gives
    calls: Ints  # referred requests, right behind another, that are not named as documents
    second_hits: Ints
    peak_second_hits: Ints
    repeats: Ints
    directory: Ints  # a checksum
    same_directory: Ints
    depths: Ints
    depth_squares: Ints
    pages: Ints
    distinct_pages: Ints
    first_page: Ints  # a checksum
    entered_by_link: Ints
    referred_pages: Ints
    self_referred_pages: Ints
    clicks: Ints  # referred views of another page than the first, after a pause to read
    page_time: Ints
    minute_pages: Ints  # in the current minute, counted from its start
    peak_minute_pages: Ints
    referred_assets: Ints
    referred_images: Ints
    prompt_assets: Ints  # right behind a page view
    trickled_assets: Ints  # later, and the first request of their second: a crawler's politeness
    assets_before_page: Ints
    icons: Ints
    awaits_assets: Ints
    pages_with_assets: Ints
    last_page: Ints  # a checksum, as are the next two
    last_source: Ints  # the path that its referer names
    entry_referer: Ints
    page_gap: Ints  # seconds before the last page
    steady_pages: Ints  # that came after the same gap as the page before
    late_pages: Ints  # that arrived well behind a later one, after which gaps tell nothing
    followed_links: Ints  # clicks on a page of this session, at an uneven pace; 0 if any was late
    own_calls: Ints  # answered requests by the last page's scripts
    revalidated_pages: Ints  # answered 304
    refetched_code: Ints  # styles and scripts that it had, sent in full again
    feeds: Ints
    secrets: Ints  # such probes, with or without a referer
    missing_scripts: Ints  # distinct paths such as .php that were not found, likewise
    traits: Ints  # a bit for each Trait that any request had

    @classmethod
    def unpack(cls, rows: Sequence[bytes]) -> Self:
        """Read stored rows. An empty one is a session that has done nothing yet."""
        width, blank = len(cls.__struct_fields__), cls.blank()
        table = np.frombuffer(b"".join([row or blank for row in rows]), "<i8")
        return cls(*table.reshape(len(rows), width).T)

    @classmethod
    def blank(cls) -> bytes:
        return bytes(8 * len(cls.__struct_fields__))

    def pack(self) -> list[bytes]:
        return pack_rows(np.stack(structs.astuple(self), axis=1, dtype="<i8"))

    @property
    def assets(self) -> Any:
        return self.images + self.styles + self.scripts + self.fonts

    @property
    def duration(self) -> Any:
        return self.end - self.start

    @property
    def is_signed_in(self) -> Mask:
        """Whether it is logged in. Half its hits are enough: HTTP auth may refuse each once."""
        return (self.syncs > 0) | ((self.hits > 0) & (self.hits <= 2 * self.signed_in))

    @property
    def loaded_assets(self) -> Mask:
        """Whether it fetched a page's assets in a burst. A crawler takes them one at a time."""
        return self.referred_assets - self.trickled_assets >= LOADED_ASSETS

    @property
    def browsed(self) -> Mask:
        """Whether it loaded a page's assets, paused to read, and followed a link."""
        return (self.clicks > 0) & self.loaded_assets

    @property
    def entered_at_home(self) -> Mask:
        return self.first_page == path_checksum("/")

    @property
    def burst(self) -> Any:
        """Its styles and scripts, if it loaded one page and revalidated nothing; or 0."""
        is_fresh = self.loaded_assets & (self.distinct_pages == 1) & (self.not_modified == 0)
        return is_fresh * (self.styles + self.scripts)

    @property
    def is_revalidating(self) -> Mask:
        """Whether most of its pages were answered 304."""
        return 2 * self.revalidated_pages > self.pages


def pack_rows(table: Column) -> list[bytes]:
    """Give each row of a table as bytes."""
    width = table.shape[1] * table.itemsize
    rows: list[bytes] = np.ascontiguousarray(table).view(f"V{width}").ravel().tolist()
    return rows


def first_visits(
    known: Sequence[bytes], sessions: Column, paths: Column
) -> tuple[Column, list[bytes]]:
    """Mark each session's first hit on each path, which is a checksum, or 0 for no hit.

    `known` has each session's paths so far. Also gives them as they are afterwards.
    """
    stored = np.frombuffer(b"".join(known), "<u4")
    owners = np.repeat(np.arange(len(known)), [len(each) // 4 for each in known])
    keys = np.append(owners, sessions) << 32 | np.append(stored, paths)
    distinct, firsts, places = np.unique(keys, True, True)
    is_path = distinct & 0xFFFF_FFFF > 0
    order = np.lexsort((firsts, ~is_path, distinct >> 32))
    starts = (distinct >> 32).searchsorted(np.arange(len(known) + 1))
    is_kept = is_path & (order.argsort() - starts[distinct >> 32] < MOST_PATHS)
    is_new = (firsts[places] == np.arange(len(keys))) | ~is_kept[places]
    kept, ends = distinct[is_kept].astype("<u4").tobytes(), np.append(0, 4 * is_kept.cumsum())
    return is_new[len(stored) :], [kept[a:b] for a, b in pairwise(ends[starts].tolist())]


def is_hit(requests: Requests) -> Mask:
    """Mark the requests that count as behaviour. A refused asset does: a browser asked for it."""
    is_refused = np.isin(requests.status, REFUSALS) & ~_IS_ASSET[requests.resource]
    is_aside = (requests.resource == Resource.ROBOTS_TXT) | requests.path.equal(PASS_PATH)
    return ~(is_refused | is_aside)


def count(was: Behaviour, scan: Scan, r: Requests, is_new: Column, weights: Column) -> Behaviour:
    """Give each session's counts after each of its requests, starting from its stored row.

    `r` is grouped by session as `scan` says. `is_new` marks a session's first hit on a path, and
    `weights` comes from `probe_weights`.
    """
    total, last, time, resource = scan.sum, scan.last, r.time, r.resource
    path, directory, depth, is_icon, is_document, is_script = r.path.table(
        path_traits, np.int64, np.int64, np.int64, bool, bool, bool
    )
    hit, is_get, is_head = is_hit(r), r.method.equal("GET"), r.method.equal("HEAD")
    asset, referred = _IS_ASSET[resource], hit & r.referer.filled
    status = np.where(hit, np.where(np.isin(r.status, REFUSALS), 200, r.status), 0)
    hits = total(was.hits, hit)

    # Pace.
    is_first = hit & (hits == 1)
    start, end = last(was.start, time, is_first), scan.max(was.end, time * hit)
    pause = time - previous(end)
    moves_on = hit & ~is_first & (pause > 0)
    second_hits = scan.streak(was.second_hits, hit & (pause >= 0), is_first | moves_on)

    # Pages. A program that follows any link takes an API's answer as it takes a page.
    is_answer = (resource == Resource.API) & (status == 200) & ~referred & is_get
    page = hit & (r.page.filled | is_answer)
    pages = total(was.pages, page)
    is_entry = page & (pages == 1)
    first_page = last(was.first_page, path, is_entry)
    page_time = last(was.page_time, time, page)
    since_page = time - previous(page_time)
    linked = page & referred
    referer, source = r.referer.table(_referer_checksums, np.int64, np.int64)
    is_own = linked & (source == path) & (depth > 0)
    is_click = linked & ~is_own & (path != first_page) & (since_page >= READING_SECONDS)
    is_next_minute = (time - start) // MINUTE > (previous(page_time) - start) // MINUTE
    minute_pages = scan.streak(was.minute_pages, page, page & is_next_minute)

    # Links and calls. A search engine's referer has the path /, as the home page has.
    last_page, last_source = last(was.last_page, path, page), last(was.last_source, source, page)
    entry_referer = last(was.entry_referer, referer, is_entry)
    page_gap = last(was.page_gap, np.maximum(since_page, 0), page)
    is_steady = page & (pages > 2) & (since_page > 0)
    is_steady &= abs(page_gap - previous(page_gap)) <= page_gap // 10
    is_from_last = referred & (source == previous(last_page)) & (source != path)
    is_from_earlier = (source == previous(last_source)) | (source == first_page)
    is_followed = is_click & ~is_steady & (is_from_last | is_from_earlier)
    is_late = page & (since_page <= -READING_SECONDS)
    late_pages = total(was.late_pages, is_late)
    is_followed &= (referer != entry_referer) & (late_pages == 0)
    is_own_call = is_from_last & ~page & ~asset & (status < 300) & ~_IS_FILE[resource]
    secrets = total(was.secrets, (weights > 0) & is_new)
    is_probe = (weights > 0) & (~r.referer.filled | (secrets >= MANY_SECRETS))

    # Assets.
    asset &= ~page
    embedded = asset & referred
    is_prompt = embedded & (since_page <= PROMPT_SECONDS)
    awaits_assets = last(was.awaits_assets, page, page | embedded)
    is_code = (resource == Resource.STYLE) | (resource == Resource.SCRIPT)
    directories = last(was.directory, directory, hit)
    is_refusal = (r.status == CHALLENGED) & (resource == Resource.PAGE) & is_get
    is_logged, prefetched = ~r.is_implied, r.prefetched.filled

    def hits_on(kind: Resource) -> Any:
        return hit & (resource == kind)

    # What each request adds to the plain sums.
    increments = {
        "requests": is_logged,
        "robots_txt": resource == Resource.ROBOTS_TXT,
        "hostile": is_probe,
        "prefetches": prefetched,
        "prefetch_size": r.size * prefetched,
        "used_prefetches": r.is_implied,
        "used_prefetch_size": r.size * r.is_implied,
        "refusals": is_refusal,
        "referred_refusals": is_refusal & r.referer.filled,
        "passes": (r.status == PASSED) & r.path.equal(PASS_PATH),
        "page_requests": hits_on(Resource.PAGE),
        "images": hits_on(Resource.IMAGE),
        "styles": hits_on(Resource.STYLE),
        "scripts": hits_on(Resource.SCRIPT),
        "fonts": hits_on(Resource.FONT),
        "documents": hits_on(Resource.DOCUMENT),
        "media": hits_on(Resource.MEDIA),
        "archives": hits_on(Resource.ARCHIVE),
        "heads": hit & is_head,
        "writes": hit & ~is_get & ~is_head & (status < 300),
        "referred": referred,
        "cookies": hit & r.cookie,
        "client_errors": (status >= 400) & (status < 500),
        "server_errors": status >= 500,
        "not_modified": status == 304,
        "probes": (status == 404) & is_new & ~asset & ~referred,
        "signed_in": hit & r.signed_in,
        "syncs": status == 207,
        "calls": referred & ~asset & ~is_document & (pause <= CALL_SECONDS),
        "repeats": hit & ~is_new,
        "same_directory": hit & ~is_first & (directory == previous(directories)),
        "depths": depth * hit,
        "depth_squares": depth * depth * hit,
        "distinct_pages": page & is_new,
        "referred_pages": linked,
        "self_referred_pages": is_own,
        "clicks": is_click,
        "referred_assets": embedded,
        "referred_images": embedded & (resource == Resource.IMAGE),
        "prompt_assets": is_prompt,
        "trickled_assets": embedded & ~is_prompt & (pause > 0),
        "assets_before_page": asset & (pages == 0),
        "icons": asset & is_icon,
        "pages_with_assets": embedded & (previous(awaits_assets) > 0),
        "steady_pages": is_steady,
        "own_calls": is_own_call,
        "revalidated_pages": page & (status == 304),
        "refetched_code": is_code & (status == 200) & ~is_new,
        "feeds": hits_on(Resource.FEED),
        "missing_scripts": (status == 404) & is_new & is_script,
    }
    return Behaviour(
        **{name: total(getattr(was, name), each) for name, each in increments.items()},
        sent=np.minimum(total(was.sent, r.size * is_logged), LARGEST_TOTAL),
        earliest=_LATEST - scan.max((_LATEST - was.earliest) * (was.latest > 0), _LATEST - time),
        latest=scan.max(was.latest, time),
        hits=hits,
        start=start,
        end=end,
        size=np.minimum(total(was.size, r.size * hit), LARGEST_TOTAL),
        second_hits=second_hits,
        peak_second_hits=scan.max(was.peak_second_hits, second_hits),
        directory=directories,
        pages=pages,
        first_page=first_page,
        entered_by_link=last(was.entered_by_link, referred, is_entry),
        page_time=page_time,
        minute_pages=minute_pages,
        peak_minute_pages=scan.max(was.peak_minute_pages, minute_pages),
        awaits_assets=awaits_assets,
        last_page=last_page,
        last_source=last_source,
        entry_referer=entry_referer,
        page_gap=page_gap,
        late_pages=late_pages,
        followed_links=scan.streak(was.followed_links, is_followed, is_late),
        secrets=secrets,
        traits=reduce(or_, (t * (total(was.traits & t, r.traits & t) > 0) for t in Trait)),
    )


def concatenated(earlier: bytes, later: bytes) -> bytes:
    """Combine the stored rows of two sessions that turn out to be one."""
    first, second = (structs.asdict(Behaviour.unpack([row])) for row in (earlier, later))
    row = {name: first[name] + second[name] for name in first}
    for name in "latest", "end", "page_time", "peak_second_hits", "peak_minute_pages":
        row[name] = np.maximum(first[name], second[name])
    for name in "second_hits", "directory", "minute_pages", "last_page", "last_source", "page_gap":
        row[name] = second[name]
    row["earliest"], row["traits"] = first["earliest"], first["traits"] | second["traits"]
    row["start"] = np.where(first["hits"], first["start"], second["start"])
    for name in "first_page", "entered_by_link", "entry_referer":
        row[name] = np.where(first["pages"], first[name], second[name])
    return Behaviour(**row).pack()[0]


@lru_cache(1 << 15)
def path_traits(path: str) -> tuple[int, int, int, bool, bool, bool]:
    """Give a path's checksum, its directory's, its depth, and if it is an icon, page or script."""
    directory, _, name = path.removesuffix("/").rpartition("/")
    return (
        _checksum(path),
        _checksum(directory),
        directory.count("/") + bool(name),
        "favicon" in name or name.startswith("apple-touch-icon"),
        path.endswith(("/", ".html", ".htm")),
        path.endswith((".php", ".asp", ".aspx", ".jsp", ".cgi")),
    )


def path_checksum(path: str) -> int:
    """Give the number that stands for a path in the counts."""
    return path_traits(path)[0]


def source_checksum(referer: str | None) -> int:
    """Give the checksum of the path that a referer names."""
    return _referer_checksums(referer)[1]


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace")) if text else 0


@lru_cache(1 << 12)
def _referer_checksums(referer: str | None) -> tuple[int, int]:
    """Give the checksums of a whole referer and of its path."""
    return (_checksum(referer), _checksum(path_of(referer))) if referer else (0, 0)
