import os
from pathlib import Path

import pytest
from hypothesis import settings

from footfall.tools.synthetic.traffic import generate
from tests.harness import ROOT, write_log

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def traffic():
    """A day of synthetic lines."""
    return list(generate(seed=7))


@pytest.fixture(scope="session")
def traffic_log(traffic, tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("traffic") / "access.log", traffic)


@pytest.fixture(scope="session")
def real_logs():
    folder = Path(os.environ.get("REAL_LOGS", ROOT.parent / "shared" / "logs"))
    if not folder.is_dir():
        pytest.skip("the real logs are not part of the project; set REAL_LOGS to their folder")
    return folder
