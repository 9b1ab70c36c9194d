from collections import Counter, defaultdict
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.streams.stages.base import Stream
from tests.harness import Bench, line

HOUR = 3600
SHAPES = [(1, 0, 1), (2, 0, 1), (1, 1, 1), (1, 0, 2), (2, 2, 2)]
CLUSTERS = {
    "198.18.0.1": "198.18.0.0/16",
    "198.18.7.2": "198.18.0.0/16",
    "198.19.0.1": "198.19.0.0/16",
    "2001:db8:1::1": "2001:db8::/32",
    "pc1.lab.example.net": "example.net",
}


def taught(sessions, *settings):
    """A pipeline that has closed these sessions, given as a client and one letter a page."""
    bench = Bench("rules.min_visitors=1", *settings).feed(
        *(
            line(hour * HOUR + n, f"/{page}", client, None)
            for hour, (client, pages) in enumerate(sessions)
            for n, page in enumerate(pages)
        )
    )
    bench.hour = len(sessions) + 1
    return bench.flush().restart()


def predicted(bench, client, pages):
    bench.hour += 1
    bench.out["predictions"].clear()
    for n, page in enumerate(pages):
        bench.out["predictions"].clear()
        bench.feed(line(bench.hour * HOUR + n, f"/{page}", client, None))
    return [entry for p in bench.out["predictions"] for entry in p["next"]]


def letters(entries):
    return "".join(page[1] for entry in entries for page in entry["pages"])


def brute_force(clusters):
    for sessions in clusters:
        for a, gap, c in SHAPES:
            windows = [
                [
                    (s[i : i + a], s[i + a + gap : i + a + gap + c])
                    for i in range(len(s) - a - gap - c + 1)
                ]
                for s in sessions
            ]
            for (before, after), count in Counter(w for each in windows for w in each).items():
                having = sum((before, after) in each for each in windows)
                starting = sum(before in s for s in sessions)
                yield before, gap, after, count, having / len(sessions), having / starting


@given(
    st.lists(
        st.tuples(st.sampled_from(list(CLUSTERS)), st.text("abc", min_size=1, max_size=9)),
        max_size=16,
    )
)
def test_the_counters_equal_a_brute_force_count(sessions):
    bench = taught(sessions, f"rules.shapes={[list(s) for s in SHAPES]}", "rules.min_confidence=0")
    visits = Counter(client for client, _ in sessions)
    clusters = defaultdict(lambda: defaultdict(list))
    for client, pages in sessions:
        personal = client if visits[client] > 2 else "the rest"
        own = {"global": "", "clustered": CLUSTERS[client], "personal": personal}
        for profile, cluster in own.items():
            clusters[profile][cluster].append("".join(page for page, _ in groupby(pages)))

    def plain(pages):
        return "".join(pages).replace("/", "")

    for profile in "global", "clustered", "personal":
        assert sorted(
            (plain(r.after), r.gap, plain(r.pages), r.count, r.support, r.confidence)
            for r in bench.pipeline.rules.listing(profile)
        ) == sorted(brute_force(clusters[profile].values()))


ONE, NEIGHBOUR, FAR, STRANGER = "198.18.0.1", "198.18.7.2", "198.19.0.1", "203.0.113.1"
HABITS = [(FAR, "ab")] * 4 + [(ONE, "ac")] * 3 + [(NEIGHBOUR, "ad"), (FAR, "xy")]


@pytest.mark.parametrize(
    ("profile", "client", "page", "expected", "source"),
    [
        ("global", ONE, "a", "bcd", "global"),
        ("clustered", NEIGHBOUR, "a", "cd", "clustered"),
        ("clustered", STRANGER, "a", "bcd", "global"),
        ("personal", ONE, "a", "c", "personal"),
        ("personal", STRANGER, "a", "d", "personal"),
        ("personal", ONE, "x", "y", "global"),
    ],
)
def test_profiles_and_their_fallbacks(profile, client, page, expected, source):
    entries = predicted(taught(HABITS, f"rules.profile={profile}"), client, page)
    assert (letters(entries), {entry["profile"] for entry in entries}) == (expected, {source})


def test_named_groups_make_one_cluster_of_networks_and_host_names():
    groups = 'rules.clusters.groups={office = ["198.18.0.0/24", ".lab.example.net"]}'
    bench = taught(HABITS, "rules.profile=clustered", groups)
    assert letters(predicted(bench, "pc1.lab.example.net", "a")) == "c"


@pytest.mark.parametrize(
    ("policy", "top", "expected"),
    [("confidence", 1, "e"), ("confidence", 2, "eb"), ("support", 1, "b"), ("all", 1, "ebcd")],
)
def test_policies(policy, top, expected):
    settings = "rules.profile=global", "rules.shapes=[[1,0,1],[2,0,1]]", f"rules.policy={policy}"
    bench = taught([*HABITS, (FAR, "zae")], *settings, f"rules.top={top}")
    assert letters(predicted(bench, STRANGER, "za")) == expected


def test_a_rule_falls_below_the_support_threshold_without_being_touched():
    settings = "rules.profile=global", "rules.min_support=0.2"
    assert letters(predicted(taught([(ONE, "ab")] + [(FAR, "x")] * 3, *settings), FAR, "a")) == "b"
    assert not predicted(taught([(ONE, "ab")] + [(FAR, "x")] * 4, *settings), FAR, "a")


def test_the_papers_preset_filters_by_length_and_keeps_reloads():
    sessions = [(ONE, "x")] * 5 + [(ONE, "aab"), (FAR, "pq" * 10)]
    rules = taught(sessions, "rules.preset=paper").pipeline.rules.listing("global")
    assert sorted((r.after, r.pages, r.support) for r in rules) == [
        (("/a",), ("/a",), 1),
        (("/a",), ("/b",), 1),
    ]


def test_robots_teach_nothing():
    bench = Bench().feed(*(line(n, f"/{n}", agent="Googlebot/2.1") for n in range(3)))
    assert not list(bench.flush().restart().pipeline.rules.listing("global"))


def test_rethresholding_touches_only_what_changed():
    bench = taught(HABITS)
    bench.pipeline.rules.rethreshold(0)
    bench.streams.clear()
    bench.feed(line(99 * HOUR, "/x", FAR, None)).flush()
    changes = *bench.streams[Stream.RULE_BOOK], bench.pipeline.rules.rethreshold(0)
    assert {key[-1] for each in changes for key, _ in each.rules} == {(), ("/x",)}


def test_the_book_leaves_out_pages_that_nothing_followed():
    bench = taught([("198.18.0.1", "ab")], "rules.profile=global")
    assert letters(predicted(bench, "198.18.7.2", "a")) == "b"
    keys = [key for key, _ in bench.restart().saved.scan(b"book.rules/")]
    assert any(b'["/a"]' in key for key in keys)
    assert not any(b'["/b"]' in key for key in keys)
