import statistics
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.models.robots.features import FEATURES, scale
from tests.models.robots.cases import SITE, browsing, counted, crawling, request, snapshot

sessions = st.lists(
    st.builds(
        request,
        st.integers(0, 100),
        st.sampled_from(["/", "/a", "/a/b", "/a/b.png", "/c.css", "/d.pdf", "/robots.txt"]),
        st.sampled_from(["-", SITE + "/a"]),
        st.sampled_from([200, 304, 404, 500]),
    ),
    max_size=30,
)


def features_of(requests):
    packed = snapshot(requests)
    return dict(zip(FEATURES, struct.unpack(f"<{len(FEATURES)}f", packed), strict=True))


def test_the_features_of_a_session_worked_out_by_hand():
    features = features_of(
        [
            request(0, "/docs/a"),
            request(0, "/docs/a.png", SITE + "/docs/a"),
            request(1, "/site.css", SITE + "/docs/a", 304),
            request(20, "/docs/b", SITE + "/docs/a"),
            request(30, "/docs/old/b.pdf", SITE + "/docs/b", 404),
            request(90, "/docs/a"),
            request(95, "/docs/a.png", SITE + "/docs/a"),
            request(99, "/docs/c", status=500),
        ]
    )
    expected = {
        "duration": 99,
        "hits": 8,
        "pages": 3,
        "distinct_pages": 2,
        "pages_and_documents": 4,
        "peak_pages_per_minute": 2,
        "kilobytes": 0.8,
        "image_share": 2 / 8,
        "style_share": 1 / 8,
        "document_share": 1 / 8,
        "blank_referer_share": 3 / 8,
        "repeat_share": 2 / 8,
        "same_directory_share": 3 / 8,
        "mean_depth": 2,
        "depth_deviation": statistics.pstdev([2, 2, 1, 2, 3, 2, 2, 2]),
        "error_share": 2 / 8,
        "client_error_share": 1 / 8,
        "not_modified_share": 1 / 8,
        "bare_page_share": 1 / 3,
        "clicks": 1,
        "prompt_assets": 2,
        "trickled_assets": 1,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)


@given(sessions)
def test_robots_txt_leaves_no_trace_in_the_features(requests):
    assert features_of(requests) == features_of([r for r in requests if r.path != "/robots.txt"])


@given(sessions)
def test_requests_in_any_order_give_features_from_0_to_1(requests):
    rows = scale([snapshot(requests)])
    assert ((rows >= 0) & (rows <= 1)).all()


@given(sessions, sessions)
def test_a_stored_behaviour_carries_on_as_the_original(before, after):
    assert counted(after, counted(before)) == counted(before + after)


def test_memory_is_bounded():
    assert sum(map(len, counted(crawling(500)))) < 2_000


def test_a_snapshot_from_before_a_feature_was_added_reads_as_zero_there():
    whole = snapshot(browsing())
    new, old = scale([whole, whole[:12]])
    assert np.array_equal(old[:3], new[:3])
    assert not old[3:].any()
