"""The crawler ledger's figures."""

from itertools import product

import pytest
from msgspec.structs import replace
from protego import Protego

from footfall.models.robots.ledger import RobotsTxt
from footfall.models.robots.verdict import Verdict
from footfall.models.time import DAY
from footfall.streams.archive.crawlers import crawler_days, referrals
from footfall.streams.archive.rows import RequestRows
from footfall.streams.archive.selection import Selection
from tests.harness import MIDNIGHT
from tests.streams.archive.traffic import Run, requests, selecting

CRAWLER = Verdict("s", final=True, verdict="robot", kind="ai_crawler", actor="GPTBot", requests=1)
CRAWLER.identity, CRAWLER.time = "verified", MIDNIGHT + DAY
PARTS = (
    "",
    "/",
    "/a",
    "/ab",
    "/a/",
    ".pdf",
    "%61",
    "%2F",
    "/é",
    "/index.html",
    "$",
    ";x",
    "/[",
    "/robots.txt",
)
PATHS = sorted({"/" + "".join(parts)[1:] for parts in product(PARTS, repeat=3)})


@pytest.fixture(scope="module")
def all_paths(tmp_path_factory):
    """A selection in which one crawler has fetched each of PATHS."""
    run = Run(tmp_path_factory.mktemp("archive"))
    run.commit([*(requests([MIDNIGHT], path=path) for path in PATHS), CRAWLER])
    with selecting(run.reader) as selected:
        yield selected


@pytest.mark.parametrize(
    "rules",
    [
        "Disallow: /",
        "Disallow: /a\nAllow: /ab\nDisallow: /ab/a # no",
        "Disallow: /*\nAllow: /$\nAllow: /a/index.html",
        "Disallow: /*.pdf$\nDisallow: */ab\nDisallow: /*?",
        "Disallow: /é\rDisalow: /%61b\r\nDisallow /a/a\nDisallow: /a%2F",
        "Disallow:\n\nUser-agent: Other\nDisallow: /",
    ],
)
def test_a_few_questions_to_the_library_give_its_answer_for_every_path(all_paths, rules):
    text = f"User-agent: *\nDisallow: /\n\nUser-agent: gptbot\n{rules}"
    [day] = crawler_days(all_paths, RobotsTxt(text))
    library = Protego.parse(text)
    assert day.disallowed == sum(not library.can_fetch(f"//site{p}", "GPTBot") for p in PATHS)


def test_impostors_are_counted_apart_and_only_readers_are_referred(tmp_path):
    def referred(session, referer, **verdict):
        [row] = requests([MIDNIGHT], session).tuples()
        rows = RequestRows.of([(*row[:7], referer, *row[8:])] * 2)
        return rows, Verdict(session, time=MIDNIGHT, final=True, **verdict)

    (run := Run(tmp_path)).commit(
        [
            requests([MIDNIGHT, MIDNIGHT, MIDNIGHT + DAY]),
            CRAWLER,
            requests([MIDNIGHT] * 5, "t"),
            replace(CRAWLER, session="t", identity="impostor"),
            *referred("person", "https://chatgpt.com/", verdict="human"),
            *referred("one page", "https://www.ChatGPT.com:443/c/1", loaded_assets=True),
            *referred("bare", "https://chatgpt.com/"),
            *referred("liar", "https://chatgpt.com/", verdict="robot", loaded_assets=True),
            *referred("alike", "https://chatgpt.com.example.org/", verdict="human"),
        ]
    )
    with selecting(run.reader, Selection(actor="ai_crawler GPTBot")) as selected:
        days = [(d.day, d.requests, d.verified, d.impostors) for d in crawler_days(selected, None)]
        assert days == [(MIDNIGHT, 2, 2, 5), (MIDNIGHT + DAY, 1, 1, 0)]
        assert referrals(selected) == {(MIDNIGHT, "OpenAI"): 2}
