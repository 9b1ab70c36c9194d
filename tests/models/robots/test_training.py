import pytest
from msgspec.structs import replace

from footfall.models.robots.settings import RobotSettings
from footfall.models.robots.training import Job, Lesson, is_held_out, retrain, train
from tests.models.robots.cases import QUICK, examples

EXAMPLES = examples(400)
WRONG = train([examples(400, swapped=True)], QUICK, 0)


@pytest.mark.parametrize("rules", [1, 2, 8])
def test_any_number_of_rules_learns_to_tell_unseen_sessions_apart(rules):
    model = train([EXAMPLES], replace(QUICK, fuzzy_rules=rules), 0)
    unseen = examples(50, seed=1)
    assert len(model.rules) == rules
    scores = model.scores([example.features for example in unseen])
    assert [score > 0.5 for score in scores] == [example.robot for example in unseen]


def test_the_seed_decides_the_model():
    first, again, other = (train([EXAMPLES], QUICK, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.version != other.version


def test_the_swarm_improves_on_the_base_system():
    base, tuned = (
        train([EXAMPLES], RobotSettings(particles=particles, iterations=iterations), 0)
        for particles, iterations in ((1, 0), (30, 100))
    )
    assert Lesson([EXAMPLES]).error(tuned.system) < Lesson([EXAMPLES]).error(base.system)


def test_a_small_site_counts_as_much_as_a_large_one():
    assert Lesson([EXAMPLES[:10], EXAMPLES]).weights[:10].sum() == pytest.approx(0.5)


def test_a_better_model_replaces_the_current_one():
    model = retrain(Job(0, QUICK, WRONG, EXAMPLES))
    person, robot = model.scores([example.features for example in EXAMPLES[:2]])
    assert person < 0.5 < robot


def test_a_model_that_is_worse_on_held_out_clients_is_refused():
    misleading = [replace(e, robot=e.robot != is_held_out(e.client)) for e in EXAMPLES]
    assert retrain(Job(0, QUICK, WRONG, misleading)) is None


def test_one_class_alone_teaches_nothing():
    assert retrain(Job(0, QUICK, WRONG, EXAMPLES[::2])) is None
