"""The HTTP port of a runner: metrics and health checks, served from a background thread."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from socketserver import ThreadingMixIn
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import make_wsgi_app

from footfall.models.errors import FootfallError
from footfall.streams.metrics import make_registry
from footfall.streams.summary import Status, Summary

# A client that says nothing gives its thread back after this long.
CLIENT_SECONDS = 10
# How long an exit may wait for the server to notice.
POLL_SECONDS = 0.1


@contextmanager
def serve(port: int | None, bind: str, summary: Summary, status: Status) -> Iterator[None]:
    """Serve for as long as the block runs. Without a port, do nothing."""
    if port is None:
        yield
        return
    try:
        server = _Server(bind, port)
    except OSError as error:
        raise FootfallError(
            f"cannot listen on port {port} of {bind}: {error.strerror}; "
            "choose another --port, or another address as http.bind"
        ) from error
    with server:
        server.set_app(_application(summary, status))
        Thread(target=server.serve_forever, args=[POLL_SECONDS], name="http", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _application(summary: Summary, status: Status) -> WSGIApplication:
    routes: dict[str, WSGIApplication] = {
        "/metrics": make_wsgi_app(make_registry(summary, status)),
        "/healthz": lambda _, start: _plain(start, HTTPStatus.OK),
        "/readyz": lambda _, start: _plain(
            start, HTTPStatus.OK if status.ready else HTTPStatus.SERVICE_UNAVAILABLE
        ),
    }

    def application(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        route = routes.get(request["PATH_INFO"])
        return route(request, start) if route else _plain(start, HTTPStatus.NOT_FOUND)

    return application


def _plain(start: StartResponse, code: HTTPStatus) -> list[bytes]:
    start(f"{code.value} {code.phrase}", [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{code.phrase}\n".encode()]


class _Handler(WSGIRequestHandler):
    timeout = CLIENT_SECONDS

    def handle(self) -> None:
        # A probe that connects and goes quiet or away is not worth a traceback.
        with suppress(TimeoutError, ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would bury the warnings."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, bind: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        super().__init__((bind, port), _Handler)
