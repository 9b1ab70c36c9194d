import gzip
from pathlib import Path

import pytest
from click.testing import CliRunner

from footfall.tools.commands.generate import generate

EXAMPLE = Path(__file__).parents[3] / "examples" / "access.log.gz"


def test_the_example_log_is_what_the_command_writes() -> None:
    """To renew it: footfall generate | gzip -9n > examples/access.log.gz"""
    written = CliRunner().invoke(generate).stdout
    assert written.splitlines() == gzip.decompress(EXAMPLE.read_bytes()).decode().splitlines()


@pytest.mark.parametrize("option", ["--hours", "--scale"])
@pytest.mark.parametrize("value", ["0", "-1", "inf", "nan"])
def test_an_impossible_size_is_a_wrong_call(option: str, value: str) -> None:
    assert CliRunner().invoke(generate, [option, value]).exit_code == 2
