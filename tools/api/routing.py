"""From typed functions to a WSGI application, and to its description in OpenAPI."""

from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from importlib.metadata import version
from inspect import Parameter, getdoc, signature
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec

from footfall.streams.database import StateError

JSON = "application/json"
# Parameters of these names come from the request's header, if the query lacks them.
HEADERS = {"referer": "HTTP_REFERER", "user_agent": "HTTP_USER_AGENT"}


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


class Router:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        self._routes = {**routes, "/openapi.json": Route(self.description)}
        self._parameters = {
            path: signature(r.answer).parameters for path, r in self._routes.items()
        }

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        try:
            body, media, status, headers = self._respond(request)
        except RefusalError as refusal:
            body, media, status, headers = refusal.response
        always = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        always |= {"Content-Type": media, "Content-Length": str(len(body))}
        start(f"{status.value} {status.phrase}", [*always.items(), *headers])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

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

    def _respond(self, request: WSGIEnvironment) -> Response:
        if (route := self._routes.get(path := request["PATH_INFO"])) is None:
            raise RefusalError(HTTPStatus.NOT_FOUND, "no such route; see /openapi.json")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "every route takes GET")
        wanted, given = self._parameters[path], dict(parse_qsl(request["QUERY_STRING"]))
        for name, key in HEADERS.items():
            if name in wanted and key in request:
                given.setdefault(name, request[key].encode("latin-1").decode(errors="replace"))
        needed = {name for name, each in wanted.items() if each.default is Parameter.empty}
        if missing := needed - given.keys():
            raise RefusalError(HTTPStatus.BAD_REQUEST, f"the parameter {min(missing)} is missing")
        if odd := given.keys() - wanted.keys():
            raise RefusalError(
                HTTPStatus.BAD_REQUEST, f"the parameter {min(odd)} is not known here"
            )
        try:
            answer = route.answer(**given)
        except StateError as error:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        if isinstance(answer, Response):
            return answer
        return Response(msgspec.json.encode(answer), route.type)

    def _operation(self, path: str, schema: dict[str, Any]) -> dict[str, Any]:
        answer, media = self._routes[path]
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
