import numpy as np
import pytest

from footfall.models.robots import reasons
from footfall.models.robots.features import FEATURES, unpack
from footfall.models.robots.model import FuzzyRule, RobotModel
from footfall.models.robots.reasons import OF_PEOPLE, OF_ROBOTS
from footfall.streams.model_store import load_model
from tests.models.robots.cases import browsing, crawling, examples, request, snapshot


def reasons_for(model, snapshots, as_robots):
    features = np.frombuffer(b"".join(snapshots), np.float32).reshape(len(snapshots), -1)
    return reasons.reasons_for(model, features, np.array(as_robots, float))


def linear(**slopes):
    middle = (0.3,) * len(slopes)
    rule = FuzzyRule(middle, middle, tuple(slopes.values()), 0.5)
    return RobotModel(version="test", features=tuple(slopes), rules=(rule,))


HASTY = [request(n, f"/item/{n}") for n in range(40)]
VAGUE = "no single trait stands out in 40 requests"
CASES = {
    "strongest first": (
        linear(peak_pages_per_minute=1, referred_assets=-1),
        HASTY,
        ("40 pages in a minute", "no images or styles"),
    ),
    "one for a topic": (
        linear(peak_pages_per_minute=1, pages=2),
        HASTY,
        ("40 pages in one session",),
    ),
    "three at most": (
        linear(pages=4, blank_referer_share=3, rendered=-2, icon=-1),
        HASTY,
        ("40 pages in one session", "all 40 requests had no referer", "no images or styles"),
    ),
    "not what pushes the other way": (linear(pages=-1), HASTY, (VAGUE,)),
    "not what has no wording": (
        linear(mean_depth=9, icon=-1),
        HASTY,
        ("it did not ask for the site's icon",),
    ),
    "not what is untrue": (linear(head_share=-1), HASTY, (VAGUE,)),
    "assets that no page asked for": (
        linear(referred_assets=-1),
        [request(0, "/"), request(0, "/a.png")],
        ("its assets were asked for with no referer",),
    ),
}


@pytest.mark.parametrize(("model", "requests", "expected"), CASES.values(), ids=CASES)
def test_the_reasons_for_a_robot(model, requests, expected):
    assert reasons_for(model, [snapshot(requests)], [True]) == [expected]


def test_the_reasons_for_a_person():
    model = linear(referred_assets=-2, clicks=-1)
    assert reasons_for(model, [snapshot(browsing())], [False]) == [
        ("it loaded 5 assets for 2 pages", "it followed 1 link after time to read")
    ]


def test_only_the_rule_that_fires_gives_reasons():
    few = FuzzyRule((0.0, 0.5), (0.1, 1.0), (0.0, -1.0), 1.0)
    many = FuzzyRule((1.0, 0.5), (0.1, 1.0), (1.0, 0.0), 0.0)
    model = RobotModel(version="test", features=("pages", "rendered"), rules=(few, many))
    snapshots = [snapshot(crawling(1)), snapshot(HASTY)]
    assert reasons_for(model, snapshots, [True, True]) == [
        ("no images or styles",),
        ("40 pages in one session",),
    ]


def test_a_batch_changes_nothing():
    model, sample = load_model(), examples(40)
    together = reasons_for(model, [e.features for e in sample], [e.robot for e in sample])
    assert together == [reasons_for(model, [e.features], [e.robot])[0] for e in sample]
    assert all(together)


def test_wordings_are_of_features_and_claim_nothing_for_an_empty_session():
    nothing = unpack(snapshot([]))
    assert {*OF_ROBOTS, *OF_PEOPLE} <= {*FEATURES}
    assert not any(wording.words(nothing) for wording in OF_PEOPLE.values())
