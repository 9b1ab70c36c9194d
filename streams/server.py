"""The HTTP server of a runner: aiohttp, on a background thread with its own event loop.

aiohttp is slow to import, so commands import this module only when they need it.
"""

import asyncio
import logging
import socket
import sys
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from hmac import compare_digest
from http import HTTPStatus
from threading import Thread
from typing import cast
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client.aiohttp import make_aiohttp_handler

from footfall.models.addresses import is_loopback
from footfall.models.errors import FootfallError
from footfall.streams.metrics import make_registry
from footfall.streams.settings import HttpSettings
from footfall.streams.summary import Status, Summary

# A connection that has sent no whole request for this long is closed.
IDLE_SECONDS = 10
# How long an exit waits for answers that are being made.
SHUTDOWN_SECONDS = 0.1
# After each system call, a thread that does I/O (ours, or Faust's) waits this long for a busy
# pipeline's GIL. At Python's 5 ms, an answer takes ten times as long.
SWITCH_SECONDS = 0.0005
# nginx's auth_request connects once for each request.
BACKLOG = 512
# Of a request line or a header. nginx takes 8 kB by default, and is often set to take more.
LONGEST_LINE = 1 << 16
# nginx may pass these routes' answers on to the site's visitors, who must get no login prompt.
VISITOR_ROUTES = "/v1/speculation-rules", "/v1/auth"
# This route needs no token: it checks a key that nginx has from the export.
PASS_ROUTE = "/v1/pass"

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_CONTROLS = bytes({*range(32), 127} - set(b"\t\r\n"))
_MASK_CONTROLS = bytes.maketrans(_CONTROLS, b"?" * len(_CONTROLS))

# A malformed request gets 400, and is not worth a traceback.
_log = logging.getLogger(__name__)
_log.addFilter(lambda r: not (r.exc_info and isinstance(r.exc_info[1], HttpProcessingError)))


@contextmanager
def serve(
    port: int | None, settings: HttpSettings, summary: Summary, status: Status, api: Handler
) -> Iterator[str]:
    """Serve for as long as the block runs, and give the URL. Without a port, do nothing."""
    if port is None:
        yield ""
        return
    handler, stop = _handler(summary, status, api, settings.token), Future[None]()
    sys.setswitchinterval(SWITCH_SECONDS)
    with _listen(settings.bind, port) as listener:
        thread = Thread(target=asyncio.run, args=[_run(listener, handler, stop)], name="http")
        thread.daemon = True
        thread.start()
        try:
            host = f"[{settings.bind}]" if ":" in settings.bind else settings.bind
            yield f"http://{host}:{port}/"
        finally:
            stop.set_result(None)
            thread.join()


def _listen(bind: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in bind else socket.AF_INET
    both = ":" in bind and socket.has_dualstack_ipv6()
    try:
        return socket.create_server((bind, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise FootfallError(
            f"cannot listen on port {port} of {bind}: {str(error.strerror).partition(' (')[0]}; "
            "choose another --port, or another address as http.bind"
        ) from error


async def _run(listener: socket.socket, handler: Handler, stop: Future[None]) -> None:
    loop = asyncio.get_running_loop()
    # Cancellation drops the queued work of a client that has given up, as nginx does in 300 ms.
    server = web.Server(handler, handler_cancellation=True)
    connection = partial(
        _Connection,
        server,
        loop=loop,
        logger=_log,
        access_log=None,  # type: ignore[arg-type]  # documented, but not in the annotation
        keepalive_timeout=IDLE_SECONDS,
        max_line_size=LONGEST_LINE,
        max_field_size=LONGEST_LINE,
    )
    with closing(await loop.create_server(connection, sock=listener, backlog=BACKLOG)):
        await asyncio.wrap_future(stop)
    server.pre_shutdown()
    await server.shutdown(SHUTDOWN_SECONDS)


class _Connection(web.RequestHandler):
    """A connection that reads control characters as `?`. No route takes a body.

    nginx passes them on in a User-Agent, and aiohttp would answer 400. nginx takes that for an
    outage and lets the request through, so one such byte would get a blocked robot in.
    """

    def data_received(self, data: bytes) -> None:
        super().data_received(data.translate(_MASK_CONTROLS))


def _handler(summary: Summary, status: Status, api: Handler, token: str) -> Handler:
    """Answer the checks and /metrics, which need no token, and guard the API."""
    metrics = cast(Handler, make_aiohttp_handler(make_registry(summary, status)))

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        match request.path:
            case "/healthz":
                return _plain(HTTPStatus.OK)
            case "/readyz":
                return _plain(HTTPStatus.OK if status.ready else HTTPStatus.SERVICE_UNAVAILABLE)
            case "/metrics" if request.method == "GET":
                return await metrics(request)
            case "/metrics":
                code = 200 if request.method == "OPTIONS" else 405
                return web.Response(status=code, headers={"Allow": "OPTIONS,GET"})
        if request.path == PASS_ROUTE:
            return await api(request)
        if token and not compare_digest(_token_in(request), token.encode()):
            scheme = "Bearer" if request.path in VISITOR_ROUTES else "Basic"
            challenge = "WWW-Authenticate", f'{scheme} realm="footfall: any name, and http.token"'
            return _plain(HTTPStatus.UNAUTHORIZED, challenge)
        # DNS rebinding: another site could point its name at 127.0.0.1, and read through a browser.
        if not token and not _names_loopback(request.headers.get("Host", "localhost")):
            return _plain(HTTPStatus.MISDIRECTED_REQUEST)
        return await api(request)

    return handle


def has_bearer_token(request: web.BaseRequest, token: str) -> bool:
    """Tell whether a request has the bearer token, which another site's page cannot send.

    A browser adds a password that it was once given to any request, but never a bearer token.
    """
    is_bearer = request.headers.get("Authorization", "").lower().startswith("bearer ")
    return bool(token) and is_bearer and compare_digest(_token_in(request), token.encode())


def _token_in(request: web.BaseRequest) -> bytes:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(given).partition(b":")[2]
    return given.encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    return False


def _plain(code: HTTPStatus, *headers: tuple[str, str]) -> web.Response:
    return web.Response(status=code, text=f"{code.phrase}\n", headers=headers)
