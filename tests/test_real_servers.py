"""What Caddy and Traefik really write, as proxies in front of a slow page."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.cluster import free_port, until
from tests.harness import BROWSER, footfall
from tests.live import Port

SLOW_SECONDS = 0.05
HEADERS = {"User-Agent": BROWSER, "Referer": "http://example.org/"}
KEEP = [f"--accesslog.fields.headers.names.{name}=keep" for name in HEADERS]


class _Slow(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(SLOW_SECONDS)
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Slow) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def running(folder, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    home = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))
    with subprocess.Popen(command, cwd=folder, env=os.environ | home) as process:
        try:
            yield
        finally:
            process.terminate()


async def visit(port, *paths):
    """Gives the seconds that all of it took."""

    def is_up():
        with suppress(ConnectionError):
            return port.get("/", HEADERS).status == 200

    await until(is_up, "the server")
    began = time.monotonic()
    for path in paths:
        port.get(path, HEADERS)
    return time.monotonic() - began


async def traefik(folder, upstream, *options):
    port = Port(free_port())
    (folder / "routes.toml").write_text(
        '[http.routers.site]\nrule = "PathPrefix(`/`)"\nservice = "site"\n'
        f'[[http.services.site.loadBalancer.servers]]\nurl = "{upstream}"\n'
    )
    with running(
        folder,
        "traefik",
        f"--entrypoints.web.address=127.0.0.1:{port.number}",
        "--providers.file.filename=routes.toml",
        "--global.checknewversion=false",
        "--accesslog.filepath=access.log",
        *options,
    ):
        return await visit(port, "/slow", "/a", "/b")


def parsed(folder):
    found = map(json.loads, footfall("parse", folder / "access.log", "--all").stdout.splitlines())
    return {each["path"]: each for each in found}


async def test_traefiks_json_has_nanoseconds(upstream, tmp_path):
    taken = await traefik(tmp_path, upstream, "--accesslog.format=json", *KEEP)
    slow = parsed(tmp_path)["/slow"]
    assert SLOW_SECONDS <= slow["upstream_seconds"] <= slow["seconds"] < taken
    assert [slow["user_agent"], slow["referer"]] == list(HEADERS.values())
    assert "none of the first lines" not in footfall("run", tmp_path / "access.log").stderr


@pytest.mark.parametrize("form", ["common", "json"])
async def test_traefik_as_it_comes_logs_no_headers_which_gets_a_warning(upstream, tmp_path, form):
    await traefik(tmp_path, upstream, f"--accesslog.format={form}")
    said = footfall("run", tmp_path / "access.log").stderr
    assert said.count("none of the first lines has a user agent") == 1
    assert KEEP[0].removeprefix("--") in said


@pytest.mark.parametrize("unit", ["seconds", "string"])
async def test_caddys_durations_are_right_however_small(upstream, tmp_path, unit):
    port = Port(free_port())
    (tmp_path / "Caddyfile").write_text(
        f"""{{
            admin off
        }}
        http://:{port.number} {{
            bind 127.0.0.1
            log {{
                output file access.log
                format json {{
                    duration_format {unit}
                }}
            }}
            reverse_proxy /slow {upstream}
        }}"""
    )
    with running(tmp_path, "caddy", "run"):
        taken = await visit(port, "/slow", *(f"/{n}" for n in range(20)))
    found = parsed(tmp_path)
    del found["/"]
    assert SLOW_SECONDS <= found["/slow"]["seconds"] <= sum(e["seconds"] for e in found.values())
    assert 0 < sum(each["seconds"] for each in found.values()) < taken
