import sys

import pytest

from footfall.models.errors import FootfallError
from footfall.tools.benchmarks.programs import FOOTFALL, execute


def test_a_failed_program_is_an_error_that_quotes_it() -> None:
    with pytest.raises(FootfallError, match="exited with 1:\nno good"):
        execute([sys.executable, "-c", "raise SystemExit('no good')"])


def test_peak_memory_is_in_bytes() -> None:
    assert execute([sys.executable, "-c", "b'x' * 50_000_000"]).memory > 50_000_000


def test_the_footfall_of_this_environment_runs() -> None:
    assert execute([*FOOTFALL, "--version"]).cpu > 0
