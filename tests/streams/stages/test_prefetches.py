from itertools import chain
from unittest.mock import patch

import pytest
from msgspec.structs import astuple

from footfall.streams.archive.rows import OutcomeRow
from footfall.streams.stages.base import Stream
from footfall.streams.stages.predictions import OutcomeCounter
from footfall.streams.view import StateView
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
    counts = StateView.of_run(bench.restart().saved, bench.settings).totals().prefetches
    assert (counts.pages, counts.hits, counts.size - counts.hit_size) == (2, 1, 100)


@pytest.mark.parametrize("query", ["_rsc=1a2b3", "page=2&_rsc", "_data=routes%2Fshop"])
def test_so_is_a_frameworks_whose_own_prefetches_name_it(query):
    def links(time, page):
        return (line(time, f"{to}?{query}", referer=SITE + page) for to in ("/", "/a", "/b"))

    crawler = line(50, f"/b?{query}", "192.0.2.9", "Googlebot/2.1")
    bench = Bench().feed(line(0, "/"), *links(1, "/"), *links(30, "/a"), crawler).flush()
    assert sorted(each["pages"] for each in bench.sessions) == [["/", "/a"], ["/b"]]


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


def prefetched(
    target, then="/end", stay=20, people=6, landings=0, status=lambda n: 200, settings=()
):
    """Some people go from / to the target, and after their stay to another page."""
    lines = []
    for n in range(12):
        time, client = 3600 * n, f"198.51.{n % people}.1"
        lines += reader(time, client, "/")
        lines += [line(time + 10, target, client, status=status(n), referer=f"{SITE}/")]
        lines += [line(time + 10 + stay, then, client, referer=SITE + target)] if then else []
    lines += chain(*(reader(50_000 + n, f"198.52.{n}.1", target) for n in range(landings)))
    view = Bench(*settings).feed(*lines).flush().view()
    return view.prefetches("", "/")


@pytest.mark.parametrize(
    ("how", "is_prefetched"),
    [
        ({}, True),
        ({"then": "/", "stay": 40}, True),
        ({"people": 3}, False),
        ({"settings": ['prefetch.exclude=["/pri*"]']}, False),
        ({"then": None}, False),
        ({"then": None, "landings": 2}, False),
        ({"then": None, "landings": 6}, True),
        ({"stay": 1}, False),
        ({"then": "/", "stay": 8}, False),
        ({"status": lambda n: 200 if n < 9 else 302}, False),
    ],
)
def test_only_a_page_that_several_people_read_is_prefetched(how, is_prefetched):
    assert ("/prijzen" in prefetched("/prijzen", **how)) == is_prefetched


def test_a_page_that_nobody_has_left_gets_no_prefetch_from_a_fallback():
    visits = (reader(3600 * n, f"198.51.{n}.1", f"/news/{n}", "/news/", "/") for n in range(9))
    view = Bench().feed(*chain(*visits)).flush().view()
    assert view.predict("", "/news/new")[0].pages == ("/news/",)
    assert (view.prefetches("", "/news/new"), view.prefetches("", "/news/1")) == ([], ["/news/"])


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
    assert set(prefetched(target)) <= {"/end"}
