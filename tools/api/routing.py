"""An aiohttp handler made of typed functions, and its description in OpenAPI."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from importlib.metadata import version
from inspect import Parameter, getdoc, signature
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from footfall.streams.state.database import StateError

JSON = "application/json"
# Parameters of these names come from the request's header, if the query lacks them.
HEADERS = {"referer": "Referer", "user_agent": "User-Agent"}
ALWAYS = ("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")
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
    """`answer` takes query parameters as text, and gives a Response or else what JSON can hold."""

    answer: Callable[..., object]
    type: str = JSON
    slow: bool = False  # it scans the state, so it has a pool apart from the lookups


class Router:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        self._routes = {**routes, "/openapi.json": Route(self.description)}
        self._parameters = {
            path: signature(r.answer).parameters for path, r in self._routes.items()
        }
        self._pools = {slow: ThreadPoolExecutor(THREADS, "api") for slow in (False, True)}

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        try:
            body, media, status, headers = await self._respond(request)
        except RefusalError as refusal:
            body, media, status, headers = refusal.response
        headers = *ALWAYS, ("Content-Type", media), *headers
        return web.Response(body=body, status=status, headers=headers)

    def description(self) -> dict[str, Any]:
        """This description."""
        results = [signature(route.answer).return_annotation for route in self._routes.values()]
        schemas, components = msgspec.json.schema_components(
            [str if result is Response else result for result in results],
            ref_template="#/components/schemas/{name}",
        )
        return {
            "openapi": "3.1.0",
            "info": {"title": "footfall", "version": version("footfall")},
            "paths": {
                path: {"get": self._operation(path, schema)}
                for path, schema in zip(self._routes, schemas, strict=True)
            },
            "security": [{}, {"token": []}],
            "components": {
                "schemas": components,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }

    async def _respond(self, request: web.BaseRequest) -> Response:
        if (route := self._routes.get(path := request.path)) is None:
            raise RefusalError(HTTPStatus.NOT_FOUND, "no such route; see /openapi.json")
        if request.method not in ("GET", "HEAD"):
            raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "every route takes GET")
        wanted, given = self._parameters[path], {k: v for k, v in request.query.items() if v}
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
        try:
            answer = await asyncio.wrap_future(
                self._pools[route.slow].submit(route.answer, **given)
            )
        except StateError as error:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        if isinstance(answer, Response):
            return answer
        return Response(msgspec.json.encode(answer), route.type)

    def _operation(self, path: str, schema: dict[str, Any]) -> dict[str, Any]:
        answer, media, _ = self._routes[path]
        parameters = [
            {
                "name": name,
                "in": "query",
                "required": each.default is Parameter.empty,
                "schema": {"type": "string"},
            }
            for name, each in self._parameters[path].items()
        ]
        return {
            "description": getdoc(answer),
            "parameters": parameters,
            "responses": {
                "200": {"description": "The answer.", "content": {media: {"schema": schema}}},
                "400": {"description": "A parameter is missing or wrong; `error` says which."},
                "401": {"description": "The token is missing or wrong."},
                "503": {"description": "The worker is still starting, or keeps no copies."},
            },
        }
