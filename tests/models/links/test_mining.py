import pytest

from footfall.models.links.settings import LinkSettings
from footfall.models.links.suggestions import missing_links
from footfall.models.links.usage import Search, Usage
from footfall.models.links.walks import searches_of, steps_of

LINKS = {"ha", "hb", "hc", "ax", "bT", "hU"}


@pytest.mark.parametrize(
    ("pages", "referers", "expected"),
    [
        pytest.param("hbT", "-hb", [("T", "b", "", [])], id="straight"),
        pytest.param("hahbT", "-h-hb", [("T", "b", "a", [2])], id="a step back in the log"),
        pytest.param("habT", "-hhb", [("T", "b", "a", [2])], id="one that the referer shows"),
        pytest.param("habT", None, [("T", "b", "a", [2])], id="one that no link explains"),
        pytest.param("haxcbT", None, [("T", "b", "xc", [4, 2])], id="two, in order"),
        pytest.param("haxahbT", None, [("T", "b", "x", [3])], id="only where it turned"),
        pytest.param("hUbT", "-hhb", [("U", "h", "", []), ("T", "b", "", [])], id="two searches"),
        pytest.param("hachbT", "-hh-hb", [("T", "b", "ac", [4, 2])], id="mixed"),
        pytest.param("hahT", "-h--", [], id="typed"),
    ],
)
def test_searches(pages, referers, expected):
    given = [each.strip("-") for each in referers] if referers else [None] * len(pages)
    steps = list(steps_of(pages, given, lambda a, b: a + b in LINKS))
    found = searches_of(steps, [page.isupper() for page in pages])
    assert [(s.page, s.source, "".join(q.expected), q.saved) for s, q in found] == expected


def usage_of(**lists):
    usage = Usage()
    for pages, count in lists.items():
        for n in range(count):
            usage.add_search(f"{pages}{n}", "actual", Search(tuple(pages), [1] * len(pages)))
    return usage


@pytest.mark.parametrize(
    ("strategy", "linking", "expected"),
    [
        ("first", "", [("a", 10), ("c", 8), ("d", 6)]),
        ("benefit", "", [("b", 12), ("a", 10), ("c", 8), ("d", 6)]),
        ("time", "", [("b", 30), ("a", 10), ("c", 8), ("d", 6)]),
        ("benefit", "b", [("a", 10), ("c", 8), ("d", 6)]),
    ],
)
def test_strategies(strategy, linking, expected):
    usage = usage_of(ab=10, cb=8, dbe=6)
    found = missing_links("T", usage, set(linking), LinkSettings(strategy=strategy))
    assert [(each.expected, each.score) for each in found] == expected


def test_one_visitor_is_no_evidence():
    usage = Usage()
    for _ in range(100):
        usage.add_search("one", "actual", Search(("a",), [1]))
    assert not list(missing_links("T", usage, (), LinkSettings()))
