import numpy as np
import pytest

from footfall.models.robots.model import false_rates, least_score


@pytest.mark.parametrize("budget", [0.001, 0.003, 0.01])
def test_the_threshold_spends_about_the_budget_on_other_people(budget):
    seen, others = np.random.default_rng(0).beta(1, 4, (2, 50_000))
    threshold = least_score(false_rates(seen), budget)
    assert (others >= threshold).mean() == pytest.approx(budget, rel=0.25)


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [([], 0.7), ([0] * 10, 0.7), ([0] * 10_000, 0.667), ([1] * 10_000, 0.9)],
    ids=["nobody", "few people", "plain people", "people like robots"],
)
def test_the_threshold_stays_sound(scores, threshold):
    assert least_score(false_rates(np.array(scores)), 0.005) == pytest.approx(threshold, abs=0.01)
