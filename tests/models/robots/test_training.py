import numpy as np
import pytest
from msgspec.structs import replace

from footfall.models.robots.features import (
    FEATURES,
    FIXED_SLOPES,
    OF_OWNER,
    SIGNS,
    columns_of,
    scale,
    without,
)
from footfall.models.robots.model import RobotSettings, false_rates
from footfall.models.robots.training import (
    Dataset,
    TrainingJob,
    is_held_out,
    retrain,
    train,
    training_steps,
)
from tests.models.robots.cases import QUICK, examples

EXAMPLES = examples(400)
WRONG = train([examples(400, swapped=True)], QUICK, 0)


@pytest.mark.parametrize("rules", [1, 2, 4])
def test_any_number_of_rules_learns_to_tell_unseen_sessions_apart(rules):
    model = train([EXAMPLES], replace(QUICK, fuzzy_rules=rules), 0)
    unseen = examples(50, seed=1)
    assert len(model.rules) == rules
    scores = model.scores(scale([example.features for example in unseen])).tolist()
    assert [score > 0.5 for score in scores] == [example.robot for example in unseen]


def test_the_seed_decides_the_model():
    first, again, other = (train([EXAMPLES], QUICK, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.version != other.version


def test_the_swarm_improves_on_the_base_system():
    dataset = Dataset([EXAMPLES])
    prior, *systems = training_steps(
        dataset, RobotSettings(fuzzy_rules=3, particles=30, iterations=100), 0
    )
    base, tuned = (
        dataset.error(s) ** 2 + dataset.ridge * ((s - prior) ** 2).sum() for s in systems
    )
    assert tuned < base


def test_the_threshold_rests_on_people_that_were_not_trained_on():
    """Labels that are noise can be learned by heart, but only for the clients taught."""
    dice = np.random.default_rng(0)
    rows = without(dice.random((len(EXAMPLES), len(FEATURES)), "f4"), [*FIXED_SLOPES, *OF_OWNER])
    noise = [replace(e, features=row.tobytes()) for e, row in zip(EXAMPLES, rows, strict=True)]
    model = train([noise], QUICK, 0)
    taught = np.array(model.scores(scale([e.features for e in noise if not e.robot])).tolist())
    assert model.false_rates[0] > false_rates(taught)[0]


def test_no_example_turns_a_feature_round():
    slopes = WRONG.slopes[:, columns_of(SIGNS)]
    assert (slopes * list(SIGNS.values()) >= 0).all()
    assert WRONG.slopes[0, columns_of(FIXED_SLOPES)].tolist() == list(FIXED_SLOPES.values())


def test_a_small_site_counts_as_much_as_a_large_one():
    assert Dataset([EXAMPLES[:10], EXAMPLES]).weights[:10].sum() == pytest.approx(0.5)


def test_a_better_model_replaces_the_current_one():
    model = retrain(TrainingJob(0, QUICK, WRONG, EXAMPLES))
    person, robot = model.scores(scale([example.features for example in EXAMPLES[:2]])).tolist()
    assert person < 0.5 < robot


def test_a_model_that_is_worse_on_held_out_clients_is_refused():
    misleading = [replace(e, robot=e.robot != is_held_out(e.client)) for e in EXAMPLES]
    assert retrain(TrainingJob(0, QUICK, WRONG, misleading)) is None


def test_one_class_alone_teaches_nothing():
    assert retrain(TrainingJob(0, QUICK, WRONG, EXAMPLES[::2])) is None
