"""The units of deploy/systemd, as far as they can be tried without a running systemd."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from footfall.tools.cli import main
from tests.harness import ROOT
from tests.nginx import NGINX

UNITS = {path.name: path.read_text() for path in (ROOT / "deploy" / "systemd").iterdir()}
SERVICES = sorted(name for name in UNITS if name.endswith(".service"))
PROGRAM = "/opt/footfall/bin/footfall"

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def values(unit, key, folder):
    """The words of each such line, with the folders of nginx and of the state replaced."""
    text = re.sub("/var/log/nginx|/etc/nginx/conf.d|/var/lib", str(folder), UNITS[unit])
    return list(map(shlex.split, re.findall(f"^{key}=(.*)", text.replace("\\\n", " "), re.M)))


@needs_systemd
def test_systemd_finds_no_fault(tmp_path):
    for name, text in UNITS.items():
        (tmp_path / name).write_text(text.replace(PROGRAM, sys.executable))
    command = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True)
    # A misspelt key is only a warning, and the machine's own units may cause others.
    assert (result.returncode, re.findall(".*footfall.*", result.stderr)) == (0, [])


@needs_systemd
@pytest.mark.parametrize("unit", SERVICES)
def test_a_service_is_confined(unit):
    command = ["systemd-analyze", "security", "--offline=yes", "--threshold=30"]
    subprocess.run([*command, ROOT / "deploy" / "systemd" / unit], check=True)


@pytest.mark.parametrize("unit", SERVICES)
def test_footfall_accepts_the_command_line_and_may_write_where_it_says(unit, tmp_path, monkeypatch):
    (tmp_path / "access.log").touch()
    for [variable] in values(unit, "Environment", tmp_path):
        monkeypatch.setenv(*variable.split("=", 1))
    [[program, *words]], command = values(unit, "ExecStart", tmp_path), main
    assert program == PROGRAM
    while isinstance(command, click.Group):
        command = command.get_command(None, words.pop(0))
    command.make_context(unit, words.copy()).close()

    if "--state" in words:
        [[state]] = values(unit, "StateDirectory", tmp_path)
        assert words[words.index("--state") + 1] == str(tmp_path / state)
    else:
        output = Path(words[words.index("--output") + 1])
        assert values(unit, "ReadWritePaths", tmp_path) == [[str(output.parent)]]


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_nginx_is_reloaded_once_for_each_change_and_one_that_it_refuses_is_rolled_back(tmp_path):
    [before], [[shell, *words]] = (
        values("footfall-export.service", key, tmp_path)
        for key in ("ExecStartPre", "ExecStartPost")
    )
    export = tmp_path / "footfall-robots.conf"
    (tmp_path / "conf").write_text("pid nginx.pid; events {} include footfall-robots.conf;")
    for name, script in {
        "nginx": f'exec {NGINX} -p {tmp_path} -c conf -e stderr "$@"',
        "systemctl": "echo reloaded; exit $STATUS",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def after_export(text, systemctl=0):
        subprocess.run(before, cwd=tmp_path, check=True)
        export.write_text(text)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "STATUS": str(systemctl)}
        command = [shell.removeprefix("+"), *words]
        result = subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
        return result.returncode, result.stdout.strip()

    assert (after_export("nonsense;"), export.exists()) == ((1, ""), False)
    export.write_text("# by hand")
    assert (after_export("nonsense;"), export.read_text()) == ((1, ""), "# by hand")
    assert after_export("# one") == (0, "reloaded")
    assert after_export("# one") == (0, "")
    assert (after_export("nonsense;"), export.read_text()) == ((1, ""), "# one")
    assert after_export("# two", systemctl=1) == (1, "reloaded")
    assert after_export("# two") == (0, "reloaded")
