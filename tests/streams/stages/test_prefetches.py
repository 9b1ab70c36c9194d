import pytest

from footfall.streams.view import View
from tests.harness import Bench, line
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
