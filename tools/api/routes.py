"""The whole API, of a running footfall or of a saved state, and the routes that programs ask."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from footfall.models.defence.blocklist import Blocklist
from footfall.models.defence.decisions import corrected
from footfall.models.errors import FootfallError
from footfall.models.links.prefetch import NO_PURPOSE, speculation_rules
from footfall.models.links.suggestions import suggestions
from footfall.models.parsing.entries import Entry
from footfall.models.records import Next, Suggestion, utc
from footfall.models.request import Request
from footfall.streams.decisions import DecisionFile
from footfall.streams.export_policy import export_digests
from footfall.streams.liveness import Liveness, liveness
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.streams.summary import Status
from footfall.streams.view import StateView
from footfall.tools.api.controls import Controls
from footfall.tools.api.dashboard import FRESH_SECONDS, NOW, Dashboard
from footfall.tools.api.routing import TEXT, Cached, RefusalError, Response, Route, Router
from footfall.tools.exports.nginx import FORMS

# How long the blocklist and the links are cached, at least.
CACHE_SECONDS = 2


class NextPages(Struct):
    """The predictions for one page."""

    page: str
    next: list[Next]


class ClientVerdict(Struct, kw_only=True):
    """An address's last verdict, and what the blocklist does with it."""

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
    """Make the API of a run or a worker. `warnings` are about the input, and may grow."""
    lookups = _Lookups(settings, status, warn)
    dashboard = Dashboard(
        lookups.view,
        lookups.blocklist,
        lambda: liveness(status, time.time()),
        NOW,
        warnings,
        takes_decisions=bool(settings.http.token),
    )

    def changed() -> None:
        lookups.blocklist.expire()
        dashboard.clear_cache()

    status.on_erasure = changed
    controls = Controls(lookups.view, lambda: status.settings or settings, changed)
    routes = [
        *dashboard.routes,
        Route("/v1/predictions", lookups.predictions),
        Route("/v1/verdict", lookups.verdict),
        Route("/v1/links", lookups.links, slow=True),
        Route("/v1/speculation-rules", lookups.speculation, "application/speculationrules+json"),
        Route("/v1/auth", lookups.auth, TEXT),
        *(Route(f"/v1/export/{form}", lookups.export(form), TEXT, slow=True) for form in FORMS),
        *controls.routes,
    ]
    return Router(routes, settings.http.token)


def saved_api(directory: Path, settings: Settings, opening: Mapping[str, str]) -> Router:
    """Make the dashboard of a state directory, which is read again when its files change."""

    @lru_cache(1)
    def read(_changes: object) -> tuple[StateView, Blocklist, int | None]:
        view = StateView.of_directory(directory, settings).as_last_run()
        return view, view.blocklist(), view.last_line()

    def view() -> StateView:
        return snapshot()[0]

    def status() -> Liveness:
        *_, last_line = snapshot()
        age = last_line and max(0, int(time.time()) - last_line)
        return Liveness("finished", last_line, age, "This page reads a state, and no log.")

    def changed() -> None:
        snapshot.expire()
        dashboard.clear_cache()

    snapshot = Cached(lambda: read(_changes_in(directory)), FRESH_SECONDS)
    writable = isinstance(view().decisions, DecisionFile) and bool(settings.http.token)
    dashboard = Dashboard(
        view, lambda: snapshot()[1], status, opening, takes_decisions=writable, state=directory
    )
    controls = Controls(view, lambda: settings, changed)
    return Router([*dashboard.routes, *controls.routes], settings.http.token)


class _Lookups:
    def __init__(self, settings: Settings, status: Status, warn: Callable[[str], None]) -> None:
        self._status = status
        self._warn_once = cache(warn)
        self._reader = Intake(settings).reader
        self.blocklist = Cached(lambda: self.view().blocklist(), CACHE_SECONDS)
        self._links = Cached(
            lambda: suggestions(self.view().surveys(), settings.ants, settings.links.top),
            CACHE_SECONDS,
        )

    def predictions(
        self, page: str, client: str = "", user_agent: str = "", host: str = ""
    ) -> NextPages:
        """Predict the pages after `page`. A `client` adds its cluster's and its own rules."""
        asked = self._request(page, client or "-", user_agent, host)
        if not asked.page:
            raise RefusalError("page must be the path of a page, such as /")
        who = (asked.client, asked.visitor) if client else ()
        return NextPages(asked.page, self.view().predict(self._site(asked), asked.page, *who))

    def verdict(self, client: str) -> ClientVerdict:
        """Look up an address's last verdict of the past week, and its blocklist action."""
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
        """List the links to add, best first."""
        try:
            return self._links()
        except FootfallError as error:
            raise RefusalError(str(error), HTTPStatus.CONFLICT) from None

    def speculation(self, page: str = "", referer: str = "", host: str = "") -> dict[str, Any]:
        """Write speculation rules for `page`, or else for the Referer header's page."""
        if "http_sec_purpose" in self.view().totals().lacks:
            self._warn_once(NO_PURPOSE)
        asked = self._request(page or referer, "-", host=host or _host_of(referer))
        pages = self.view().prefetches(self._site(asked), asked.page) if asked.page else []
        return speculation_rules(pages)

    def auth(self, client: str, user_agent: str = "") -> Response:
        """Answer nginx's auth_request: 403 for a blocked robot, and 200 for anybody else.

        X-Footfall-Actor and X-Footfall-Action are set for a robot that is listed.
        """
        self._request("/", client)
        listed = self.blocklist().find(self._reader.client_of(client) or client, user_agent)
        if listed is None or listed.action == "challenge":
            return Response(b"")
        status = HTTPStatus.FORBIDDEN if listed.action == "block" else HTTPStatus.OK
        headers = ("X-Footfall-Actor", listed.actor), ("X-Footfall-Action", listed.action)
        return Response(b"", TEXT, status, headers)

    def export(self, form: str) -> Callable[[], Response]:
        def answer() -> Response:
            """Print the `footfall export` of this name."""
            for warning in self.view().policy_warnings():
                self._warn_once(warning)
            digests = " ".join(export_digests(self.view().settings))
            headers = ("X-Footfall-Export", form), ("X-Footfall-Settings", digests)
            return Response(FORMS[form](self.view()).encode(), headers=headers)

        return answer

    def view(self) -> StateView:
        if not self._status.keeps_replicas:
            reason = "this worker runs with --no-copies; ask one that does not"
            raise RefusalError(reason, HTTPStatus.SERVICE_UNAVAILABLE)
        if self._status.view is None:
            raise RefusalError("the worker is still starting", HTTPStatus.SERVICE_UNAVAILABLE)
        view, settings = self._status.view, self._status.settings
        return view._replace(settings=settings) if settings else view

    def _request(self, target: str, client: str, user_agent: str = "", host: str = "") -> Request:
        """Parse a request as if it were logged, so that its names are those in the state."""
        entry = Entry(0, client, "-", f"GET {target}", 200, 0, "", user_agent, host, escaped=False)
        if (request := self._reader.request(entry)) is None:
            raise RefusalError("client must be an address or a host name")
        return request

    def _site(self, asked: Request) -> str:
        """Name the request's site. A log with no hosts has one, whatever the request calls it."""
        return asked.host if self.view().has_site(asked.host) else ""


def _host_of(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).netloc
    return ""


def _changes_in(directory: Path) -> frozenset[int]:
    """Return a value that changes with any commit or decision."""
    times = set()
    for path in *directory.glob("*"), *directory.glob("*/*.log"):
        with suppress(FileNotFoundError):
            times.add(path.stat().st_mtime_ns)
    return frozenset(times)
