from collections import defaultdict
from math import exp, log

import pytest

from footfall.models.prediction.blend import Blend
from footfall.models.prediction.clicks import Context
from footfall.models.prediction.counts import Counts

START = Context("", "v", "192.0.2.1", "", ("/",), ("/",), "entry")
CONTEXT = START.after("/a", "/").after("/b", "/a").after("/a", "")


def book(key):
    return Counts(0, 100, 20, {"/": len(key[0]), "/b": 2, "/c": 4, "/a": 1})


def blend(**weights):
    return Blend(CONTEXT, "", 50, book, defaultdict(lambda: 1.3, weights))


@pytest.mark.parametrize("opened", ["/", "/b", "/c", "/elsewhere"])
def test_the_slopes_equal_those_found_by_small_steps(opened):
    def likelihood(**weights):
        made = blend(**weights)
        return log(made.scores.get(opened, made.other) / (made.other + sum(made.scores.values())))

    by_context, plain = blend().gradients(opened)
    slopes = by_context | plain
    stepped = {n: (likelihood(**{n: 1.3 * exp(1e-6)}) - likelihood()) / 1e-6 for n in slopes}
    assert {"page", "page doubt", "session", "power", "other", "was_seen"} <= slopes.keys()
    assert slopes == pytest.approx(stepped, abs=1e-5)


@pytest.mark.parametrize(
    ("page", "referer", "move", "route"),
    [
        ("/c", "/b", "link", ("/", "/a", "/b", "/c")),
        ("/c", "/", "unseen_back", ("/", "/c")),
        ("/a", "/", "back", ("/", "/a")),
        ("/c", "", "jump", ("/", "/a", "/b", "/c")),
    ],
)
def test_the_route_leaves_out_dead_ends(page, referer, move, route):
    context = START.after("/a", "/").after("/b", "/a").after(page, referer)
    assert (context.move, context.route) == (move, route)
