import pytest

from tests.harness import footfall, write_log
from tests.hostile import reader


@pytest.mark.parametrize(
    "command",
    ["links", "simulate", "explain 192.0.2.1", "export dry-run", "evaluate predictions"],
)
def test_a_pin_is_ignored_where_there_is_no_state(command, tmp_path):
    visits = (reader(3600 * n, "192.0.2.1", "/", "/a") for n in range(6))
    log = write_log(tmp_path / "log", (text for visit in visits for text in visit))
    arguments = *command.split(), log, "--set=ants.seconds=60"
    assert footfall(*arguments, "--set=robots.pin=5c1e07aa").stdout == footfall(*arguments).stdout
