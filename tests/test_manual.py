"""Every command of the README and the guides runs as printed, and the manual's links hold."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from footfall.tools.cli import main
from tests import swarms
from tests.cluster import PATIENCE, free_port, until
from tests.harness import ROOT, line, write_log
from tests.live import Port
from tests.nginx import REAL_IP, snippet
from tests.test_layout import PYTHONS

README, GUIDES = ROOT / "README.md", ROOT / "docs" / "guides"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")


def blocks(page, language="sh|console"):
    return re.findall(f"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


class Shell:
    """Runs a guide's blocks in order, in bash, with its paths and ports replaced."""

    def __init__(self, guide, folder, replacements):
        self.folder, self.port = folder, Port(free_port())
        self.replacements = replacements | {"9108": self.port.number}
        self.blocks = [self.localised(block) for block in blocks(GUIDES / guide)]
        self.env = dict(os.environ)
        self.add_to_path(Path(sys.executable).parent)
        self._started = []

    def localised(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, str(new))
        return text

    def add_to_path(self, folder):
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def run(self):
        """Run the next block, keep the variables that it exports, and return its output."""
        script = f"set -e\n{self.blocks.pop(0)}printf '\\0'; env -0"
        printed = subprocess.check_output(["bash", "-c", script], cwd=self.folder, env=self.env)
        output, *variables, _ = printed.decode().split("\0")
        self.env = dict(variable.split("=", 1) for variable in variables)
        return output

    def start(self):
        """Start the next block, which does not end by itself, and return the file of its output."""
        output = self.folder / f"output-{len(self._started)}"
        with output.open("w") as file:
            command = ["bash", "-c", f"exec {self.blocks.pop(0)}"]
            options = {"cwd": self.folder, "env": self.env, "process_group": 0}
            self._started.append(subprocess.Popen(command, stdout=file, **options))
        return output

    def assert_done(self):
        assert not self.blocks
        assert [process.poll() for process in self._started] == [None] * len(self._started)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait(PATIENCE)


@needs_uv
@pytest.mark.slow
def test_the_readmes_two_commands(tmp_path):
    [block] = blocks(README)
    example, tests = (shlex.split(text, comments=True) for text in block.splitlines())
    assert shlex.join(tests) == (ROOT / ".ci" / "run").read_text().splitlines()[-1]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = os.environ | {"UV_PROJECT": str(ROOT), "UV_NO_SYNC": "1"}
    subprocess.run(example, cwd=tmp_path, env=env, check=True)
    assert "GPTBot" in (tmp_path / "out" / "report.html").read_text()


@needs_uv
@pytest.mark.slow
async def test_see_who_uses_my_site(traffic, tmp_path):
    """With the newest Python allowed, and with the clone gone once footfall is installed."""
    clone, logs, programs = tmp_path / "clone", tmp_path / "logs", tmp_path / "bin"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    logs.mkdir()
    write_log(logs / "access.log.1", traffic[:1500])
    write_log(logs / "access.log", traffic[1500:3000])
    crawler = next(text for text in traffic[:1500] if "Googlebot" in text).split()[0]
    replacements = {"/var/log/nginx": logs, "203.0.113.7": crawler}
    with closing(Shell("who-uses-my-site.md", clone, replacements)) as shell:
        shell.env |= {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(programs)}
        shell.env |= {"UV_PYTHON": PYTHONS[-1]}
        shell.add_to_path(programs)
        shell.run()
        assert (programs / "footfall").exists()
        shutil.rmtree(clone)
        shell.folder = tmp_path

        assert "ok" in shell.run()
        assert "3,000 requests" in shell.run()
        assert "Googlebot" in (tmp_path / "out" / "report.html").read_text()
        assert "Googlebot" in shell.run()
        assert "search_engine,Googlebot," in shell.run()
        assert "/guides/" in shell.run()
        shell.start()
        await until(lambda: shell.port.json("/v1/status"), "the dashboard")
        assert b"<!doctype html>" in shell.port.get("/").body.lower()
        shell.assert_done()


@pytest.mark.slow
async def test_stop_a_swarm(nginx, tmp_path):
    swarm = swarms.Swarm(swarms.AGENTS["64"])
    writer = line(swarms.start(), client="203.0.113.7")
    write_log(tmp_path / "access.log", [*swarms.site_lines(-3600, 0), writer, *swarm.lines(0, 90)])
    replacements = {"/var/log/nginx": tmp_path, "/etc/nginx": nginx.folder}
    await nginx.start(server="# the server", http=f"{REAL_IP} include conf.d/*.conf;")
    for folder in nginx.folder / "conf.d", tmp_path / "deploy" / "nginx":
        folder.mkdir(parents=True)
    (program := tmp_path / "deploy" / "bin" / "nginx").parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {nginx.command} "$@"\n')
    program.chmod(0o755)

    def is_challenged(client=None):
        path, address, agent = swarm.member()
        return b"/_footfall/pass" in nginx.get(path, client or address, agent).body

    with closing(Shell("stop-a-swarm.md", tmp_path, replacements)) as shell:
        shell.add_to_path(program.parent)
        defence = shell.localised(snippet("defence-server"))
        (tmp_path / "deploy" / "nginx" / "defence-server.conf").write_text(defence)
        shell.run()
        assert "challenged" in shell.run()
        shell.start()
        await until(lambda: shell.port.json("/v1/scopes"), "a scope")
        shell.start()
        await until((nginx.folder / "conf.d" / "footfall-robots.conf").exists, "the export")
        assert not is_challenged()

        shell.run()
        [include] = blocks(GUIDES / "stop-a-swarm.md", "nginx")
        conf = nginx.folder / "conf"
        conf.write_text(conf.read_text().replace("# the server", include))
        shell.run()
        await until(lambda: is_challenged("203.0.113.7"), "a challenge")
        shell.run()
        await until(lambda: nginx.get("/", "198.51.100.9").status == 429, "the block")
        assert "/archive/" in shell.run()
        shell.run()
        await until(lambda: not is_challenged("203.0.113.7"), "the visitor to be let in")
        assert is_challenged()
        shell.run()
        await until(lambda: not is_challenged(), "the challenges to end")
        shell.assert_done()


@needs_uv
async def test_run_on_kafka(cluster, traffic, tmp_path):
    write_log(tmp_path / "access.log", traffic[:2000])
    replacements = {"/var/log/nginx": tmp_path, "kafka:9092": cluster.broker}
    replacements["footfall.predictions"] = f"{cluster.prefix}.predictions"
    with closing(Shell("run-on-kafka.md", tmp_path, replacements)) as shell:
        shell.env |= {"FOOTFALL_KAFKA_PREFIX": cluster.prefix, "PYTHONUNBUFFERED": "1"}
        [program] = blocks(GUIDES / "run-on-kafka.md", "python")
        (tmp_path / "consume.py").write_text(shell.localised(program))
        shell.start()
        await until(lambda: shell.port.json("/v1/status"), "the worker")
        shell.start()
        printed = shell.start()
        await until(lambda: "'/' ['/guides/']" in printed.read_text(), "a prediction")
        assert json.loads(shell.run())["next"]
        shell.assert_done()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(page):
    shown = "".join(blocks(page)).replace("\\\n", "")
    for words in map(str.split, re.findall(r"^(?:\$ |uv run )?footfall (.*)", shown, re.MULTILINE)):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_files_that_are_named_exist(page):
    named = re.findall(r"`((?:models|streams|tools|tests|deploy)/[\w./-]*)`", page.read_text())
    assert [name for name in named if not (ROOT / name).exists()] == []
