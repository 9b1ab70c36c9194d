"""The commands and files of docker-compose.yml, run as native processes.

Addresses, paths and delays are changed. The broker is the tests', and one worker stands for both.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from footfall.tools.synthetic.generator import DEFAULT_MIX, hits
from tests.cluster import PATIENCE, free_port, until

# Debian keeps nginx where only root's PATH looks.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
HOURS = 0.2
SCALE = 20

pytestmark = [
    pytest.mark.skipif(not shutil.which(program, path=PATH), reason=f"needs {program}")
    for program in ("nginx", "prometheus")
]


class Demo:
    def __init__(self, services, cluster):
        self._services, self._cluster = services, cluster
        self._processes = {}
        self._site, self._worker, self._prometheus = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self._addresses = {
            "kafka:19092": cluster.broker,
            "listen 8080": f"listen {self._site}",
            "8000": self._worker.partition(":")[2],
            **dict.fromkeys(["site:8080", "127.0.0.1:8080"], self._site),
            **dict.fromkeys(["worker-1:8000", "worker-2:8000"], self._worker),
            **dict.fromkeys(["0.0.0.0:9090", "127.0.0.1:9090"], self._prometheus),
        }

    def start(self, name, *arguments, **variables):
        service = self._services[name]
        paths = {volume["target"]: str(self._mount(volume)) for volume in service["volumes"]}
        command = [_replace(word, self._addresses | paths) for word in service["command"]]
        entrypoint = ["prometheus"] if name == "prometheus" else []
        native = {
            "PATH": PATH,
            "FOOTFALL_HTTP_BIND": "127.0.0.1",
            "FOOTFALL_KAFKA_PREFIX": self._cluster.prefix,
            "FOOTFALL_KAFKA_PARTITIONS": "2",
            "FOOTFALL_KAFKA_CHECKPOINT_INTERVAL": "0.3",
        }
        with (self._cluster.folder / f"{name}.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                [*entrypoint, *command, *arguments],
                env=os.environ | service.get("environment", {}) | native | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self._processes[name]

    def is_healthy(self, name):
        _, *check = (
            _replace(word, self._addresses) for word in self._services[name]["healthcheck"]["test"]
        )
        if check[0] == "wget":  # the images have it, and this machine may not
            return _get(check[-1]) is not None
        return not subprocess.run(check, env={"PATH": PATH}, capture_output=True).returncode

    def query(self, expression):
        answer = _get(f"http://{self._prometheus}/api/v1/query?{urlencode({'query': expression})}")
        return [float(each["value"][1]) for each in json.loads(answer)["data"]["result"]]

    async def until(self, condition, what):
        def running():
            return all(process.poll() in (None, 0) for process in self._processes.values())

        await until(lambda: not running() or condition(), what)
        assert running(), self._cluster.logs()

    def close(self):
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _mount(self, volume):
        path = self._cluster.folder / Path(volume["source"]).name
        if volume["type"] == "volume":
            path.mkdir(exist_ok=True)
        else:
            path.write_text(_replace(Path(volume["source"]).read_text(), self._addresses))
        return path


def _replace(text, table):
    """In one pass, so that no replacement is replaced in its turn."""
    pattern = "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
    return re.sub(pattern, lambda match: table[match[0]], text)


def _get(url):
    with suppress(OSError), urlopen(url, timeout=5) as page:
        return page.read()


async def test_every_request_to_the_demo_site_ends_in_a_session_and_in_prometheus(
    services, cluster
):
    played = list(hits(hours=HOURS, mix=DEFAULT_MIX.scaled(SCALE)))
    with closing(Demo(services, cluster)) as demo:
        shipper = demo.start("shipper")
        worker = demo.start(
            "worker-1", FOOTFALL_SESSIONS_TIMEOUT="3", FOOTFALL_SESSIONS_LATENESS="2"
        )
        demo.start("site")
        demo.start("prometheus")
        servers = "site", "prometheus", "worker-1"
        await demo.until(lambda: all(map(demo.is_healthy, servers)), "health")
        demo.start("traffic", f"--hours={HOURS}", "--speed=inf")
        closed = "sum(footfall_requests_total)"
        await demo.until(lambda: demo.query(closed) >= [len(played)], "the sessions to close")

        assert demo.query("sum(footfall_lines_total)") == [len(played)]
        assert demo.query('sum(footfall_requests_total{kind="search_engine"})') > [0]
        for process in shipper, worker:
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0, cluster.logs()

    requests = Counter()
    for session in await cluster.records("sessions"):
        requests[session["client"], session["user_agent"]] += session["requests"]
    assert requests == Counter((hit.client, hit.user_agent) for hit in played)
    log = (cluster.folder / "site" / "access.log").read_text()
    assert re.findall(r'HTTP/1.1" (\d+)', log) == [
        "404" if hit.status == 404 else "200" for hit in played
    ]
