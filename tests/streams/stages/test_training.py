from msgspec.structs import replace

from footfall.streams.model_files import load_model
from footfall.streams.stages.training import Training
from footfall.streams.store import Store
from tests.harness import Memory
from tests.models.robots.cases import QUICK, examples

DAY = 86_400
MODEL = load_model(None)
EXAMPLES = examples(1_500)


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


def test_each_class_has_half_of_the_sample():
    job = trained_on(EXAMPLES[:500] + EXAMPLES[501::2]).start(DAY, MODEL)
    assert sorted(example.robot for example in job.examples) == [False] * 200 + [True] * 200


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
