import pytest

from footfall.tools.evaluation.terms import entries_from, sessions_of
from footfall.tools.synthetic.generator import START
from footfall.tools.synthetic.hits import ActorKind, Hit
from tests.harness import read_line


def line(second: int, path: str = "/", status: int = 200, client: str = "192.0.2.1") -> str:
    return Hit(START + second, ActorKind.PERSON, client, "Agent", path, 1, status=status).line()


def entries_of(lines, not_pages=()):
    return entries_from(map(read_line, lines), not_pages=not_pages)


@pytest.mark.parametrize(
    ("path", "status", "page"),
    [
        ("/a.b/c?d.png", 200, "/a.b/c"),
        ("/index.PHP", 304, "/index.PHP"),
        ("/gone", 404, ""),
        ("/logo.png", 200, ""),
        ("/blog/feed/", 200, ""),
        ("/fragment.html", 200, ""),
    ],
)
def test_what_counts_as_a_page_view(path: str, status: int, page: str) -> None:
    assert [entry.page for entry in entries_of([line(0, path, status)], ["/fragment.html"])] == [
        page
    ]


def test_clientless_lines_are_left_out() -> None:
    assert len([*entries_of([line(0, client="-"), line(0)])]) == 1


@pytest.mark.parametrize(
    ("seconds", "starts"),
    [([0, 1799], [0]), ([1800, 0], [0, 1800]), (list(range(0, 90_000, 1200)), [0, 86_400])],
)
def test_a_session_ends_after_half_an_hour_idle_or_a_day_in_all(
    seconds: list[int], starts: list[int]
) -> None:
    sessions = sessions_of(entries_of(map(line, seconds)))
    assert [session.start - START for session in sessions] == starts
