"""A running footfall with its HTTP port."""

import json
import subprocess
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

from tests.cluster import PATIENCE, free_port
from tests.harness import FOOTFALL


class Port:
    def __init__(self, number):
        self.number, self.url = number, f"http://127.0.0.1:{number}"

    def get(self, path, headers=(), method="GET", **query):
        with closing(HTTPConnection("127.0.0.1", self.number, timeout=PATIENCE)) as connection:
            connection.request(method, f"{path}?{urlencode(query)}", headers=dict(headers))
            response = connection.getresponse()
            response.body = response.read()
        return response

    def json(self, path, **query):
        """None until there is an answer."""
        with suppress(ConnectionError):
            response = self.get(path, **query)
            return json.loads(response.body) if response.status == 200 else None


def viewing(state, *flags):
    """A `footfall report --port`."""
    return _serving(Port(free_port()), "report", "--state", state, *flags)


def following(log, *settings, port=None, flags=()):
    options = [f"--set={each}" for each in ("robots.retrain=false", *settings)]
    return _serving(Port(port or free_port()), "run", log, "--follow", *options, *flags)


def with_defaults(log):
    return _serving(Port(free_port()), "run", log, "--follow")


@contextmanager
def _serving(port, *arguments):
    command = [*FOOTFALL, *arguments, "--port", str(port.number)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        port.process = process
        try:
            yield port
        finally:
            process.terminate()
            process.wait(PATIENCE)
