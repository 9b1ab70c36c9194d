"""The manual's commands run, and its links lead somewhere."""

import re
import shlex

import pytest

from footfall.tools.cli import main
from tests.harness import ROOT, footfall, write_log

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(page):
    found = re.findall(r"^(?:\$ |uv run )?footfall (.*)", "\n".join(blocks_in(page)), re.MULTILINE)
    return [shlex.split(command, comments=True) for command in found]


def blocks_in(page):
    return re.findall(
        r"```(?:sh|console)\n(.*?)```", page.read_text().replace("\\\n", ""), re.DOTALL
    )


@pytest.mark.slow
def test_the_readmes_commands_run(traffic, tmp_path, monkeypatch):
    """But for those that need a broker. One that follows a log stops at its end instead."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "nginx").mkdir()
    write_log(tmp_path / "nginx" / "access.log", traffic[:4000])
    commands = [words for words in commands_in(PAGES[0]) if "--broker" not in words]
    assert len(commands) >= 5
    for words in commands:
        text = re.sub(r" --follow| --port \d+", "", shlex.join(words)).replace("/var/log/", "")
        footfall(*shlex.split(text), page=True)
    assert (tmp_path / "out" / "report.html").stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(page):
    for words in commands_in(page):
        command = main
        while hasattr(command, "commands"):
            command = command.get_command(None, words.pop(0))
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
