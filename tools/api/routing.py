"""Serving typed functions over aiohttp, describing them in OpenAPI, and caching slow answers."""

import asyncio
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from inspect import Parameter, getdoc, signature
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from aiohttp import web

from footfall.models.defence.decisions import DecisionError
from footfall.models.errors import FootfallError
from footfall.streams.server import IDLE_SECONDS, has_bearer_token

JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
# Parameters of these names come from the request's header, if the query lacks them.
HEADERS = {
    "referer": "Referer",
    "user_agent": "User-Agent",
    "holder": "X-Footfall-Holder",
    "key": "X-Footfall-Key",
}
ALWAYS = ("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")
# The second tells an nginx in front to pass each line on at once.
STREAMED = ("Content-Type", "application/x-ndjson"), ("X-Accel-Buffering", "no")
# Threads in each of two pools. They share the GIL with the pipeline, so more are no faster.
THREADS = 4
# Refreshing a cached answer takes at most about this share of the processor from the pipeline.
CPU_SHARE = 0.05

T = TypeVar("T")


class Response(NamedTuple):
    """An answer with its own media type, status or headers."""

    body: bytes
    type: str = TEXT
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


class RefusalError(Exception):
    """Ends a request with an error status, and the reason as JSON."""

    def __init__(self, reason: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        self.response = Response(msgspec.json.encode({"error": reason}), JSON, status)


class Route(NamedTuple):
    """A path and the function that answers it, whose docstring is the route's description.

    It takes query parameters as text, and returns a Response, a value for JSON, or a generator,
    whose items are streamed as lines of JSON.
    """

    path: str
    answer: Callable[..., object]
    type: str = JSON
    slow: bool = False  # it scans the state, so it runs in a pool apart from the lookups
    method: str = "GET"
    writes: bool = False  # so it needs the token even on loopback


class Router:
    """The aiohttp handler for some routes."""

    def __init__(self, routes: Iterable[Route], token: str = "") -> None:
        self._routes, self._token = [*routes, Route("/openapi.json", self.description)], token
        self._parameters = {route: signature(route.answer).parameters for route in self._routes}
        self._pools = {slow: ThreadPoolExecutor(THREADS, "api") for slow in (False, True)}

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            route = self._route(request)
            answer = await self._run(
                route, partial(route.answer, **self._arguments(route, request))
            )
            if isinstance(answer, Generator):
                return await self._stream(route, request, answer)
            if not isinstance(answer, Response):
                answer = Response(msgspec.json.encode(answer), route.type)
        except RefusalError as refusal:
            answer = refusal.response
        headers = *ALWAYS, ("Content-Type", answer.type), *answer.headers
        return web.Response(body=answer.body, status=answer.status, headers=headers)

    def description(self) -> dict[str, Any]:
        """Describe the API."""
        results = [signature(route.answer).return_annotation for route in self._routes]
        schemas, components = msgspec.json.schema_components(
            [str if result is Response else result for result in results],
            ref_template="#/components/schemas/{name}",
        )
        paths: dict[str, dict[str, Any]] = {}
        for route, schema in zip(self._routes, schemas, strict=True):
            paths.setdefault(route.path, {})[route.method.lower()] = self._operation(route, schema)
        return {
            "openapi": "3.1.0",
            "info": {"title": "footfall", "version": version("footfall")},
            "paths": paths,
            "security": [{}, {"token": []}],
            "components": {
                "schemas": components,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }

    def _route(self, request: web.BaseRequest) -> Route:
        routes = {each.method: each for each in self._routes if each.path == request.path}
        if not routes:
            raise RefusalError("no such route; see /openapi.json", HTTPStatus.NOT_FOUND)
        if (route := routes.get("GET" if request.method == "HEAD" else request.method)) is None:
            raise RefusalError(f"it takes {' or '.join(routes)}", HTTPStatus.METHOD_NOT_ALLOWED)
        if route.writes and not has_bearer_token(request, self._token):
            reason = "a change needs http.token, set at both ends and sent as a bearer token"
            raise RefusalError(reason, HTTPStatus.FORBIDDEN)
        return route

    def _arguments(self, route: Route, request: web.BaseRequest) -> dict[str, str]:
        wanted, given = self._parameters[route], {k: v for k, v in request.query.items() if v}
        for name, key in HEADERS.items():
            if name in wanted and key in request.headers:
                sent = request.headers[key].encode(errors="surrogateescape")
                given.setdefault(name, sent.decode(errors="replace"))
        needed = {name for name, each in wanted.items() if each.default is Parameter.empty}
        if missing := needed - given.keys():
            raise RefusalError(f"the parameter {min(missing)} is missing")
        if unknown := given.keys() - wanted.keys():
            raise RefusalError(f"the parameter {min(unknown)} is not known here")
        return given

    async def _run(self, route: Route, work: Callable[[], Any]) -> Any:
        try:
            return await asyncio.wrap_future(self._pools[route.slow].submit(work))
        except DecisionError as error:
            raise RefusalError(str(error)) from None
        except FootfallError as error:
            raise RefusalError(str(error), HTTPStatus.SERVICE_UNAVAILABLE) from None

    async def _stream(
        self, route: Route, request: web.BaseRequest, items: Generator[object, None, None]
    ) -> web.StreamResponse:
        """Send each item. The generator may hold a lock, so no client may keep it waiting."""

        async def send(line: bytes) -> None:
            await asyncio.wait_for(response.write(line + b"\n"), IDLE_SECONDS)

        response = web.StreamResponse(headers=[*ALWAYS, *STREAMED])
        await response.prepare(request)
        try:
            while (item := await self._run(route, partial(next, items, None))) is not None:
                await send(msgspec.json.encode(item))
        except RefusalError as refusal:
            with suppress(ConnectionError, TimeoutError):
                await send(refusal.response.body)
        except (ConnectionError, TimeoutError):
            items.close()
            if request.transport:
                request.transport.abort()
        return response

    def _operation(self, route: Route, schema: dict[str, Any]) -> dict[str, Any]:
        parameters = [
            {
                "name": name,
                "in": "query",
                "required": each.default is Parameter.empty,
                "schema": {"type": "string"},
            }
            for name, each in self._parameters[route].items()
        ]
        return {
            "description": getdoc(route.answer),
            "parameters": parameters,
            **({"security": [{"token": []}]} if route.writes else {}),
            "responses": {
                "200": {"description": "The answer.", "content": {route.type: {"schema": schema}}},
                "400": {"description": "A parameter is missing or wrong; `error` says which."},
                "401": {"description": "The token is missing or wrong."},
                "503": {"description": "The worker is still starting, or keeps no copies."},
            },
        }


class Cached(Generic[T]):
    """An answer that is kept for `seconds`, or for longer if making it would exceed `share`."""

    def __init__(
        self, make: Callable[[], T], seconds: float, share: Callable[[], float] = lambda: CPU_SHARE
    ) -> None:
        self._make, self._seconds, self._share = make, seconds, share
        self._lock = Lock()
        self._values: list[T] = []
        self._until = 0.0

    def __call__(self) -> T:
        """Return the answer. While one thread refreshes it, the others get the old one."""
        if time.monotonic() >= self._until and self._lock.acquire(blocking=not self._values):
            try:
                if time.monotonic() >= self._until:
                    began = time.thread_time()
                    self._values = [self._make()]
                    rest = max(self._seconds, (time.thread_time() - began) / self._share())
                    self._until = time.monotonic() + rest
            finally:
                self._lock.release()
        return self._values[0]

    def expire(self) -> None:
        """Make the next call refresh it."""
        with self._lock:
            self._until = 0.0
