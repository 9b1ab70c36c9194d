"""The HTTP port of a runner, served from background threads."""

import socket
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hmac import compare_digest
from http import HTTPStatus
from socketserver import ThreadingMixIn
from threading import Thread
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import make_wsgi_app

from footfall.models.addresses import is_loopback
from footfall.models.errors import FootfallError
from footfall.streams.metrics import make_registry
from footfall.streams.settings import HttpSettings
from footfall.streams.summary import Status, Summary

# A client that says nothing gives its thread back after this long.
CLIENT_SECONDS = 10
# How long an exit may wait for the server to notice.
POLL_SECONDS = 0.1
# nginx may pass these routes' answers on to the site's visitors, who must get no login prompt.
FOR_VISITORS = "/v1/speculation-rules", "/v1/auth"


@contextmanager
def serve(
    port: int | None, settings: HttpSettings, summary: Summary, status: Status, api: WSGIApplication
) -> Iterator[None]:
    """Serve for as long as the block runs. Without a port, do nothing."""
    if port is None:
        yield
        return
    try:
        server = _Server(settings.bind, port)
    except OSError as error:
        raise FootfallError(
            f"cannot listen on port {port} of {settings.bind}: {error.strerror}; "
            "choose another --port, or another address as http.bind"
        ) from error
    with server:
        server.set_app(_application(summary, status, _guarded(api, settings.token)))
        Thread(target=server.serve_forever, args=[POLL_SECONDS], name="http", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _application(summary: Summary, status: Status, api: WSGIApplication) -> WSGIApplication:
    """The routes named here show nothing of the traffic but counts, and need no token."""
    routes: dict[str, WSGIApplication] = {
        "/metrics": make_wsgi_app(make_registry(summary, status)),
        "/healthz": lambda _, start: _plain(start, HTTPStatus.OK),
        "/readyz": lambda _, start: _plain(
            start, HTTPStatus.OK if status.ready else HTTPStatus.SERVICE_UNAVAILABLE
        ),
    }
    return lambda request, start: routes.get(request["PATH_INFO"], api)(request, start)


def _guarded(api: WSGIApplication, token: str) -> WSGIApplication:
    def application(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if token and not compare_digest(_token_in(request), token.encode()):
            scheme = "Bearer" if request["PATH_INFO"] in FOR_VISITORS else "Basic"
            challenge = "WWW-Authenticate", f'{scheme} realm="footfall: any name, and http.token"'
            return _plain(start, HTTPStatus.UNAUTHORIZED, challenge)
        # A stranger's page could point its own name at 127.0.0.1, and read through a browser.
        if not token and not _names_loopback(request.get("HTTP_HOST", "localhost")):
            return _plain(start, HTTPStatus.MISDIRECTED_REQUEST)
        return api(request, start)

    return application


def _token_in(request: WSGIEnvironment) -> bytes:
    scheme, _, given = str(request.get("HTTP_AUTHORIZATION", "")).partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(given).partition(b":")[2]
    return given.encode("latin-1") if scheme.lower() == "bearer" else b""


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    return False


def _plain(start: StartResponse, code: HTTPStatus, *headers: tuple[str, str]) -> list[bytes]:
    start(f"{code.value} {code.phrase}", [("Content-Type", "text/plain; charset=utf-8"), *headers])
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
    request_queue_size = 512  # nginx's auth_request connects once for each request

    def __init__(self, bind: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        super().__init__((bind, port), _Handler)
