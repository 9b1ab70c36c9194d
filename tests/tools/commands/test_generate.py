import pytest
from click.testing import CliRunner

from footfall.tools.commands.generate import generate


def test_the_example_takes_no_seed() -> None:
    assert CliRunner().invoke(generate, ["--example", "--seed=1"]).exit_code == 2


@pytest.mark.parametrize("option", ["--hours", "--scale"])
@pytest.mark.parametrize("value", ["0", "-1", "inf", "nan"])
def test_an_impossible_size_is_a_wrong_call(option: str, value: str) -> None:
    assert CliRunner().invoke(generate, [option, value]).exit_code == 2
