from contextlib import closing

import pytest
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.robots.training import train
from footfall.streams.model_store import (
    KEPT_VERSIONS,
    Adoption,
    Versions,
    current_model,
    load_model,
    save_model,
)
from footfall.streams.retraining import ADOPTION_SECONDS, Retraining
from footfall.streams.state.store import Store
from tests.harness import Memory
from tests.models.robots.cases import QUICK, examples

DAY = 86_400
WRONG = train([examples(400, swapped=True)], QUICK, 0)
EXAMPLES = examples(1_500, spacing=55)
UNTIL_ADOPTED = DAY, DAY + ADOPTION_SECONDS


@pytest.fixture
def saved():
    return Memory()


@pytest.fixture
def run(saved, tmp_path):
    """One start of a site that was given a bad model. Gives the model that it ends with."""
    save_model(WRONG, path := tmp_path / "wrong.json")

    def run(*times, pin=""):
        store, settings = Store(saved), replace(QUICK, model=str(path), pin=pin, sample_size=2_000)
        with closing(Retraining(store, settings, is_reproducible=True)) as retraining:
            assert not [*retraining.process(EXAMPLES)]
            published = [model for now in times for _, [model] in retraining.on_watermark(now)]
        assert published[-1:] == [retraining.model] * bool(times)
        saved.update(store.changes())
        assert current_model(saved) == retraining.model
        return retraining.model

    return run


def test_each_model_is_kept_with_the_time_of_its_adoption(run, saved):
    better = run(*UNTIL_ADOPTED)
    assert run(2 * DAY) == better
    assert Versions(Store(saved)).adoptions == [
        Adoption(WRONG.version, "file", DAY),
        Adoption(better.version, "retrained", DAY + ADOPTION_SECONDS),
    ]


def test_a_pin_rolls_back_and_forth_and_the_choice_outlasts_it(run):
    better = run(*UNTIL_ADOPTED)
    assert run(pin=WRONG.version) == WRONG
    assert run() == WRONG
    assert run(pin=better.version) == better


def test_a_pin_stops_even_a_job_under_way(run):
    run(DAY)
    assert run(2 * DAY, 9 * DAY, 10 * DAY, pin=WRONG.version) == WRONG


def test_an_unknown_pin_names_the_known_versions(run):
    run()
    with pytest.raises(FootfallError, match=f"no robot model 'nope'.*{WRONG.version}"):
        run(pin="nope")


def test_only_the_latest_versions_are_kept(saved):
    versions = Versions(store := Store(saved))
    for number in range(KEPT_VERSIONS + 5):
        versions.adopt(replace(WRONG, version=str(number)), "file")
    saved.update(store.changes())
    assert versions.adoptions[0].version == "5"
    assert len(list(saved.scan(b"versions.models/"))) == KEPT_VERSIONS


def test_a_state_with_no_versions_has_the_shipped_model(saved):
    assert current_model(saved) == load_model()
