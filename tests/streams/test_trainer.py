import subprocess
import sys

import pytest
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.robots.features import scale
from footfall.models.robots.training import TrainingJob, retrain, train
from footfall.streams.trainer import Trainer
from tests.harness import ROOT
from tests.models.robots.cases import QUICK, examples

JOB = TrainingJob(0, QUICK, train([examples(200, swapped=True)], QUICK, 0), examples(200))
ENDLESS = replace(JOB, settings=replace(QUICK, particles=1_000, iterations=100_000))


def test_the_child_gives_the_model_that_this_process_would():
    trainer, snapshots = Trainer(JOB), [example.features for example in JOB.examples]
    expected = retrain(JOB).scores(scale(snapshots)).tolist()
    assert trainer.result().scores(scale(snapshots)).tolist() == pytest.approx(expected, abs=0.01)
    assert trainer.done()
    assert trainer.result() is not None


def test_a_cancelled_job_leaves_the_current_model():
    trainer = Trainer(ENDLESS)
    assert not trainer.done()
    trainer.cancel()
    assert trainer.done()
    assert trainer.result() is None


def test_a_failed_child_is_a_clear_error():
    trainer = Trainer(replace(JOB, seed=-1))
    with pytest.raises(FootfallError, match="retraining the robot model failed"):
        trainer.result()


def test_an_orphan_ends_by_itself():
    """The child shares its parent's standard error, so that pipe closes only when both are gone."""
    parent = "from tests.streams.test_trainer import *; t = Trainer(ENDLESS); os._exit(0)"
    subprocess.run(
        [sys.executable, "-c", f"import os; {parent}"],
        cwd=ROOT,
        capture_output=True,
        check=True,
        timeout=120,
    )
