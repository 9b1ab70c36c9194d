"""An aiohttp handler made of typed functions, and its description in OpenAPI."""

import asyncio
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from inspect import Parameter, getdoc, signature
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from footfall.models.defence.decisions import DecisionError
from footfall.models.errors import FootfallError
from footfall.streams.server import IDLE_SECONDS, bears_token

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
# In each of two pools. They share the GIL with the pipeline, so more would be no faster.
THREADS = 4


class Response(NamedTuple):
    body: bytes
    type: str
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.response = Response(msgspec.json.encode({"error": reason}), JSON, status)


class Route(NamedTuple):
    """`answer` takes query parameters as text, and gives a Response or else what JSON can hold.

    If it gives a generator, each item is sent when it is ready, as a line of JSON.
    """

    path: str
    answer: Callable[..., object]
    type: str = JSON
    slow: bool = False  # it scans the state, so it has a pool apart from the lookups
    method: str = "GET"
    changes: bool = False  # something, so it needs the token even on loopback


class Router:
    def __init__(self, routes: Iterable[Route], token: str = "") -> None:
        self._routes, self._token = [*routes, Route("/openapi.json", self.description)], token
        self._parameters = {route: signature(route.answer).parameters for route in self._routes}
        self._pools = {slow: ThreadPoolExecutor(THREADS, "api") for slow in (False, True)}

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            route = self._route(request)
            answer = await self._run(route, partial(route.answer, **self._given(route, request)))
            if isinstance(answer, Generator):
                return await self._stream(route, request, answer)
            if not isinstance(answer, Response):
                answer = Response(msgspec.json.encode(answer), route.type)
        except RefusalError as refusal:
            answer = refusal.response
        headers = *ALWAYS, ("Content-Type", answer.type), *answer.headers
        return web.Response(body=answer.body, status=answer.status, headers=headers)

    def description(self) -> dict[str, Any]:
        """This description."""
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
            raise RefusalError(HTTPStatus.NOT_FOUND, "no such route; see /openapi.json")
        if (route := routes.get("GET" if request.method == "HEAD" else request.method)) is None:
            raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, f"it takes {' or '.join(routes)}")
        if route.changes and not bears_token(request, self._token):
            reason = "a change needs http.token, set at both ends and sent as a bearer token"
            raise RefusalError(HTTPStatus.FORBIDDEN, reason)
        return route

    def _given(self, route: Route, request: web.BaseRequest) -> dict[str, str]:
        wanted, given = self._parameters[route], {k: v for k, v in request.query.items() if v}
        for name, key in HEADERS.items():
            if name in wanted and key in request.headers:
                sent = request.headers[key].encode(errors="surrogateescape")
                given.setdefault(name, sent.decode(errors="replace"))
        needed = {name for name, each in wanted.items() if each.default is Parameter.empty}
        if missing := needed - given.keys():
            raise RefusalError(HTTPStatus.BAD_REQUEST, f"the parameter {min(missing)} is missing")
        if odd := given.keys() - wanted.keys():
            raise RefusalError(
                HTTPStatus.BAD_REQUEST, f"the parameter {min(odd)} is not known here"
            )
        return given

    async def _run(self, route: Route, work: Callable[[], Any]) -> Any:
        try:
            return await asyncio.wrap_future(self._pools[route.slow].submit(work))
        except DecisionError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
        except FootfallError as error:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None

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
        answer, media = route.answer, route.type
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
            "description": getdoc(answer),
            "parameters": parameters,
            **({"security": [{"token": []}]} if route.changes else {}),
            "responses": {
                "200": {"description": "The answer.", "content": {media: {"schema": schema}}},
                "400": {"description": "A parameter is missing or wrong; `error` says which."},
                "401": {"description": "The token is missing or wrong."},
                "503": {"description": "The worker is still starting, or keeps no copies."},
            },
        }
