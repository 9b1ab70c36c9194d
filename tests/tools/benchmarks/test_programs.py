import sys

import pytest

from footfall.models.errors import FootfallError
from footfall.tools.benchmarks.programs import FOOTFALL, execute


def test_a_failed_program_is_an_error_that_quotes_it() -> None:
    with pytest.raises(FootfallError, match="exited with 1:\nno good"):
        execute([sys.executable, "-c", "raise SystemExit('no good')"])


def test_peak_memory_is_in_bytes_and_is_not_the_parents() -> None:
    holding = "import time; held = b'x' * 50_000_000; time.sleep(1)"
    assert execute([sys.executable, "-c", holding]).memory > 50_000_000
    assert execute(["true"]).memory < 20_000_000


def test_the_footfall_of_this_environment_runs() -> None:
    assert execute([*FOOTFALL, "--version"]).cpu > 0
