from unittest.mock import patch

import pytest
from msgspec.structs import astuple

from footfall.streams.archive.rows import OutcomeRow
from footfall.streams.stages.base import Stream
from footfall.streams.stages.outcomes import OutcomeCounter
from footfall.streams.view import View
from tests.harness import MIDNIGHT, Bench, line
from tests.hostile import reader

SITE = "https://example.org"


def marked(text, purpose="-"):
    return f'{text} sec_purpose="{purpose}"'


def test_a_prefetch_is_a_view_only_once_a_referer_names_it():
    bench = Bench().feed(
        marked(line(0, "/")),
        marked(line(1, "/wanted", referer=f"{SITE}/"), "prefetch"),
        marked(line(1, "/wasted", referer=f"{SITE}/"), "prefetch;prerender"),
        marked(line(2, "/wasted.css", referer=f"{SITE}/wasted"), "prefetch;prerender"),
        *(marked(line(20, f"/{n}.css", referer=f"{SITE}/wanted")) for n in range(4)),
    )
    [session] = bench.restart().flush().sessions
    assert (session["pages"], session["requests"], session["bytes"]) == (["/", "/wanted"], 8, 800)
    counts = View.of_run(bench.restart().saved, bench.settings).totals().prefetches
    assert (counts.pages, counts.hits, counts.size - counts.hit_size) == (2, 1, 100)


def visit(start=0, **who):
    """A page with two prefetches, of which one is viewed in the next minute."""
    return [
        marked(line(start, "/", **who)),
        *(marked(line(start, f"/{n}.css", referer=f"{SITE}/", **who)) for n in range(3)),
        *(marked(line(start + 1, f"/{n}", referer=f"{SITE}/", **who), "prefetch") for n in "ab"),
        marked(line(start + 70, "/a.css", referer=f"{SITE}/a", **who)),
    ]


def outcomes(bench):
    """The counts of the archive's rows, and then of the totals."""
    rows = [row for row in bench.streams[Stream.ARCHIVE] if isinstance(row, OutcomeRow)]
    minutes = {}
    for time, _, *counts in map(astuple, rows):
        before = minutes.get(time - MIDNIGHT, [0] * len(counts))
        minutes[time - MIDNIGHT] = [a + b for a, b in zip(before, counts, strict=True)]
    totals = bench.view().totals()
    return minutes, [*astuple(totals.clicks), *astuple(totals.prefetches)]


def test_a_prefetch_and_its_use_count_at_once_and_not_again_at_the_close():
    *before, use = visit()
    fetched = [0, 0, 0, 2, 200, 0, 0]
    assert outcomes(bench := Bench().feed(*before)) == ({0: fetched}, fetched)
    assert outcomes(bench.restart().feed(use))[1] == [0, 0, 0, 2, 200, 1, 100]
    closed = {0: fetched, 60: [1, 0, 0, 0, 0, 1, 100]}, [1, 0, 0, 2, 200, 1, 100]
    assert outcomes(bench.restart().flush()) == closed
    assert outcomes(Bench().feed(*visit()).flush()) == closed


@pytest.mark.parametrize(("goes_on", "counts"), [(False, [2, 200, 0, 0]), (True, [2, 200, 1, 100])])
def test_prefetches_that_an_older_release_left_uncounted_count_once(goes_on, counts):
    *before, use = visit()
    with patch.object(OutcomeCounter, "add_requests"):
        bench = Bench().feed(*before).restart()
    assert outcomes(bench.feed(*[use] * goes_on).flush())[1][3:] == counts


def test_the_prefetches_of_a_robot_or_of_a_session_with_no_page_do_not_count():
    proxy = marked(line(80, "/a", "198.51.100.1"), "prefetch")
    assert outcomes(Bench().feed(*visit(agent="GPTBot/1.0"), proxy).flush()) == ({}, [0] * 7)


def test_two_sessions_that_a_late_line_joins_count_their_prefetches_once():
    bench = Bench("sessions.lateness=3600").feed(*visit(), *visit(2000))
    assert len(bench.feed(marked(line(1000, "/c"))).flush().sessions) == 1
    assert outcomes(bench)[1][3:] == [4, 400, 2, 200]


def prefetched(target, people=3, settings=()):
    bench = Bench(*settings)
    for n in range(6):
        bench.feed(*reader(3600 * n, f"198.51.{n % people}.1", "/", target))
    bench.feed(*(line(99_000 + n, "/x.txt") for n in range(4))).flush().restart()
    view = View.of_run(bench.saved, bench.settings)
    assert view.predict("", "/")
    return view.prefetches("", "/")


def test_a_page_that_several_people_open_next_is_prefetched():
    assert prefetched("/pricing") == ["/pricing"]
    assert prefetched("/pricing", people=2) == []
    assert prefetched("/pricing", settings=['prefetch.exclude=["/pri*"]']) == []


@pytest.mark.parametrize(
    "target",
    [
        "//evil.example/x",
        "/\\x5Cevil.example/x",
        "/a/%2E%2e/b",
        "/logout",
        "/user/SignOut.php",
        "/%6cogout",
        "/shop/cart/",
        "/item?id=7",
    ],
)
def test_what_is_never_prefetched(target):
    assert prefetched(target) == []
