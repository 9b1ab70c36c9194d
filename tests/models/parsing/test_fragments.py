import pytest

from tests.harness import Bench, line


def visit(number, pause, network):
    time, client = number * 100, f"10.0.{network}.{number}"
    yield line(time, "/story", client)
    yield line(time, "/a.css", client, referer="https://example.org/story")
    yield line(time + pause, "/piece.html", client, referer="https://example.org/story")


@pytest.mark.parametrize(
    ("pause", "networks", "setting", "is_page"),
    [(1, 12, "true", False), (20, 12, "true", True), (1, 1, "true", True), (1, 12, "false", True)],
)
def test_a_fragment_is_learned_from_traffic(pause, networks, setting, is_page):
    bench = Bench(f"pages.fragments={setting}")
    for number in range(12):
        bench.feed(*visit(number, pause, number % networks)).restart()
    pages = [each["pages"] for each in sorted(bench.flush().sessions, key=lambda s: s["start"])]
    assert pages[0] == ["/story", "/piece.html"]
    assert pages[-1] == ["/story", "/piece.html"][: 1 + is_page]


def test_a_page_behind_a_redirect_that_adds_a_slash_is_no_fragment():
    bench = Bench()
    for number in range(12):
        time, client, referer = number * 100, f"10.0.{number}.1", "https://example.org/shop"
        bench.feed(line(time, "/shop", client, status=301, referer=referer))
        bench.feed(line(time + 1, "/shop/", client, referer=referer))
    assert [session["pages"] for session in bench.flush().sessions] == [["/shop/"]] * 12
