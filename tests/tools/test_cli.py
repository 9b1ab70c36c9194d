import subprocess
import sys

from tests.harness import footfall, line, write_log

COMMANDS = (
    "backup check control evaluate explain export forget generate links models parse query report "
    "rules run schema send simulate train update worker"
)
SLOW_TO_IMPORT = {"aiohttp", "aiokafka", "asyncio", "dns", "faust", "prometheus_client", "tenacity"}


def imported_by(*arguments):
    program = (
        "import sys; from footfall.tools.cli import main; "
        "main(standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    return set(printed.splitlines()[-1].split())


def test_a_plain_run_imports_no_other_command_and_no_network_library(tmp_path):
    modules = imported_by("run", write_log(tmp_path / "log", [line(0)]), "--out", tmp_path)
    assert not modules & SLOW_TO_IMPORT
    commands = {name for name in modules if name.startswith("footfall.tools.commands.")}
    assert commands == {"footfall.tools.commands.run"}


def test_help_lists_every_command_without_the_servers():
    listing = footfall("--help").stdout.partition("Commands:\n")[2]
    assert {row.split()[0] for row in listing.splitlines()} >= set(COMMANDS.split())
    assert not imported_by("--help") & {"aiohttp", "faust"}


def test_an_unknown_command_is_a_usage_error():
    assert "No such command" in footfall("__init__", status=2).stderr
