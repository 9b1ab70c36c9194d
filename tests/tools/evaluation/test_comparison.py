import numpy as np
import pytest

from footfall.models.robots.features import FEATURES
from footfall.models.robots.fuzzy import assemble
from footfall.models.robots.model import RobotSettings
from footfall.tools.evaluation.anfis import anfis, cost, gradient
from footfall.tools.evaluation.comparison import OURS, PAPER, PaperExample, compare, held_out

RANDOM = np.random.default_rng(0)
# Their features are noise: only robots.txt tells the robots apart.
EXAMPLES = [
    PaperExample(
        str(n),
        f"client {n % 100}",
        0,
        n % 2 == 0,
        RANDOM.random(len(FEATURES), np.float32).tobytes(),
        robots_txt=n % 2 == 0,
    )
    for n in range(400)
]


def test_only_the_papers_protocol_lets_a_model_read_the_answer():
    settings = RobotSettings(particles=5, iterations=5)
    paper, ours = (
        compare(each, [EXAMPLES[:150], EXAMPLES[150:]], settings, 2) for each in (PAPER, OURS)
    )
    assert all(row["accuracy_percent"].mean > 95 for row in paper)
    assert all(row["accuracy_percent"].mean < 65 for row in ours)


def test_each_seed_holds_out_another_quarter_of_each_class():
    splits = [held_out(EXAMPLES, seed) for seed in (0, 1, 0)]
    assert splits[0] == splits[2] != splits[1]
    assert sum(e.robot for e in EXAMPLES[:100] if e.client in splits[0]) == 13 == len(splits[0]) / 2


def test_anfis_descends_the_true_gradient():
    dataset, random = PAPER.dataset([EXAMPLES]), np.random.default_rng(1)
    inputs = dataset.rows.shape[1]
    prior, system = (
        assemble(
            random.random((2, inputs)),
            1 + random.random((2, inputs)),
            random.normal(0.1, 0.2, (2, inputs + 1)),
        )
        for _ in range(2)
    )
    nudge = random.normal(0, 1e-6, system.shape) * (np.arange(system.shape[1]) < 2 * inputs)
    rise = (cost(dataset, system + nudge, prior) - cost(dataset, system - nudge, prior)) / 2
    assert (gradient(dataset, system, prior) * nudge).sum() == pytest.approx(rise, rel=1e-4)
    assert cost(dataset, anfis(dataset, system, prior), prior) < cost(dataset, system, prior)
