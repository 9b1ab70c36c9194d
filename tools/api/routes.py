"""The routes. Their docstrings are the API's description."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from footfall.models.defence.decisions import corrected
from footfall.models.errors import FootfallError
from footfall.models.links.advice import suggestions
from footfall.models.links.prefetch import NO_PURPOSE, speculation_rules
from footfall.models.parsing.entries import Entry
from footfall.models.records import Next, Suggestion, utc
from footfall.models.request import Request
from footfall.streams.liveness import liveness
from footfall.streams.policy import export_digests
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.streams.summary import Status
from footfall.streams.view import View
from footfall.tools.api.cache import Cached
from footfall.tools.api.controls import Controls
from footfall.tools.api.dashboard import NOW, Dashboard
from footfall.tools.api.routing import TEXT, RefusalError, Response, Route, Router
from footfall.tools.exports.nginx import FORMS

FRESH_SECONDS = 2


class Predictions(Struct):
    page: str
    next: list[Next]


class ClientVerdict(Struct, kw_only=True):
    client: str
    verdict: str = "undecided"
    score: float | None = None
    kind: str | None = None
    actor: str | None = None
    identity: str | None = None
    reasons: tuple[str, ...] = ()
    user_agent: str | None = None
    time: datetime | None = None
    spared: bool = False
    action: str = "allow"
    owner: str | None = None
    decided: datetime | None = None
    certainty: str | None = None


def api(
    settings: Settings, status: Status, warn: Callable[[str], None], warnings: Sequence[str] = ()
) -> Router:
    """`warnings` are about the input, and may grow."""
    answers = _Answers(settings, status, warn)
    dashboard = Dashboard(
        answers.view,
        answers.blocklist,
        lambda: liveness(status, time.time()),
        NOW,
        warnings,
        takes_decisions=bool(settings.http.token),
    )

    def changed() -> None:
        answers.blocklist.expire()
        dashboard.forget()

    status.on_erasure = changed
    controls = Controls(answers.view, lambda: status.settings or settings, changed)
    routes = [
        *dashboard.routes,
        Route("/v1/predictions", answers.predictions),
        Route("/v1/verdict", answers.verdict),
        Route("/v1/links", answers.links, slow=True),
        Route("/v1/speculation-rules", answers.speculation, "application/speculationrules+json"),
        Route("/v1/auth", answers.auth, TEXT),
        *(Route(f"/v1/export/{form}", answers.export(form), TEXT, slow=True) for form in FORMS),
        *controls.routes,
    ]
    return Router(routes, settings.http.token)


class _Answers:
    def __init__(self, settings: Settings, status: Status, warn: Callable[[str], None]) -> None:
        self._status = status
        self._warn_once = cache(warn)
        self._reader = Intake(settings).reader
        self.blocklist = Cached(lambda: self.view().blocklist(), FRESH_SECONDS)
        self._links = Cached(
            lambda: suggestions(self.view().surveys(), settings.ants, settings.links.top),
            FRESH_SECONDS,
        )

    def predictions(
        self, page: str, client: str = "", user_agent: str = "", host: str = ""
    ) -> Predictions:
        """The likely next pages after `page`. A `client` adds its cluster's and its own rules."""
        asked = self._request(page, client or "-", user_agent, host)
        if not asked.page:
            raise RefusalError(HTTPStatus.BAD_REQUEST, "page must be the path of a page, such as /")
        who = (asked.client, asked.visitor) if client else ()
        return Predictions(asked.page, self.view().predict(self._site(asked), asked.page, *who))

    def verdict(self, client: str) -> ClientVerdict:
        """The last verdict on an address in the past week, and what the blocklist does with it."""
        view, address = self.view(), self._reader.client_of(client) or client
        client = self._request("/", client).client
        answer, agent = ClientVerdict(client=client), ""
        if reputation := view.reputation(client):
            last, agent = reputation.verdict, reputation.verdict.user_agent or ""
            answer = ClientVerdict(
                client=client,
                verdict=last.verdict,
                score=last.score,
                kind=last.kind,
                actor=last.actor,
                identity=last.identity,
                reasons=last.reasons,
                user_agent=last.user_agent or None,
                time=utc(reputation.time),
                spared=reputation.spared_until > reputation.time,
                owner=last.owner or None,
                decided=last.record().decided,
                certainty=last.certainty,
            )
        if listed := self.blocklist().find(address, agent):
            answer.action = listed.action
        return corrected(answer, self.blocklist().decided.find(address, agent))

    def links(self) -> list[Suggestion]:
        """The links to add, best first."""
        try:
            return self._links()
        except FootfallError as error:
            raise RefusalError(HTTPStatus.CONFLICT, str(error)) from None

    def speculation(self, page: str = "", referer: str = "", host: str = "") -> dict[str, Any]:
        """Speculation rules for `page`, or else for the page that the Referer header names."""
        if "http_sec_purpose" in self.view().totals().lacks:
            self._warn_once(NO_PURPOSE)
        asked = self._request(page or referer, "-", host=host or _host_of(referer))
        pages = self.view().prefetches(self._site(asked), asked.page) if asked.page else []
        return speculation_rules(pages)

    def auth(self, client: str, user_agent: str = "") -> Response:
        """For nginx's auth_request: 403 for a blocked robot, and 200 for anybody else.

        X-Footfall-Actor and X-Footfall-Action are set for a robot that is listed.
        """
        self._request("/", client)
        listed = self.blocklist().find(self._reader.client_of(client) or client, user_agent)
        if listed is None or listed.action == "challenge":
            return Response(b"", TEXT)
        status = HTTPStatus.FORBIDDEN if listed.action == "block" else HTTPStatus.OK
        headers = ("X-Footfall-Actor", listed.actor), ("X-Footfall-Action", listed.action)
        return Response(b"", TEXT, status, headers)

    def export(self, form: str) -> Callable[[], Response]:
        def answer() -> Response:
            """What the `footfall export` of this name prints."""
            for warning in self.view().policy_warnings():
                self._warn_once(warning)
            digests = " ".join(export_digests(self.view().settings))
            headers = ("X-Footfall-Export", form), ("X-Footfall-Settings", digests)
            return Response(FORMS[form](self.view()).encode(), TEXT, headers=headers)

        return answer

    def view(self) -> View:
        if not self._status.keeps_replicas:
            reason = "this worker runs with --no-copies; ask one that does not"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, reason)
        if self._status.view is None:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "the worker is still starting")
        view, settings = self._status.view, self._status.settings
        return view._replace(settings=settings) if settings else view

    def _request(self, target: str, client: str, user_agent: str = "", host: str = "") -> Request:
        """As if it had been logged, so that pages, sites and clients get the same names."""
        entry = Entry(0, client, "-", f"GET {target}", 200, 0, "", user_agent, host, escaped=False)
        if (request := self._reader.request(entry)) is None:
            raise RefusalError(HTTPStatus.BAD_REQUEST, "client must be an address or a host name")
        return request

    def _site(self, asked: Request) -> str:
        """A log that names no hosts has one site, whatever the request calls it."""
        return asked.host if self.view().knows(asked.host) else ""


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).netloc
    except ValueError:
        return ""
