import pytest
from msgspec.structs import replace

from footfall.models.robots.features import scale
from footfall.models.robots.training import retrain, train
from footfall.streams.model_store import load_model
from footfall.streams.stages.training import Training
from footfall.streams.state.store import Store
from tests.harness import Memory
from tests.models.robots.cases import QUICK, examples

DAY = 86_400
MODEL = load_model()
EXAMPLES = examples(1_500, spacing=55)


def trained_on(batch, settings=QUICK):
    training = Training(Store(Memory()), settings)
    training.add(batch)
    return training


def test_batches_and_restarts_change_nothing():
    saved = Memory()
    for first in range(0, len(EXAMPLES), 170):
        store = Store(saved)
        Training(store, QUICK).add(EXAMPLES[first : first + 170])
        saved.update(store.changes())
    restarted = Training(Store(saved), QUICK)
    assert restarted.due(DAY)
    assert restarted.start(DAY, MODEL) == trained_on(EXAMPLES).start(DAY, MODEL)


def test_a_class_has_at_most_half_of_the_sample():
    job = trained_on(EXAMPLES[:500] + EXAMPLES[501::2]).start(DAY, MODEL)
    robots = sum(example.robot for example in job.examples)
    assert 50 < len(job.examples) - robots <= 200
    assert 50 < robots <= 200


def test_the_first_run_needs_a_day_and_both_classes():
    assert not trained_on(EXAMPLES).due(DAY - 1)
    assert not trained_on(EXAMPLES[::2]).due(9 * DAY)
    assert not trained_on(EXAMPLES, replace(QUICK, retrain=False)).due(9 * DAY)


def test_a_later_run_needs_a_longer_wait_and_new_examples():
    training = trained_on(EXAMPLES[:400])
    training.start(DAY, MODEL)
    training.add(EXAMPLES[:400])
    assert not training.due(1_000 * DAY)
    training.add(EXAMPLES[400:])
    assert not training.due(3 * DAY)
    assert training.due(4 * DAY)


@pytest.mark.parametrize("spacing", [1, 300], ids=["an hour", "two weeks"])
@pytest.mark.parametrize("robot", [False, True], ids=["as people", "as robots"])
def test_a_wrongly_labelled_flood_does_not_mislead_retraining(robot, spacing):
    current = train([EXAMPLES], QUICK, 0)
    mimicked = next(example for example in EXAMPLES if example.robot != robot)
    flood = [
        replace(mimicked, id=f"f{n}", client=f"f{n}", time=DAY + n * spacing, robot=robot)
        for n in range(4_000)
    ]
    job = trained_on(EXAMPLES + flood, replace(QUICK, sample_size=2_000)).start(DAY, current)
    model = retrain(job) or current
    [score] = model.scores(scale([mimicked.features])).tolist()
    assert score >= model.threshold(QUICK.false_budget) if mimicked.robot else score < 0.5


def test_a_year_of_one_class_leaves_the_other_as_it_was():
    later = [replace(e, id=f"l{e.id}", time=e.time * 400) for e in EXAMPLES if e.robot]
    before, after = (
        [example for example in trained_on(batch).start(DAY, MODEL).examples if not example.robot]
        for batch in (EXAMPLES, EXAMPLES + later)
    )
    assert before == after
